/* The supervisor's side of one call.
 *
 * Distrusts: the init, a little. It shares the command's uid, so its word on how the call ended is only
 * reported, and the pidfd is what ends a call.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/client/layout.h"
#include "sandbox/client/variables.h"

enum {
    DNS_ADDRESSES_START = 0x7f350001, /* 127.53.0.1 */
    DNS_ADDRESS_COUNT = 0xfffe,
    DEATH_TIMEOUT_MS = 10000,
};

struct sandbox_call {
    struct sandbox *sandbox; /* NULL once it has ended. */
    int64_t id;
    int link, init;
    struct message_reader reader;
    struct watch *watch;
    struct timer *backlog; /* For messages that were read along with an earlier one. */
    LIST_ENTRY(sandbox_call) siblings;

    void (*on_stop)(void *context);
    void (*on_end)(void *context, const struct sandbox_ending *ending);
    void *context;
};

static void kill_init(const struct sandbox_call *call)
{
    syscall(SYS_pidfd_send_signal, call->init, SIGKILL, NULL, 0);
}

/* An init is dead only when the kernel has ended every other process in its namespace. */
static void kill_and_wait(const struct sandbox_call *call)
{
    if (call->init < 0)
        return;
    kill_init(call);
    while (poll(&(struct pollfd){.fd = call->init, .events = POLLIN}, 1, DEATH_TIMEOUT_MS) < 0 &&
           errno == EINTR)
        continue;
}

/* No process of the call is left. */
static void wind_up(struct sandbox_call *call)
{
    LIST_REMOVE(call, siblings);
    call->sandbox = NULL;
    watch_close(TAKE(call->watch));
    timer_close(TAKE(call->backlog));
    fd_drop(&call->link);
    fd_drop(&call->init);
    message_reader_free(&call->reader);
}

static void finish(struct sandbox_call *call, struct sandbox_ending ending)
{
    wind_up(call);
    call->on_end(call->context, &ending);
}

static void finish_by_force(struct sandbox_call *call, bool lost)
{
    kill_and_wait(call);
    finish(call, (struct sandbox_ending){.status = 128 + SIGKILL, .has_broker = true, .lost = lost});
}

bool sandbox_end_a_call(struct sandbox *sandbox, bool lost)
{
    struct sandbox_call *call = LIST_FIRST(&sandbox->calls);

    if (call && lost) {
        finish_by_force(call, true);
    } else if (call) {
        kill_and_wait(call);
        wind_up(call);
    }
    return call != NULL;
}

/* One message a turn of the loop, since a handler may close the call. */
static void hear_init(void *context)
{
    struct sandbox_call *call = context;
    scoped_message message = {0};
    struct error err;
    const int heard = message_receive(&call->reader, call->link, 0, &message, &err);

    if (heard == -ETIMEDOUT)
        return;
    if (heard == 0 && text_equal(message.type, "stopped")) {
        timer_start(call->backlog, 0);
        if (call->on_stop)
            call->on_stop(call->context);
    } else if (heard == 0 && text_equal(message.type, "ended")) {
        finish(call, (struct sandbox_ending){.status = (int)json_integer(message.body, "status", 0) & 0xff,
                                             .has_broker = json_flag(message.body, "broker"),
                                             .limits_hit = (unsigned)json_integer(message.body, "limits", 0),
                                             .left_behind =
                                                 (unsigned)json_integer(message.body, "left_behind", 0)});
    } else {
        finish_by_force(call, sandbox_zygote_is_gone(call->sandbox));
    }
}

static void on_link_ready(void *context, UNUSED int events)
{
    hear_init(context);
}

static cJSON *request_for(const struct sandbox_call *call, const char *type)
{
    cJSON *request = json_typed(type);

    json_set_integer(request, "call", call->id);
    return request;
}

int sandbox_call_mask(struct sandbox_call *call, const struct path_masks *masks, struct error *err)
{
    SCOPED(call_plan_free) struct call_plan plan = {0};
    scoped_message answer = {0};

    layout_add_masks(masks, &plan);

    scoped_fd packed = call_plan_pack(&plan, err);

    if (packed < 0 || !call->sandbox)
        return packed < 0 ? packed : 0;
    return sandbox_ask(call->sandbox, request_for(call, "cover"), packed, "covered", &answer, err);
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
    plan->git_config = text_copy(view->git_identity);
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
        .workdir = working_folder(sandbox, spec->workdir),
        .processes = spec->processes,
        .memory_mb = spec->memory_mb,
        .on_terminal = spec->on_terminal[0] | spec->on_terminal[1] << 1 | spec->on_terminal[2] << 2,
        .rows = spec->window.ws_row,
        .columns = spec->window.ws_col,
        .merge_output = spec->merge_output,
        .with_channel = spec->with_channel,
        .with_proxy = sandbox->workspace != NULL,
        .dns_address =
            sandbox->capture_listener < 0 ? 0 : DNS_ADDRESSES_START + (call->id - 1) % DNS_ADDRESS_COUNT,
    };
    for (const char *const *word = spec->argv; *word; word++)
        strings_add(&plan->argv, *word);
    if (plan->argv.count == 0)
        return error_say(err, EINVAL, "there is no command to run");
    variables_inherit(&sandbox->account, sandbox->workspace != NULL, spec->pass_variables, &plan->variables);
    if (spec->helper)
        variables_for_sanitizers(&plan->variables);
    if (spec->view)
        plan_workspace(spec->view, plan);
    variables_set(spec->set_variables, &plan->variables);
    if (layout_plan(sandbox, spec, plan, err) < 0 || note_roots_in_tmp(call, plan, err) < 0)
        return error_result(err);
    if (plan->store)
        layout_relay_writes(sandbox->tmp_holds_root, &plan->mounts);
    return 0;
}

static int order_call(struct sandbox_call *call, const struct sandbox_call_spec *spec, struct error *err)
{
    SCOPED(call_plan_free) struct call_plan plan = {0};
    int pair[2];

    if (plan_call(call, spec, &plan, err) < 0)
        return error_result(err);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to the call");
    call->link = pair[0];

    scoped_fd theirs = pair[1];
    scoped_fd packed = call_plan_pack(&plan, err);
    const int fds[] = {packed, theirs, plan.store ? spec->view->channel : -1,
                       plan.store ? spec->view->setup : -1};

    if (packed < 0 ||
        plan_say(call->sandbox->socket, request_for(call, plan.store ? "brokered_call" : "call"), fds,
                 plan.store ? 4 : 2, err) < 0)
        return error_wrap(err, "send the command to postern-sandbox");
    return 0;
}

static int await_start(struct sandbox_call *call, struct sandbox_call_ends *ends, int *ret_status,
                       struct error *err)
{
    int *const places[END_COUNT] = {&ends->stdio[0], &ends->stdio[1],       &ends->stdio[2],  &ends->terminal,
                                    &ends->channel,  &ends->proxy_listener, &ends->dns_socket};
    scoped_message started = {0};
    size_t taken = 0;

    if (plan_hear(&call->reader, call->link, "started", &started, err) < 0) {
        /* A call that is stuck half-built must not start later, unwatched. */
        if (err->code == ETIMEDOUT)
            kill(call->sandbox->zygote, SIGKILL);
        *ret_status = (int)json_integer(started.body, "status", STATUS_NOTHING_RAN);
        return *ret_status == STATUS_NOTHING_RAN ? sandbox_diagnose(&call->sandbox->account, err)
                                                 : error_result(err);
    }

    const unsigned present = (unsigned)json_integer(started.body, "ends", 0) & ((1U << END_COUNT) - 1);

    if (started.fd_count != 1 + (size_t)__builtin_popcount(present))
        return error_set(err, EPROTO, "take the call's descriptors");
    call->init = fd_take(&started.fds[taken++]);
    for (unsigned i = 0; i < END_COUNT; i++)
        *places[i] = present & (1U << i) ? fd_take(&started.fds[taken++]) : -1;
    return 0;
}

int sandbox_call_start(struct sandbox *sandbox, const struct sandbox_call_spec *spec,
                       struct sandbox_call **ret, struct sandbox_call_ends *ret_ends, int *ret_status,
                       struct error *err)
{
    struct sandbox_call *call = NEW(struct sandbox_call);

    *call = (struct sandbox_call){.sandbox = sandbox,
                                  .id = ++sandbox->calls_started,
                                  .link = -1,
                                  .init = -1,
                                  .on_stop = spec->on_stop,
                                  .on_end = spec->on_end,
                                  .context = spec->context};
    LIST_INSERT_HEAD(&sandbox->calls, call, siblings);
    *ret_status = STATUS_NOTHING_RAN;
    if (order_call(call, spec, err) < 0 || await_start(call, ret_ends, ret_status, err) < 0) {
        sandbox_call_close(call);
        return error_result(err);
    }
    call->watch = watch_new(sandbox->loop, call->link, UV_READABLE, on_link_ready, call);
    call->backlog = timer_new(sandbox->loop, hear_init, call);
    timer_start(call->backlog, 0);
    *ret = call;
    return 0;
}

void sandbox_call_signal(struct sandbox_call *call, int signal)
{
    struct error gone;

    if (call->sandbox && signal == SIGKILL) {
        kill_init(call);
    } else if (call->sandbox) {
        cJSON *request = json_typed("signal");

        json_set_integer(request, "signal", signal);
        plan_say(call->link, request, NULL, 0, &gone);
    }
}

void sandbox_call_close(struct sandbox_call *call)
{
    if (call && call->sandbox) {
        kill_and_wait(call);
        wind_up(call);
    }
    free(call);
}
