#include "sandbox/zygote/broker.h"

#include <errno.h>
#include <linux/close_range.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/broker.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/filter.h"
#include "sandbox/zygote/link_mount.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/say.h"

enum {
    WAIT_KILLABLE_RECV = 1 << 5 /* Older headers lack it. */
};

static bool can_have_listener(void)
{
    static const struct sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, 0x7fff0000);
    int status = 0;

    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 0)
        return true;

    const pid_t child = fork();

    if (child == 0)
        _exit(filter_load_with_listener(&allow_all, 1, &(struct error){0}) < 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

const char *broker_find_obstacle(void)
{
    scoped_buffer scope = {0};

    /* The kernel checks a filter's flags before it reads the filter. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV,
                NULL) < 0 &&
        errno == EINVAL)
        return "this kernel is older than Linux 5.19";
    if (file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope, &(struct error){0}) == 0 &&
        buffer_text(&scope)[0] == '3')
        return "kernel.yama.ptrace_scope is 3";
    return can_have_listener() ? NULL : "another program has the seccomp listener, as in WSL 2 and LXD";
}

/* ---- In the new process, which ends if anything fails and so frees nothing */

struct launch {
    struct identity *identity;
    const struct call_plan *plan;
    struct strings argv;
    int *fds; /* By the number that the broker is to have each under. */
    size_t fd_count;
    struct link_mount *links; /* One for each root. */
    size_t link_count;
};

static int add_fd(struct launch *launch, int fd)
{
    return *ARRAY_APPEND(launch->fds, launch->fd_count) = fd;
}

static int add_tree(struct launch *launch, const char *path, uint64_t flags, struct error *err)
{
    return add_fd(launch, tree_from_host(launch->identity, path, flags | MOUNT_WRITABLE, err));
}

static int add_areas(struct launch *launch, struct error *err)
{
    const struct mount_list *mounts = &launch->plan->mounts;
    scoped_text undo = text_format("%s/" BROKER_UNDO, launch->plan->store);
    /* Where ids can't be mapped, this gives the folder to a named user. */
    UNUSED scoped_fd handed_over =
        launch->identity->kind != IDENTITY_NAMED
            ? -1
            : tree_from_host(launch->identity, undo, MOUNT_POSTERNS | MOUNT_WRITABLE, err);

    for (const struct mount_entry *entry = mounts->items; entry < mounts->items + mounts->count; entry++) {
        const enum area_kind kind = entry->flags & MOUNT_JUDGED    ? AREA_ROOT
                                    : entry->flags & MOUNT_RELAYED ? AREA_PRIVATE
                                                                   : AREA_OTHER;

        if (entry->kind != MOUNT_LINK)
            strings_add_owned(&launch->argv, text_format("%c%s", kind, entry->target));
        if (kind != AREA_ROOT)
            continue;
        if (add_tree(launch, entry->source, MOUNT_USERS, err) < 0)
            return error_result(err);
        add_fd(launch, -1);
        add_fd(launch, -1);
        *ARRAY_APPEND(launch->links, launch->link_count) =
            link_mount_clone(launch->identity, entry->source, undo);
    }
    return 0;
}

static int add_store(struct launch *launch, struct error *err)
{
    if (!*launch->plan->store) {
        add_fd(launch, -1);
        return 0;
    }
    if (add_tree(launch, launch->plan->store, MOUNT_POSTERNS, err) < 0 ||
        add_tree(launch, launch->plan->shared, MOUNT_POSTERNS, err) < 0)
        return error_result(err);
    return add_areas(launch, err);
}

/* With --read /tmp, the host's lies on top of the sandbox's own. */
static bool is_covered(const struct mount_list *mounts, const struct mount_entry *entry)
{
    for (const struct mount_entry *later = entry + 1; later < mounts->items + mounts->count; later++)
        if (later->kind != MOUNT_LINK && path_is_within(entry->target, later->target))
            return true;
    return false;
}

/* Unlike Landlock, the broker can tell a mount from those inside it. */
static void add_socket_areas(struct launch *launch)
{
    const struct mount_list *mounts = &launch->plan->mounts;

    for (const struct mount_entry *entry = mounts->items; entry < mounts->items + mounts->count; entry++)
        if ((entry->flags & MOUNT_SOCKETS || entry->kind == MOUNT_OVERLAY ||
             (entry->kind == MOUNT_BIND && text_starts_with(entry->source, STAGE "/"))) &&
            !is_covered(mounts, entry))
            strings_add_owned(&launch->argv, text_format("%c%s", AREA_SOCKETS, entry->target));
}

static int enter_view(struct launch *launch, int mounts, struct error *err)
{
    if (setns(mounts, CLONE_NEWNS) < 0)
        return error_set(err, errno, "enter a call's mount namespace");
    for (size_t i = 0; i < launch->link_count; i++) {
        int *fds = launch->fds + BROKER_FIRST_ROOT_FD + i * ROOT_FD_COUNT;

        link_mount_open(&launch->links[i], &fds[ROOT_LINK_FD], &fds[ROOT_UNDO_FD]);
    }
    return 0;
}

/* Every descriptor first moves out of the range that they are all to fill. */
static int place_fds(struct launch *launch, int *program, struct error *err)
{
    const int count = (int)launch->fd_count;

    *program = fcntl(*program, F_DUPFD_CLOEXEC, count);
    for (int i = 0; i < count; i++)
        if (launch->fds[i] >= 0 && (launch->fds[i] = fcntl(launch->fds[i], F_DUPFD_CLOEXEC, count)) < 0)
            return error_set(err, errno, "pass descriptors on");
    syscall(SYS_close_range, 0, count - 1, 0);
    for (int i = 0; i < count; i++)
        if (launch->fds[i] >= 0 && dup2(launch->fds[i], i) < 0)
            return error_set(err, errno, "pass descriptors on");
    return syscall(SYS_close_range, count, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ? error_set(err, errno, "close") : 0;
}

static int become_broker(struct launch *launch, const struct zygote_call *call, struct error *err)
{
    scoped_text named = libexec_path("postern-workspace");
    scoped_text path = path_real(named);
    int program = tree_from_host(launch->identity, path, MOUNT_POSTERNS, err);

    if (program < 0 || add_tree(launch, "/proc", 0, err) < 0)
        return error_result(err);
    add_fd(launch, call->activity_fd);
    add_socket_areas(launch);
    if (add_store(launch, err) < 0 || enter_view(launch, call->mounts, err) < 0 ||
        identity_enter_broker(launch->identity, err) < 0 || place_fds(launch, &program, err) < 0)
        return error_result(err);
    fexecve(program, launch->argv.items, (char *[]){NULL});
    return error_set(err, errno, "run %s", path);
}

static _Noreturn void run_broker(struct zygote *zygote, const struct zygote_call *call, int listener,
                                 int mount_requests, const char *pending)
{
    const int first[] = {0, 1, 2, call->channel, call->setup, listener, mount_requests};
    struct launch launch = {&zygote->template.identity, &call->plan};
    cJSON *warning = json_typed("event");
    struct error err;

    for (size_t i = 0; i < ARRAY_COUNT(first); i++)
        add_fd(&launch, first[i]);
    strings_add(&launch.argv, "postern-workspace");
    strings_add(&launch.argv, "broker");
    strings_add(&launch.argv, pending);
    become_broker(&launch, call, &err);
    (void)error_wrap(&err, "start the write broker");
    json_set_text(warning, "event", "file.warning");
    json_set_text(warning, "message", err.text);
    plan_say(launch.fds[BROKER_CHANNEL_FD], warning, NULL, 0, &err);
    _exit(1);
}

/* ---- In the zygote */

int broker_start(struct zygote *zygote, struct zygote_call *call, int listener, const char *pending,
                 struct error *err)
{
    int pair[2];

    fd_drop(&call->mount_requests);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to the write broker");
    call->mount_requests = pair[0];

    scoped_fd theirs = pair[1];
    const pid_t broker = fork();

    if (broker == 0)
        run_broker(zygote, call, listener, theirs, pending);
    call->broker = broker < 0 ? 0 : broker;
    return broker < 0 ? error_set(err, errno, "start the write broker") : 0;
}

static bool is_in_a_root(const struct call_plan *plan, const char *path)
{
    scoped_text normal = path_normalise("/", path);

    for (const struct mount_entry *entry = plan->mounts.items;
         entry < plan->mounts.items + plan->mounts.count; entry++)
        if (entry->flags & MOUNT_JUDGED && path_is_within(path, entry->target) &&
            !text_equal(path, entry->target))
            return text_equal(path, normal);
    return false;
}

/* Only where nothing is mounted on a file can it be removed, and that takes its covers off in the same step.
 */
static int remove_covered(const char *path)
{
    scoped_text folder = path_parent(path);
    scoped_fd dir = place_open(AT_FDCWD, folder);

    return dir < 0 ? dir : unlinkat(dir, strrchr(path, '/') + 1, 0) < 0 ? -errno : 0;
}

/* Leaves the zygote in the call's mount namespace. */
static int change_mount(struct zygote *zygote, const struct zygote_call *call,
                        const struct mount_request *request)
{
    if (!is_in_a_root(&call->plan, request->path))
        return -EPERM;
    if (strpbrk(request->name, "/."))
        return text_equal(request->name, "/") ? remove_covered(request->path) : -EPERM;

    scoped_text source = text_format("%s/" BROKER_QUARANTINE "/%s", call->plan.store, request->name);
    scoped_fd tree = *request->name ? tree_from_host(&zygote->template.identity, source,
                                                     MOUNT_WRITABLE | MOUNT_POSTERNS, &(struct error){0})
                                    : -1;

    if (*request->name && tree < 0)
        return tree;
    if (setns(call->mounts, CLONE_NEWNS) < 0)
        return -errno;

    const char *name = strrchr(request->path, '/') + 1;
    scoped_text folder = path_parent(request->path);
    scoped_fd dir = place_open(AT_FDCWD, folder);
    scoped_fd place = dir < 0 ? dir : place_open(dir, name);

    if (place < 0 || is_folder(place))
        return place < 0 ? place : -EISDIR;
    if (tree >= 0)
        return tree_attach(tree, place);
    return fchdir(dir) < 0 || syscall(SYS_umount2, name, UNMOUNT_DETACH | UNMOUNT_NOFOLLOW) < 0 ? -errno : 0;
}

int broker_serve_mount(struct zygote *zygote, struct zygote_call *call, struct error *err)
{
    struct mount_request request;

    if (recv(call->mount_requests, &request, sizeof request, MSG_DONTWAIT) != sizeof request) {
        fd_drop(&call->mount_requests);
        return 0;
    }
    request.name[sizeof request.name - 1] = request.path[sizeof request.path - 1] = '\0';

    const int answer = change_mount(zygote, call, &request);

    send(call->mount_requests, &answer, sizeof answer, MSG_DONTWAIT | MSG_NOSIGNAL);
    return zygote_return_to_own_mounts(zygote, err);
}
