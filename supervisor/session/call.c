#include "supervisor/session/call.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/loop.h"
#include "policy/policy.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/cli/commands.h"
#include "supervisor/network/network.h"
#include "supervisor/session/offer.h"

enum {
    GRACE_MS = 1000, /* Between SIGTERM and SIGKILL at the time limit. */
    NOTES_MAX = 20,
    NO_STATUS = -1,
};

struct call_process {
    struct sandbox_call *running;
    struct workspace_call *files;
    struct offer *offer;
    bool has_quarantined, is_lost;
    struct call_launch launch; /* Only its handlers are used after the start. */
    bool began;
    uint64_t began_ms;
    int status;
    const char *limit; /* The policy key of the limit that it hit. */

    struct timer *time_limit; /* NULL if there is none. */
    uint64_t limit_seconds, left_ms, ticking_since;
    unsigned holds;
    bool timed_out;
};

struct call *call_open(struct environment *environment, const struct call_origin *origin)
{
    struct call *call = NEW(struct call);

    call->session = environment->session;
    call->environment = environment;
    call->serial = ++call->session->serials;
    call->id =
        origin->id ? text_copy(origin->id) : text_format("call-%" PRIu64, ++call->session->unnamed_calls);
    call->tool = text_copy(origin->tool);
    call->command = text_copy(origin->command ? origin->command : "");
    call->agent = text_copy(origin->agent);
    call->step = text_copy(origin->step);
    call->arguments_digest = text_copy(origin->arguments_digest);
    call->evidence = json_copy(origin->evidence);
    call->process = NEW(struct call_process);
    call->process->status = NO_STATUS;
    TAILQ_INSERT_TAIL(&environment->calls, call, link);
    return call;
}

int call_begin(struct call *call, struct error *err)
{
    if (call->process->began)
        return 0;

    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "tool", call->tool);
    json_set_text(fields, "command", call->command);
    if (session_record(call->session, "call.start", NULL, call, fields, AUDIT_SOON) < 0)
        return error_say(err, EIO, "nothing ran, because the audit log can't be written");
    call->process->began = true;
    call->process->began_ms = clock_steady_ms();
    return 0;
}

void call_set_status(struct call *call, int status)
{
    call->process->status = status;
}

void call_note(struct call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text note = text_vformat(format, arguments);
    va_end(arguments);

    if (call->notes.count < NOTES_MAX && !strings_contain(&call->notes, note))
        strings_add_owned(&call->notes, TAKE(note));
    else if (call->notes.count == NOTES_MAX)
        strings_add(&call->notes, "there is more in the audit log");
}

void call_report(struct call *call, const char *event, const cJSON *fields, const char *message)
{
    call->process->has_quarantined |= text_equal(event, "file.quarantine");
    if (event) {
        cJSON *record = fields ? json_copy(fields) : cJSON_CreateObject();

        json_set_text(record, "message", fields ? NULL : message);
        session_record(call->session, event, NULL, call, record, AUDIT_SOON);
    }
    if (!message)
        return;
    call_note(call, "%s", message);
    /* `run` prints its call's notes at the end; elsewhere only the model would read them. */
    if (!text_equal(call->tool, "run"))
        session_notice(call->session, "%s", message);
}

void call_forget_quarantine_notes(struct call *call)
{
    scoped_strings notes = call->notes;

    call->notes = (struct strings){0};
    for (size_t i = 0; i < notes.count; i++)
        if (!text_starts_with(notes.items[i], "quarantined ") &&
            !text_starts_with(notes.items[i], "sandboxes see "))
            strings_add(&call->notes, notes.items[i]);
}

static void on_time_limit(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;

    call_signal(call, process->timed_out ? SIGKILL : SIGTERM);
    if (!process->timed_out)
        timer_start(process->time_limit, GRACE_MS);
    process->timed_out = true;
}

static bool clock_runs(const struct call_process *process)
{
    return process->time_limit && process->holds == 0 && !process->timed_out;
}

static void start_clock(struct call_process *process)
{
    if (clock_runs(process)) {
        process->ticking_since = clock_steady_ms();
        timer_start(process->time_limit, process->left_ms);
    }
}

void call_hold_clock(struct call *call)
{
    struct call_process *process = call->process;

    if (clock_runs(process)) {
        const uint64_t used = clock_steady_ms() - process->ticking_since;

        process->left_ms -= used < process->left_ms ? used : process->left_ms;
        timer_stop(process->time_limit);
    }
    process->holds++;
}

void call_release_clock(struct call *call)
{
    call->process->holds--;
    start_clock(call->process);
}

static void set_time_limit(struct call *call, uint64_t wanted)
{
    struct call_process *process = call->process;
    const uint64_t most = session_policy(call->session)->limits.seconds;

    process->limit_seconds = wanted && (!most || wanted < most) ? wanted : most;
    if (process->limit_seconds == 0)
        return;
    process->left_ms = process->limit_seconds * 1000;
    process->time_limit = timer_new(call->session->loop, on_time_limit, call);
    start_clock(process);
}

static void note_ending(struct call *call, const struct sandbox_ending *ending)
{
    static const struct {
        enum sandbox_limit bit;
        const char *key, *what;
    } limits[] = {
        {SANDBOX_LIMIT_TMP, "tmp_mb", "the size of /tmp"},
        {SANDBOX_LIMIT_PROCESSES, "processes", "processes"},
        {SANDBOX_LIMIT_MEMORY, "memory_mb", "memory"},
    };
    struct call_process *process = call->process;

    for (size_t i = 0; i < ARRAY_COUNT(limits); i++)
        if (ending->limits_hit & limits[i].bit) {
            process->limit = limits[i].key;
            call_note(call, "the command hit the limit on %s (limits.%s)", limits[i].what, limits[i].key);
        }
    if (process->timed_out) {
        process->limit = "seconds";
        call_note(call,
                  "the command was ended at its time limit of %" PRIu64 " s (--timeout, limits.seconds)",
                  process->limit_seconds);
    }
    if (ending->left_behind == 1)
        call_note(call, "a background process was ended with the command");
    else if (ending->left_behind > 1)
        call_note(call, "%u background processes were ended with the command", ending->left_behind);
    if (ending->lost)
        call_note(call, "the sandbox's holder process died, which ended the command");
}

static void tell_exit(void *context)
{
    const struct call_process *process = ((struct call *)context)->process;

    process->launch.on_exit(process->launch.context, process->status);
}

static void offer_quarantine(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;

    if (!process->has_quarantined || process->timed_out || process->is_lost || process->status > 128 ||
        !(process->offer = offer_open(call, tell_exit, call)))
        tell_exit(call);
}

static void on_files_done(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;

    workspace_call_close(TAKE(process->files));
    /* What the command sent just before it ended may still be on its way out. */
    if (process->timed_out || process->is_lost ||
        !network_drain_call(call->session->network, call, offer_quarantine, call))
        offer_quarantine(call);
}

static void on_files_event(void *call, const char *event, const cJSON *fields, const char *message)
{
    call_report(call, event, fields, message);
}

static void on_files_failure(void *call, const struct error *why)
{
    call_note(call, "the command was ended, since a new secret might have been in its sight: %s", why->text);
    call_signal(call, SIGKILL);
}

static void on_masks(void *context, const struct path_masks *masks)
{
    struct call *call = context;
    struct error err;

    if (call->process->running && sandbox_call_mask(call->process->running, masks, &err) < 0)
        on_files_failure(call, &err);
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    struct call *call = context;
    struct call_process *process = call->process;

    note_ending(call, ending);
    process->status = process->timed_out ? EXIT_TIMED_OUT : ending->status;
    timer_close(TAKE(process->time_limit));
    process->is_lost = ending->lost;

    const bool has_broker = ending->has_broker;

    sandbox_call_close(TAKE(process->running));
    if (!workspace_call_end(process->files, has_broker))
        on_files_done(call);
}

static void on_stop(void *context)
{
    const struct call_launch *launch = &((struct call *)context)->process->launch;

    if (launch->sandbox.on_stop)
        launch->sandbox.on_stop(launch->context);
}

/* A granted path that has gone since must not make every later call fail. */
static void add_granted(struct call *call, const struct strings *paths, bool writable, struct strings *into)
{
    struct error err;

    for (size_t i = 0; i < paths->count; i++)
        if (sandbox_check_path(call->environment->sandbox, paths->items[i], writable, &err) == 0)
            strings_add(into, paths->items[i]);
        else
            call_note(call, "a granted path was left out: %s", err.text);
}

static int begin_files(struct call *call, const struct strings *write, struct error *err)
{
    struct workspace_rules rules;
    const struct workspace_call_spec spec = {
        &rules,         call->id, call->process->launch.sandbox.read_only_workspace,
        on_files_event, on_masks, on_files_failure,
        on_files_done,  call};
    int result = environment_rules(call->environment, write, &rules, err);

    if (result == 0)
        result = workspace_call_begin(call->environment->files, &spec, &call->process->files, err);
    strings_free(&rules.roots);
    return result;
}

static int start_process(struct call *call, struct sandbox_call_ends *ret, int *ret_status, struct error *err)
{
    const struct policy *policy = session_policy(call->session);
    const struct call_launch *launch = &call->process->launch;
    struct sandbox_call_spec spec = launch->sandbox;
    scoped_strings read = {0};
    scoped_strings write = {0};
    scoped_strings variables = {0};

    strings_add_all(&read, &policy->files.read);
    strings_add_all(&write, &policy->files.write);
    if (launch->rights) {
        add_granted(call, &launch->rights->read, false, &read);
        add_granted(call, &launch->rights->write, true, &write);
    }
    strings_add_all(&variables, &policy->env.set);
    if (network_prepare_call(call->session->network, &variables, &spec.binds, &spec.bind_count, err) < 0 ||
        begin_files(call, &write, err) < 0)
        return error_result(err);

    const struct sandbox_files files = {read, write};

    spec.files = &files;
    spec.view = workspace_call_view(call->process->files);
    spec.pass_variables = &policy->env.pass;
    spec.set_variables = &variables;
    spec.processes = policy->limits.processes;
    spec.memory_mb = policy->limits.memory_mb;
    spec.on_stop = on_stop;
    spec.on_end = on_end;
    spec.context = call;

    const int result =
        sandbox_call_start(call->environment->sandbox, &spec, &call->process->running, ret, ret_status, err);

    workspace_call_started(call->process->files);
    if (result < 0)
        workspace_call_close(TAKE(call->process->files));
    return result;
}

int call_launch(struct call *call, const struct call_launch *launch, struct call_stdio *ret, int *ret_status,
                struct error *err)
{
    struct sandbox_call_ends ends;

    *ret_status = EXIT_NOTHING_RAN;
    call->process->launch = *launch;
    if (call_begin(call, err) < 0 || environment_make_ready(call->environment, err) < 0 ||
        start_process(call, &ends, ret_status, err) < 0) {
        call->process->status = *ret_status;
        return error_result(err);
    }
    network_add_call(call->session->network, call, ends.proxy_listener, ends.dns_socket);
    set_time_limit(call, launch->timeout_seconds);
    *ret = (struct call_stdio){{ends.stdio[0], ends.stdio[1], ends.stdio[2]}, ends.terminal};
    return 0;
}

void call_signal(struct call *call, int signal)
{
    if (call->process->running)
        sandbox_call_signal(call->process->running, signal);
    else if (call->process->offer &&
             (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL))
        offer_withdraw(call->process->offer);
}

void call_drain_notes(struct call *call, struct strings *lines)
{
    refusals_drain(&call->refusals, lines);
    refusals_drain(&call->environment->refusals, lines);
    strings_add_all(lines, &call->notes);
    strings_free(&call->notes);
}

static void record_end(struct call *call, enum call_end why)
{
    const struct call_process *process = call->process;
    const bool cut_short = process->status == NO_STATUS && why != CALL_ABANDONED;
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "tool", call->tool);
    json_set_integer(fields, "status",
                     cut_short                      ? 128 + SIGKILL
                     : process->status == NO_STATUS ? 0
                                                    : process->status);
    json_set_integer(fields, "duration_ms", (int64_t)(clock_steady_ms() - process->began_ms));
    json_set_text(fields, "limit", process->limit);
    if (cut_short)
        json_set_text(fields, "interrupted", why == CALL_SUSPENDED ? "suspended" : "cancelled");
    session_record(call->session, "call.end", NULL, call, fields, AUDIT_SOON);
}

void call_close(struct call *call, enum call_end why, struct strings *notes)
{
    struct call_process *process = call->process;
    scoped_strings unheard = {0};

    timer_close(TAKE(process->time_limit));
    sandbox_call_close(TAKE(process->running));
    workspace_call_close(TAKE(process->files));
    offer_close(TAKE(process->offer));
    approvals_end_call(call->session->approvals, call, why);
    network_remove_call(call->session->network, call);
    if (process->began)
        record_end(call, why);
    if (notes)
        call_drain_notes(call, notes);
    refusals_drain(&call->refusals, &unheard);
    TAILQ_REMOVE(&call->environment->calls, call, link);

    char *texts[] = {call->id, call->tool, call->command, call->agent, call->step, call->arguments_digest};

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        free(texts[i]);
    cJSON_Delete(call->evidence);
    strings_free(&call->notes);
    free(process);
    free(call);
}
