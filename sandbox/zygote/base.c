#include "sandbox/zygote/base.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "sandbox/zygote/nesting.h"
#include "settings/settings.h"

static const char *const system_folders[] = {SYSTEM_FOLDERS};

static const struct fixture {
    enum mount_kind kind;
    unsigned flags;
    const char *target, *source;
} fixtures[] = {
    {MOUNT_PROC, MOUNT_WRITABLE, "/proc"},
    {MOUNT_BIND, MOUNT_OPTIONAL, "/sys/devices/system"}, /* Runtimes count processors here. */
    {MOUNT_BIND, MOUNT_OPTIONAL, "/var/lib/dpkg"},       /* Build scripts ask which packages are installed. */
    {MOUNT_BIND, MOUNT_OPTIONAL, "/var/lib/rpm"},
    {MOUNT_BIND, MOUNT_OPTIONAL, "/var/lib/pacman/local"},
    {MOUNT_BIND, MOUNT_WRITABLE | MOUNT_SOCKETS, "/tmp", STAGE_TMP},
    {MOUNT_LINK, 0, "/var/tmp", "/tmp"},
    {MOUNT_LINK, 0, "/var/run", "/run"}, /* Clients look for a socket given with --write here. */
    {MOUNT_BIND, MOUNT_WRITABLE | MOUNT_SOCKETS, "/dev/shm", STAGE_SHM},
    {MOUNT_TERMINALS, MOUNT_WRITABLE, "/dev/pts"},
    {MOUNT_BIND, MOUNT_DEVICE, "/dev/null"},
    {MOUNT_BIND, MOUNT_DEVICE, "/dev/zero"},
    {MOUNT_BIND, MOUNT_DEVICE | MOUNT_OPTIONAL, "/dev/full"},
    {MOUNT_BIND, MOUNT_DEVICE, "/dev/random"},
    {MOUNT_BIND, MOUNT_DEVICE, "/dev/urandom"},
    {MOUNT_BIND, MOUNT_DEVICE | MOUNT_OPTIONAL, "/dev/tty"},
    {MOUNT_LINK, 0, "/dev/ptmx", "pts/ptmx"},
    {MOUNT_LINK, 0, "/dev/fd", "/proc/self/fd"},
    {MOUNT_LINK, 0, "/dev/stdin", "/proc/self/fd/0"},
    {MOUNT_LINK, 0, "/dev/stdout", "/proc/self/fd/1"},
    {MOUNT_LINK, 0, "/dev/stderr", "/proc/self/fd/2"},
    {MOUNT_TEXT, 0, "/etc/nsswitch.conf",
     "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n"},
};

static void add_system_folders(struct mount_list *mounts)
{
    scoped_strings system = {0};

    for (size_t i = 0; i < ARRAY_COUNT(system_folders); i++) {
        scoped_text real = realpath(system_folders[i], NULL);

        if (real && !text_equal(real, system_folders[i]))
            mount_list_add(mounts, MOUNT_LINK, 0, real, system_folders[i]);
        if (real && !path_holder(real, &system)) {
            mount_list_add(mounts, MOUNT_BIND, 0, real, real);
            strings_add(&system, real);
        }
    }
}

/* Runtimes size their heaps and pools by the limits of their cgroup, which a sandbox sees as the root. Each
 * line is ID:CONTROLLERS:PATH, and version 2 names no controller. */
static void add_cgroup(struct mount_list *mounts)
{
    static const char *const wanted[] = {"memory", "cpu", "cpu,cpuacct", NULL};
    scoped_buffer lines = {0};

    (void)file_read(AT_FDCWD, "/proc/self/cgroup", PATH_MAX, &lines, &(struct error){0});
    for (char *rest = lines.data, *path; (path = strsep(&rest, "\n")) && strsep(&path, ":") && path;) {
        const char *controllers = strsep(&path, ":");
        scoped_text target = path_join("/sys/fs/cgroup", controllers);
        scoped_text source = text_format("%s%s", target, path ? path : "");

        if (text_is_one_of(controllers, wanted) || text_starts_with(lines.data, "0"))
            mount_list_add(mounts, MOUNT_BIND, MOUNT_OPTIONAL, source, target);
    }
}

/* Takes the text. */
static void add_text(struct mount_list *mounts, const char *path, char *text)
{
    mount_list_add(mounts, MOUNT_TEXT, 0, text, path);
    free(text);
}

/* Other users have no ids in a sandbox, and a directory service is out of reach. */
static void add_accounts(struct mount_list *mounts, const struct environment_plan *plan)
{
    add_text(mounts, "/etc/passwd",
             text_format("%s:x:%" PRIu64 ":%" PRIu64
                         ":%s:%s:/bin/sh\n%snobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
                         plan->user, plan->uid, plan->gid, plan->user, plan->inner_home,
                         plan->uid == 0 ? "" : "root:x:0:0:root:/root:/bin/sh\n"));
    add_text(mounts, "/etc/group",
             text_format("%s:x:%" PRIu64 ":\n%snogroup:x:65534:\n", plan->user, plan->gid,
                         plan->gid == 0 ? "" : "root:x:0:\n"));
}

static void add_all(struct mount_list *mounts, const struct environment_plan *plan)
{
    char host[HOST_NAME_MAX + 1] = "";

    add_system_folders(mounts);
    for (const struct fixture *row = fixtures; row < fixtures + ARRAY_COUNT(fixtures); row++)
        mount_list_add(mounts, row->kind, row->flags, row->source ? row->source : row->target, row->target);
    mount_list_add(mounts, MOUNT_BIND, MOUNT_WRITABLE | MOUNT_SOCKETS, STAGE_HOME, plan->inner_home);
    add_cgroup(mounts);
    gethostname(host, sizeof host - 1);
    add_text(mounts, "/etc/hosts",
             text_format("127.0.0.1 localhost %s\n::1 ip6-localhost ip6-loopback\n", host));
    add_accounts(mounts, plan);
}

void base_plan(const struct environment_plan *plan, struct mount_list *ret, struct mount_list *ret_early)
{
    scoped_mounts pins = {0}; /* Each call finds these again. */

    add_all(ret, plan);
    nesting_arrange(ret, &pins);
    for (struct mount_entry *entry = ret->items; entry < ret->items + ret->count; entry++) {
        /* Such a link may be a folder on the host, which a call's mounts may need in its place. */
        if (entry->kind == MOUNT_LINK && text_starts_with(entry->target, "/var/"))
            continue;
        /* The call decides whether commands write the home and /tmp themselves. */
        mount_list_add(ret_early, entry->kind,
                       entry->flags | (text_starts_with(entry->source, STAGE "/") ? MOUNT_RELAYED : 0),
                       entry->source, entry->target);
        entry->flags |= MOUNT_IN_BASE;
    }
}

/* Landlock's rights reach down into the mounts inside a folder, so the broker writes the home for commands,
 * and /tmp if that holds a root. It writes overlays too, since it can rename folders there. */
static void relay_writes(bool in_tmp, struct mount_list *mounts)
{
    for (struct mount_entry *entry = mounts->items; entry < mounts->items + mounts->count; entry++)
        if (entry->kind == MOUNT_OVERLAY || text_equal(entry->source, STAGE_HOME) ||
            (in_tmp && text_equal(entry->source, STAGE_TMP)))
            entry->flags |= MOUNT_RELAYED;
}

static void copy_mounts(const struct mount_list *from, struct mount_list *to)
{
    for (const struct mount_entry *entry = from->items; entry < from->items + from->count; entry++)
        mount_list_add(to, entry->kind, entry->flags, entry->source, entry->target);
}

void base_add_to_call(const struct mount_list *base, struct call_plan *plan)
{
    scoped_mounts own = plan->mounts;

    plan->mounts = (struct mount_list){0};
    copy_mounts(base, &plan->mounts);
    copy_mounts(&own, &plan->mounts);
    nesting_arrange(&plan->mounts, &plan->masks);
    if (*plan->store)
        relay_writes(plan->tmp_holds_root, &plan->mounts);
    /* Root's files show as nobody's here, and ssh refuses to start if one that it includes does. */
    mount_list_add(&plan->masks, MASK_HIDE, 0, NULL, "/etc/ssh/ssh_config.d");
}
