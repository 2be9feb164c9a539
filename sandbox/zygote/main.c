/* postern-sandbox: builds one environment, and serves the supervisor on descriptor 3 until that goes away. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <netlink/socket.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "sandbox/zygote/base.h"
#include "sandbox/zygote/broker.h"
#include "sandbox/zygote/diagnose.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/network.h"
#include "sandbox/zygote/rehearsal.h"
#include "sandbox/zygote/say.h"
#include "sandbox/zygote/stage.h"
#include "sandbox/zygote/trials.h"
#include "settings/settings.h"

enum {
    CONNECT_MS = 20
};

static int report_ready(struct zygote *zygote, const char *broker_fault, struct error *err)
{
    scoped_fd capture = fd_take(&zygote->capture);
    cJSON *body = json_typed("ready");
    cJSON *walls = cJSON_AddObjectToObject(body, "walls");
    const struct init_template *template = &zygote->template;

    zygote->is_ready = true;
    json_set_flag(walls, "namespaces", true);
    json_set_flag(walls, "seccomp", true);
    json_set_flag(walls, "landlock", template->landlock_rights != 0);
    json_set_flag(walls, "landlock_sockets", landlock_guards_sockets(template->landlock_rights));
    json_set_flag(walls, "broker", !broker_fault);
    json_set_text(walls, "broker_fault", broker_fault);
    json_set_flag(walls, "capture", capture >= 0);
    json_set_text(walls, "capture_fault", zygote->capture_fault.code ? zygote->capture_fault.text : NULL);
    if (template->identity.kind == IDENTITY_SPARE)
        json_set_flag(walls, "spare_uid", true);
    if (template->identity.works_on_copies)
        json_set_flag(walls, "copies", true);
    return plan_say(HELPER_CHANNEL_FD, body, &capture, capture >= 0, err);
}

static int build_network(struct zygote *zygote, bool with_capture, struct error *err)
{
    struct nl_sock *routing = NULL;

    if (unshare(CLONE_NEWNET) < 0)
        return error_set(err, errno, "make a network namespace");
    if ((zygote->network = namespace_open("net", err)) < 0)
        return zygote->network;

    const int raised = loopback_raise(&routing, err);

    if (raised == 0 && with_capture &&
        (zygote->capture = capture_start(routing, &zygote->capture_fault)) >= 0)
        zygote->capture_fault.code = 0;
    nl_socket_free(routing);
    return raised;
}

/* The supervisor is still reading its policy, and an ordinary user's namespaces depend on none of that. A
 * failure is the answer to the plan. */
static void build_network_early(struct zygote *zygote)
{
    if (geteuid() != 0 && identity_make_namespaces(true, &zygote->network_fault) == 0)
        build_network(zygote, true, &zygote->network_fault);
}

/* The first init mounts its base while the zygote does the rest. */
static int build_environment(struct zygote *zygote, struct message *message, struct error *err)
{
    SCOPED(environment_plan_free) struct environment_plan plan = {0};
    struct init_template *template = &zygote->template;

    if (zygote->network_fault.code) {
        *err = zygote->network_fault;
        return error_result(err);
    }
    if (environment_plan_unpack(message->fds[0], &plan, err) < 0 ||
        identity_enter_environment(&template->identity, &plan, err) < 0 ||
        stage_build(&template->identity, &plan, err) < 0 || (zygote->mounts = namespace_open("mnt", err)) < 0)
        return error_result(err);
    zygote->home = open(STAGE_HOME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    const char *obstacle = *plan.workspace ? broker_find_obstacle() : NULL;

    template->has_workspace = *plan.workspace;
    template->can_listen = *plan.workspace && !obstacle;
    template->landlock_rights = landlock_probe();
    if (template->can_listen && !template->landlock_rights)
        obstacle = "this kernel has no Landlock";
    if (*plan.workspace && !tree_can_be_written(&template->identity, plan.workspace)) {
        template->identity.works_on_copies = true;
        obstacle = "root's workspace lies on a file system that can't be id-mapped";
    }
    base_plan(&plan, &template->base, &template->early_base);
    if (zygote_prepare(zygote, err) <= 0)
        return error_result(err);
    private_home_remove_mount_points(zygote->home);
    private_home_fill(zygote->home, &plan.home_files);
    if (zygote->network < 0 && build_network(zygote, *plan.workspace, err) < 0)
        return error_result(err);
    return report_ready(zygote, obstacle, err);
}

/* Within the namespace a connection is made or refused at once. */
static int open_socket(const cJSON *request)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *at = NULL;
    int failure = 0;

    if (getaddrinfo(json_text(request, "address"), json_text(request, "port"), &hints, &at) != 0)
        return -EINVAL;

    scoped_fd fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (json_flag(request, "listens")
                       ? bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0
                       : connect(fd, at->ai_addr, at->ai_addrlen) < 0 && errno != EINPROGRESS))
        failure = errno;
    else if (poll(&(struct pollfd){fd, POLLOUT}, 1, json_flag(request, "listens") ? 0 : CONNECT_MS) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    freeaddrinfo(at);
    return failure ? -failure : fd_take(&fd);
}

static int make_socket(UNUSED struct zygote *zygote, struct message *message, struct error *err)
{
    scoped_fd fd = open_socket(message->body);

    if (fd >= 0)
        return plan_say(HELPER_CHANNEL_FD, json_typed("socket"), &fd, 1, err);
    error_record(err, ERROR_AS_WRITTEN, -fd, "%s", strerror(-fd));
    plan_say_failed(HELPER_CHANNEL_FD, err, EXIT_NOTHING_RAN);
    return 0;
}

/* A handler that fails ends the zygote. */
static const struct request {
    const char *type;
    bool once_built;
    size_t fd_count;
    int (*serve)(struct zygote *zygote, struct message *message, struct error *err);
} requests[] = {
    {"environment", false, 1, build_environment},
    {"expect", true, 0, rehearsals_check},
    {"call", true, 2, zygote_call},
    {"brokered_call", true, 4, zygote_call},
    {"cover", true, 1, zygote_mask},
    {"socket", true, 0, make_socket},
};

static int dispatch(struct zygote *zygote, struct message *message, struct error *err)
{
    for (const struct request *request = requests; request < requests + ARRAY_COUNT(requests); request++)
        if (text_equal(request->type, message->type) && request->fd_count == message->fd_count &&
            request->once_built == (zygote->mounts >= 0))
            return request->serve(zygote, message, err);
    return error_say(err, EPROTO, "postern-sandbox did not expect the message \"%s\"", message->type);
}

static int hear_supervisor(struct zygote *zygote, struct message_reader *reader, struct error *err)
{
    int result = message_reader_fill(reader, HELPER_CHANNEL_FD, err);

    while (result >= 0) {
        scoped_message message = {0};

        if ((result = message_reader_next(reader, &message, err)) <= 0)
            break;
        result = dispatch(zygote, &message, err);
    }
    return result == -EAGAIN && reader->bytes.length == 0 ? 0 : result;
}

/* Reaping the inits here leaves none to a PID 1 that may never do it, and brokers still have to finish. */
static void begin_leaving(struct zygote *zygote, struct error *why)
{
    if (!zygote->is_ready)
        diagnose(why);
    if (why->code != ECONNRESET)
        plan_say_failed(HELPER_CHANNEL_FD, why, EXIT_NOTHING_RAN);
    shutdown(HELPER_CHANNEL_FD, SHUT_RDWR);
    zygote->is_leaving = true;
    for (size_t i = 0; i < zygote->call_count; i++)
        if (zygote->calls[i].init)
            kill(zygote->calls[i].init, SIGKILL);
}

/* The calls come first, since the other two change the list of them. */
static int serve_once(struct zygote *zygote, struct message_reader *reader, int signals, struct error *err)
{
    const size_t count = zygote->call_count;
    SCOPED(pointer_drop) struct pollfd *waits = must_allocate(2 + 2 * count, sizeof *waits);
    struct signalfd_siginfo signal;

    waits[0] = (struct pollfd){zygote->is_leaving ? -1 : HELPER_CHANNEL_FD, POLLIN};
    waits[1] = (struct pollfd){signals, POLLIN};
    for (size_t i = 0; i < count; i++) {
        waits[2 + 2 * i] =
            (struct pollfd){zygote->calls[i].is_waiting ? -1 : zygote->calls[i].orders, POLLIN};
        waits[3 + 2 * i] = (struct pollfd){zygote->calls[i].mount_requests, POLLIN};
    }
    if (poll(waits, 2 + 2 * count, -1) < 0 && errno != EINTR)
        return error_set(err, errno, "wait for the supervisor");
    for (size_t i = 0; i < count; i++) {
        if (waits[3 + 2 * i].revents && broker_serve_mount(zygote, &zygote->calls[i], err) < 0)
            return error_result(err);
        if (waits[2 + 2 * i].revents)
            zygote_hear_init(zygote, &zygote->calls[i]);
    }
    if (waits[1].revents && read(signals, &signal, sizeof signal) > 0 && zygote_reap(zygote, err) < 0)
        return error_result(err);
    return waits[0].revents ? hear_supervisor(zygote, reader, err) : 0;
}

static int serve(struct zygote *zygote, bool is_early, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    if (syscall(SYS_close_range, HELPER_CHANNEL_FD + 1, ~0U, 0) < 0 || chdir("/") < 0)
        return error_set(err, errno, "let go of the supervisor's descriptors");

    scoped_fd signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);

    if (signals < 0)
        return error_set(err, errno, "watch for signals");
    if (is_early)
        build_network_early(zygote);
    while (!zygote->is_leaving || zygote->call_count > 0) {
        if (serve_once(zygote, &reader, signals, err) >= 0)
            continue;
        if (zygote->is_leaving)
            break;
        begin_leaving(zygote, err);
    }
    return 0;
}

int main(int argc, char **argv)
{
    static struct zygote zygote = {.mounts = -1, .network = -1, .capture = -1};
    struct error err;

    if (argc >= 3 && text_equal(argv[1], "try"))
        return trial_run(argv[2], argc > 3 ? argv[3] : "");
    if (getsockopt(HELPER_CHANNEL_FD, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) < 0) {
        tell_user("postern-sandbox is started by postern; try `postern run -- COMMAND`");
        return 2;
    }
    mallopt(M_TRIM_THRESHOLD, 1 << 20); /* An init would fault the same pages in for each listing. */
    diagnose_begin();
    if (serve(&zygote, argc == 2 && text_equal(argv[1], "early"), &err) < 0)
        plan_say_failed(HELPER_CHANNEL_FD, &err, EXIT_NOTHING_RAN);
    _exit(0);
}
