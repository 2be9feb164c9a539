/* The supervisor's side of one call.
 *
 * Distrusts: the init, a little. It shares the command's uid, so its word on how the call ended is only
 *            reported, and the pidfd is what ends a call.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/sandbox/layout.h"
#include "supervisor/sandbox/variables.h"

struct sandbox_call {
    struct sandbox *sandbox; /* NULL once that has gone. */
    int64_t id;
    struct channel *channel; /* To its init. NULL once that has nothing more to say. */
    int init;                /* A pidfd, from the start on. */
    struct watch *death;
    struct timer *deadline;
    bool is_killed, is_lost;
    LIST_ENTRY(sandbox_call) siblings;

    void (*on_start)(void *context, const struct sandbox_call_ends *ends);
    void (*on_stop)(void *context);
    void (*on_end)(void *context, const struct sandbox_ending *ending);
    void (*on_mask_failure)(void *context, const struct error *why);
    void *context;
};

static void kill_init(struct sandbox_call *call)
{
    call->is_killed = true;
    if (call->init >= 0)
        syscall(SYS_pidfd_send_signal, call->init, SIGKILL, NULL, 0);
}

static void leave_sandbox(struct sandbox_call *call)
{
    if (call->sandbox) {
        sandbox_cancel(call->sandbox, call);
        LIST_REMOVE(call, siblings);
    }
    call->sandbox = NULL;
}

void sandbox_drop_calls(struct sandbox *sandbox, bool lost)
{
    for (struct sandbox_call *call; (call = LIST_FIRST(&sandbox->calls));) {
        call->is_lost = lost;
        kill_init(call);
        leave_sandbox(call);
    }
}

static void wind_up(struct sandbox_call *call)
{
    leave_sandbox(call);
    channel_close(TAKE(call->channel));
    watch_close(TAKE(call->death));
    timer_close(TAKE(call->deadline));
    fd_drop(&call->init);
}

/* No process of the call is left. */
static void finish(struct sandbox_call *call, struct sandbox_ending ending)
{
    wind_up(call);
    call->on_end(call->context, &ending);
}

static void fail_to_start(struct sandbox_call *call, int status, struct error why)
{
    if (status == EXIT_NOTHING_RAN)
        (void)error_wrap(&why, "build the sandbox");
    finish(call, (struct sandbox_ending){.status = status, .has_broker = true, .failure = &why});
}

static void on_death(void *context, UNUSED int events)
{
    struct sandbox_call *call = context;

    finish(call, (struct sandbox_ending){.status = 128 + SIGKILL, .has_broker = true, .lost = call->is_lost});
}

/* An init is dead only when the kernel has ended every other process in its namespace. */
static void on_channel_end(void *context, const struct error *why)
{
    struct sandbox_call *call = context;

    if (call->init < 0) {
        fail_to_start(call, EXIT_NOTHING_RAN, *why);
        return;
    }
    kill_init(call);
    channel_close(TAKE(call->channel));
    call->death = watch_new(uv_default_loop(), call->init, UV_READABLE, on_death, call);
}

/* A call that is stuck half-built must not start later, unwatched. */
static void on_deadline(void *context)
{
    struct sandbox_call *call = context;

    if (call->sandbox)
        kill(call->sandbox->zygote, SIGKILL);
    fail_to_start(call, EXIT_NOTHING_RAN, (struct error){ETIMEDOUT, "postern-sandbox did not answer"});
}

static int on_failed(void *call, struct message *message, struct error *err)
{
    sandbox_read_failure(message, err);
    fail_to_start(call, (int)json_integer(message->body, "status", 0), *err);
    return 0;
}

static int on_started(void *context, struct message *message, struct error *err)
{
    struct sandbox_call *call = context;
    struct sandbox_call_ends ends;
    int *const places[END_COUNT] = {&ends.stdio[0],   &ends.stdio[1],         &ends.stdio[2],
                                    &ends.terminal,   &ends.channel,          &ends.proxy_listener,
                                    &ends.dns_socket, &ends.identity_listener};
    const unsigned present = (unsigned)json_integer(message->body, "ends", 0) & ((1U << END_COUNT) - 1);
    size_t taken = 0;

    if (message->fd_count != 1 + (size_t)__builtin_popcount(present))
        return error_set(err, EPROTO, "take the call's descriptors");
    call->init = fd_take(&message->fds[taken++]);
    for (unsigned i = 0; i < END_COUNT; i++)
        *places[i] = present & (1U << i) ? fd_take(&message->fds[taken++]) : -1;
    timer_stop(call->deadline);
    channel_set_state(call->channel, STATE_READY);
    if (call->is_killed)
        kill_init(call);
    call->on_start(call->context, &ends);
    return 0;
}

static int on_stopped(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    const struct sandbox_call *call = context;

    if (call->on_stop)
        call->on_stop(call->context);
    return 0;
}

static int on_ended(void *call, struct message *message, UNUSED struct error *err)
{
    finish(call,
           (struct sandbox_ending){.status = (int)json_integer(message->body, "status", 0) & 0xff,
                                   .report = message->body,
                                   .has_broker = json_flag(message->body, "broker"),
                                   .limits_hit = (unsigned)json_integer(message->body, "limits", 0),
                                   .left_behind = (unsigned)json_integer(message->body, "left_behind", 0)});
    return 0;
}

static cJSON *request_for(const struct sandbox_call *call, const char *type)
{
    cJSON *request = json_typed(type);

    json_set_integer(request, "call", call->id);
    return request;
}

static void on_masked(void *context, int socket, const struct error *why)
{
    struct sandbox_call *call = context;

    fd_drop(&socket);
    if (why) {
        kill_init(call);
        call->on_mask_failure(call->context, why);
    }
}

void sandbox_call_mask(struct sandbox_call *call, const struct path_masks *masks,
                       void (*on_failure)(void *context, const struct error *why))
{
    SCOPED(call_plan_free) struct call_plan plan = {0};
    struct error err;

    if (!call->sandbox)
        return;
    call->on_mask_failure = on_failure;
    layout_add_masks(masks, &plan);

    const int packed = call_plan_pack(&plan, &err);

    if (packed < 0)
        on_masked(call, -1, &err);
    else
        sandbox_ask(call->sandbox, request_for(call, "cover"), packed, on_masked, call);
}

/* A call that writes /tmp by itself could write a root in there too, through a descriptor from another call.
 */
static int note_roots_in_tmp(struct sandbox_call *call, const struct call_plan *plan, struct error *err)
{
    struct sandbox *sandbox = call->sandbox;

    for (const struct mount_entry *entry = plan->mounts.items;
         entry < plan->mounts.items + plan->mounts.count; entry++) {
        if (sandbox->tmp_holds_root || !(entry->flags & MOUNT_JUDGED) ||
            !path_is_within(entry->target, "/tmp"))
            continue;
        if (LIST_NEXT(call, siblings))
            return error_say(err, EBUSY,
                             "%s lies in /tmp, and can't be made writable while earlier commands still run",
                             entry->target);
        sandbox->tmp_holds_root = true;
    }
    return 0;
}

static void plan_workspace(const struct workspace_view *view, struct call_plan *plan)
{
    static char *git_settings[] = {"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=include.path",
                                   ("GIT_CONFIG_VALUE_0=" VIEW_GIT_FILES "/config")};

    variables_set(&(struct strings){git_settings, ARRAY_COUNT(git_settings)}, &plan->variables);
    plan->store = text_copy(view->store);
    plan->shared = text_copy(view->shared);
    plan->needs_broker = view->needs_broker;
}

static char *working_folder(const struct sandbox *sandbox, const char *asked)
{
    const char *start = sandbox->workspace ? sandbox->workspace : "/";

    return !asked            ? text_copy(start)
           : asked[0] == '/' ? text_copy(asked)
                             : text_format("%s/%s", start, asked);
}

static int plan_call(struct sandbox_call *call, const struct sandbox_call_spec *spec, struct call_plan *plan,
                     struct error *err)
{
    const struct sandbox *sandbox = call->sandbox;

    *plan = (struct call_plan){
        .workspace = text_copy(sandbox->workspace),
        .workdir = working_folder(sandbox, spec->workdir),
        .processes = spec->processes,
        .memory_mb = spec->memory_mb,
        .on_terminal = spec->on_terminal[0] | spec->on_terminal[1] << 1 | spec->on_terminal[2] << 2,
        .rows = spec->window.ws_row,
        .columns = spec->window.ws_col,
        .merge_output = spec->merge_output,
        .with_channel = spec->with_channel,
        .with_proxy = sandbox->workspace != NULL,
        .dns_address = sandbox->capture_listener >= 0,
    };
    for (const char *const *word = spec->argv; *word; word++)
        strings_add(&plan->argv, *word);
    if (plan->argv.count == 0)
        return error_say(err, EINVAL, "there is no command to run");
    variables_inherit(sandbox->account, sandbox->workspace != NULL, spec->pass_variables, &plan->variables);
    if (spec->helper)
        variables_for_sanitizers(&plan->variables);
    if (spec->view)
        plan_workspace(spec->view, plan);
    variables_set(spec->set_variables, &plan->variables);
    if (layout_plan(sandbox, spec, plan, err) < 0 || note_roots_in_tmp(call, plan, err) < 0)
        return error_result(err);
    plan->tmp_holds_root = sandbox->tmp_holds_root;
    return 0;
}

static int order_call(struct sandbox_call *call, const struct sandbox_call_spec *spec, struct error *err)
{
    static const struct channel_route routes[] = {
        {"started", on_started}, {"failed", on_failed}, {"stopped", on_stopped}, {"ended", on_ended}, {0}};
    SCOPED(call_plan_free) struct call_plan plan = {0};
    scoped_fd packed = plan_call(call, spec, &plan, err) < 0 ? error_result(err) : call_plan_pack(&plan, err);
    scoped_fd broker = plan.store ? fcntl(spec->view->channel, F_DUPFD_CLOEXEC, 0) : -1;
    scoped_fd setup = plan.store ? fcntl(spec->view->setup, F_DUPFD_CLOEXEC, 0) : -1;
    int pair[2];

    if (packed < 0)
        return packed;
    if ((plan.store && (broker < 0 || setup < 0)) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to the call");
    channel_send_fds(call->sandbox->channel, request_for(call, plan.store ? "brokered_call" : "call"),
                     (int[]){fd_take(&packed), pair[1], fd_take(&broker), fd_take(&setup)},
                     plan.store ? 4 : 2);
    call->channel = boundary_open(&init_boundary, pair[0], routes, on_channel_end, call);
    return 0;
}

void sandbox_expect_call(struct sandbox *sandbox)
{
    channel_send(sandbox->channel, json_typed("expect"));
}

int sandbox_call_start(struct sandbox *sandbox, const struct sandbox_call_spec *spec,
                       struct sandbox_call **ret, struct error *err)
{
    struct sandbox_call *call = NEW(struct sandbox_call);

    *call = (struct sandbox_call){.sandbox = sandbox,
                                  .id = ++sandbox->calls_started,
                                  .init = -1,
                                  .deadline = timer_new(uv_default_loop(), on_deadline, call),
                                  .on_start = spec->on_start,
                                  .on_stop = spec->on_stop,
                                  .on_end = spec->on_end,
                                  .context = spec->context};
    LIST_INSERT_HEAD(&sandbox->calls, call, siblings);
    if (order_call(call, spec, err) < 0) {
        sandbox_call_close(call);
        return error_result(err);
    }
    timer_start(call->deadline, ANSWER_TIMEOUT_MS);
    *ret = call;
    return 0;
}

void sandbox_call_signal(struct sandbox_call *call, int signal)
{
    if (signal == SIGKILL) {
        kill_init(call);
    } else if (call->channel) {
        cJSON *request = json_typed("signal");

        json_set_integer(request, "signal", signal);
        channel_send(call->channel, request);
    }
}

void sandbox_call_close(struct sandbox_call *call)
{
    if (call) {
        kill_init(call);
        wind_up(call);
    }
    free(call);
}
