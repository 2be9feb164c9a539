#include "sandbox/client/environment.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/client/layout.h"
#include "sandbox/client/variables.h"

/* Zygotes that were told to go. Taking namespaces down is slow, so nobody waits for them. */
static struct {
    pid_t *pids;
    size_t count;
} leaving;

/* One that sandbox_start_early started, and no environment has yet. */
static struct {
    pid_t zygote;
    int socket;
} early;

static void reap_zygotes(void)
{
    for (size_t i = leaving.count; i-- > 0;)
        if (waitpid(leaving.pids[i], NULL, WNOHANG) != 0)
            leaving.pids[i] = leaving.pids[--leaving.count];
}

/* It gets no terminal, variable or pipe of the user's: an init inherits whatever the zygote has. */
static int spawn_zygote(int socket, pid_t *ret, struct error *err)
{
    scoped_text program = libexec_path("postern-sandbox");
    char *const argv[] = {"postern-sandbox", NULL}, *const none[] = {NULL};
    scoped_strings variables = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    variables_for_sanitizers(&variables);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, ZYGOTE_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    memset(&signals, 0xff, sizeof signals); /* sigfillset leaves out the two that glibc keeps for threads. */
    posix_spawnattr_setsigdefault(&attributes, &signals);

    const int failure =
        posix_spawn(ret, program, &actions, &attributes, argv, variables.items ? variables.items : none);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? error_set(err, failure, "start %s", program) : 0;
}

static int start_zygote(int *ret_socket, pid_t *ret_zygote, struct error *err)
{
    int pair[2];

    if (early.zygote > 0) {
        *ret_socket = early.socket;
        *ret_zygote = early.zygote;
        early.zygote = 0;
        return 0;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to postern-sandbox");

    scoped_fd theirs = pair[1];

    *ret_socket = pair[0];
    return spawn_zygote(theirs, ret_zygote, err);
}

void sandbox_start_early(void)
{
    int socket = -1;
    pid_t zygote = 0;

    if (start_zygote(&socket, &zygote, &(struct error){0}) < 0) { /* sandbox_start will say why. */
        fd_drop(&socket);
        return;
    }
    early.socket = socket;
    early.zygote = zygote;
}

static int plan_workspace(struct sandbox *sandbox, const struct sandbox_spec *spec,
                          struct environment_plan *plan, struct error *err)
{
    if (off_limits_check(&sandbox->off_limits, spec->workspace, err) < 0)
        return error_wrap(err, "the workspace");
    if (spec->home && folder_make(AT_FDCWD, spec->home, 0700, err) < 0)
        return error_result(err);
    plan->home = spec->home ? path_real(spec->home) : NULL; /* The zygote follows no link. */
    plan->with_capture = true;
    return 0;
}

static int order_environment(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err)
{
    const struct account *account = &sandbox->account;

    if (start_zygote(&sandbox->socket, &sandbox->zygote, err) < 0 ||
        account_find(spec->user, &sandbox->account, err) < 0)
        return error_result(err);
    off_limits_init(&sandbox->off_limits, account, spec->private_paths);

    SCOPED(environment_plan_free)
    struct environment_plan plan = {.identity = account->kind,
                                    .uid = account->uid,
                                    .gid = account->gid,
                                    .user = text_copy(account->name),
                                    .tmp_mb = spec->tmp_mb ? spec->tmp_mb : SANDBOX_DEFAULT_TMP_MB};

    if (spec->workspace && plan_workspace(sandbox, spec, &plan, err) < 0)
        return error_result(err);

    layout_plan_base(sandbox, &plan.base);

    scoped_fd packed = environment_plan_pack(&plan, err);

    if (packed < 0)
        return packed;
    /* A zygote that has failed already has left word of why, for sandbox_wait_ready. */
    if (plan_say(sandbox->socket, json_typed("environment"), &packed, 1, err) < 0 && err->code != EPIPE)
        return error_result(err);
    return 0;
}

int sandbox_start(uv_loop_t *loop, const struct sandbox_spec *spec, struct sandbox **ret, struct error *err)
{
    struct sandbox *sandbox = NEW(struct sandbox);

    *sandbox = (struct sandbox){.loop = loop,
                                .workspace = text_copy(spec->workspace),
                                .socket = -1,
                                .capture_listener = -1,
                                .on_lost = spec->on_lost,
                                .context = spec->context};
    reap_zygotes();
    if (order_environment(sandbox, spec, err) < 0) {
        sandbox_close(sandbox);
        return error_result(err);
    }
    *ret = sandbox;
    return 0;
}

/* The zygote speaks only when asked, and is heard at once. So anything that the loop sees is its end. */
static void on_zygote_gone(void *context, UNUSED int events)
{
    struct sandbox *sandbox = context;
    struct error why;

    error_record(&why, ERROR_AS_WRITTEN, ECONNRESET, "the sandbox's holder process, postern-sandbox, ended");
    watch_close(TAKE(sandbox->watch));
    sandbox->handlers_running++;
    while (sandbox_end_a_call(sandbox, true))
        continue;
    if (!sandbox->closed && sandbox->on_lost)
        sandbox->on_lost(sandbox->context, &why);
    if (--sandbox->handlers_running == 0 && sandbox->closed)
        free(sandbox);
}

bool sandbox_zygote_is_gone(const struct sandbox *sandbox)
{
    return poll(&(struct pollfd){.fd = sandbox->socket, .events = POLLIN}, 1, 0) > 0;
}

static cJSON *describe_walls(const struct sandbox *sandbox, const cJSON *ready)
{
    cJSON *walls = cJSON_CreateObject();

    json_set_flag(walls, "namespaces", true);
    json_set_flag(walls, "seccomp", true);
    json_set_flag(walls, "landlock", json_flag(ready, "landlock"));
    json_set_flag(walls, "landlock_sockets", json_flag(ready, "landlock_sockets"));
    json_set_flag(walls, "broker", !json_text(ready, "broker_fault"));
    json_set_text(walls, "broker_fault", json_text(ready, "broker_fault"));
    json_set_flag(walls, "capture", sandbox->capture_listener >= 0);
    json_set_text(walls, "capture_fault", json_text(ready, "capture_fault"));
    if (sandbox->account.kind == IDENTITY_SPARE)
        json_set_flag(walls, "spare_uid", true);
    return walls;
}

int sandbox_wait_ready(struct sandbox *sandbox, struct error *err)
{
    scoped_message ready = {0};

    if (sandbox->walls)
        return 0;
    /* The zygote is still at work, so this time is free. */
    if (sandbox->workspace)
        toolchains_find(&sandbox->off_limits, sandbox->account.home, sandbox->workspace,
                        &sandbox->toolchains);
    if (plan_hear(&sandbox->reader, sandbox->socket, "ready", &ready, err) < 0)
        return sandbox_diagnose(&sandbox->account, err);
    if (ready.fd_count > 0)
        sandbox->capture_listener = fd_take(&ready.fds[0]);
    sandbox->walls = describe_walls(sandbox, ready.body);
    sandbox->watch = watch_new(sandbox->loop, sandbox->socket, UV_READABLE, on_zygote_gone, sandbox);
    return 0;
}

const cJSON *sandbox_walls(const struct sandbox *sandbox)
{
    return sandbox->walls;
}

int sandbox_capture_listener(const struct sandbox *sandbox)
{
    return sandbox->capture_listener;
}

int sandbox_ask(struct sandbox *sandbox, cJSON *body, int plan, const char *answer, struct message *ret,
                struct error *err)
{
    if (plan_say(sandbox->socket, body, &plan, plan >= 0, err) < 0)
        return error_wrap(err, "reach postern-sandbox");

    const int heard = plan_hear(&sandbox->reader, sandbox->socket, answer, ret, err);

    /* A late answer would be taken for the next one's. */
    if (heard == -ETIMEDOUT)
        kill(sandbox->zygote, SIGKILL);
    return heard;
}

int sandbox_socket(struct sandbox *sandbox, int family, int type, struct error *err)
{
    cJSON *request = json_typed("socket");
    scoped_message answer = {0};

    json_set_integer(request, "family", family);
    json_set_integer(request, "kind", type);
    if (sandbox_ask(sandbox, request, -1, "socket", &answer, err) < 0)
        return error_result(err);
    return answer.fd_count == 1 ? fd_take(&answer.fds[0]) : error_set(err, EPROTO, "take a sandbox's socket");
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    while (sandbox_end_a_call(sandbox, false))
        continue;
    watch_close(sandbox->watch);
    fd_drop(&sandbox->capture_listener);
    fd_drop(&sandbox->socket);
    if (sandbox->zygote > 0)
        *ARRAY_APPEND(leaving.pids, leaving.count) = sandbox->zygote;
    reap_zygotes();
    message_reader_free(&sandbox->reader);
    cJSON_Delete(sandbox->walls);
    strings_free(&sandbox->off_limits.private_paths);
    account_free(&sandbox->account);
    mount_list_free(&sandbox->base);
    toolchains_free(&sandbox->toolchains);
    strings_free(&sandbox->system);
    free(sandbox->workspace);
    sandbox->closed = true;
    if (sandbox->handlers_running == 0)
        free(sandbox);
}
