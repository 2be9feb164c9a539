#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "settings/settings.h"
#include "supervisor/sandbox/layout.h"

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

static void add_system_folders(struct mount_list *mounts, struct strings *system)
{
    for (size_t i = 0; i < ARRAY_COUNT(system_folders); i++) {
        scoped_text real = realpath(system_folders[i], NULL);

        if (real && !text_equal(real, system_folders[i]))
            mount_list_add(mounts, MOUNT_LINK, 0, real, system_folders[i]);
        if (real && !path_holder(real, system)) {
            mount_list_add(mounts, MOUNT_BIND, 0, real, real);
            strings_add(system, real);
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

void layout_add_base(const struct account *account, struct mount_list *mounts, struct strings *ret_system)
{
    char host[HOST_NAME_MAX + 1] = "";

    add_system_folders(mounts, ret_system);
    for (const struct fixture *row = fixtures; row < fixtures + ARRAY_COUNT(fixtures); row++)
        mount_list_add(mounts, row->kind, row->flags, row->source ? row->source : row->target, row->target);
    mount_list_add(mounts, MOUNT_BIND, MOUNT_WRITABLE | MOUNT_SOCKETS, STAGE_HOME, account->home);
    add_cgroup(mounts);
    gethostname(host, sizeof host - 1);
    add_text(mounts, "/etc/hosts",
             text_format("127.0.0.1 localhost %s\n::1 ip6-localhost ip6-loopback\n", host));
    add_text(mounts, "/etc/passwd", account_passwd(account));
    add_text(mounts, "/etc/group", account_group(account));
}
