#include "supervisor/calls/call.h"

#include <inttypes.h>
#include <signal.h>

#include "common/clock.h"
#include "common/loop.h"
#include "identity/identity.h"
#include "sandbox/plan.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/environment.h"
#include "supervisor/calls/identity.h"
#include "supervisor/calls/offer.h"
#include "supervisor/network/network.h"
#include "supervisor/workspace/parts.h"

enum {
    GRACE_MS = 1000,  /* Between SIGTERM and SIGKILL at the time limit. */
    CLOSE_MS = 45000, /* For a killed command to die, and its broker to report. */
    NOTES_MAX = 20,
    NO_STATUS = -1,
};

struct call_process {
    struct call_origin origin; /* Only its handler is used after call_open. */
    struct call_launch launch; /* It points to the four that follow. */
    struct strings argv, read, write;
    char *workdir;

    /* A call goes through these in turn. `next` takes it on from the loop. */
    bool awaits_sandbox;
    struct workspace_call *files;
    struct sandbox_call *running;
    struct identity_port *identity;
    bool awaits_files;
    struct offer *offer;
    bool is_closing;
    struct timer *next, *deadline;

    bool began, has_started, has_quarantined, is_lost, timed_out;
    uint64_t began_ms, limit_seconds;
    int status;
    enum call_end why;
    char *failure;
    const char *limit;    /* The policy key of the limit that it hit. */
    struct strings notes; /* Sentences for whoever wanted the call. */
};

static void continue_closing(void *context);

struct call *call_open(struct environment *environment, const struct call_origin *origin)
{
    struct call *call = NEW(struct call);

    call->environment = environment;
    call->serial = ++environment->all->serials;
    call->id =
        origin->id ? text_copy(origin->id) : text_format("call-%" PRIu64, ++environment->all->unnamed_calls);
    call->tool = text_copy(origin->tool);
    call->command = text_copy(origin->command);
    call->agent = text_copy(origin->agent);
    call->step = text_copy(origin->step);
    call->arguments_digest = text_copy(origin->arguments_digest);
    call->evidence = json_copy(origin->evidence);
    call->process = NEW(struct call_process);
    *call->process = (struct call_process){
        .origin = *origin, .status = NO_STATUS, .next = timer_new(uv_default_loop(), continue_closing, call)};
    TAILQ_INSERT_TAIL(&environment->calls, call, link);
    return call;
}

int call_begin(struct call *call, struct error *err)
{
    if (call->process->began || call->process->origin.is_unrecorded)
        return 0;

    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "tool", call->tool);
    json_set_text(fields, "command", call->command);
    if (record_event("call.start", NULL, call, fields) < 0)
        return error_say(err, EIO, "nothing ran, because the audit log can't be written");
    call->process->began = true;
    call->process->began_ms = clock_steady_ms();
    return 0;
}

void call_set_status(struct call *call, int status)
{
    if (call->process->argv.count == 0)
        call->process->status = status;
}

void call_note(struct call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text note = text_vformat(format, arguments);
    va_end(arguments);

    if (call->process->notes.count < NOTES_MAX && !strings_contain(&call->process->notes, note))
        strings_add_owned(&call->process->notes, TAKE(note));
    else if (call->process->notes.count == NOTES_MAX)
        strings_add(&call->process->notes, "there is more in the audit log");
}

void call_report(struct call *call, const char *event, const cJSON *fields, const char *message)
{
    call->process->has_quarantined |= text_equal(event, "file.quarantine");
    if (event) {
        cJSON *record = fields ? json_copy(fields) : cJSON_CreateObject();

        json_set_text(record, "message", fields ? NULL : message);
        record_event(event, NULL, call, record);
    }
    if (!message)
        return;
    call_note(call, "%s", message);
    /* `run` and `exec` print their call's notes at the end; elsewhere only the model would read them. */
    if (!text_equal(call->tool, "run") && !text_equal(call->tool, "exec"))
        notice("%s", message);
}

void call_forget_quarantine_notes(struct call *call)
{
    scoped_strings notes = call->process->notes;

    call->process->notes = (struct strings){0};
    for (size_t i = 0; i < notes.count; i++)
        if (!text_starts_with(notes.items[i], "quarantined ") &&
            !text_starts_with(notes.items[i], "sandboxes see "))
            strings_add(&call->process->notes, notes.items[i]);
}

static void kill_call(void *call)
{
    call_signal(call, SIGKILL);
}

static void on_time_limit(void *context)
{
    struct call *call = context;

    call->process->timed_out = true;
    call_signal(call, SIGTERM);
    time_limit_stop(&call->time_limit);
    call->process->deadline = timer_new(uv_default_loop(), kill_call, call);
    timer_start(call->process->deadline, GRACE_MS);
}

static void note_ending(struct call *call, const struct sandbox_ending *ending)
{
    struct call_process *process = call->process;
    const cJSON *note;

    cJSON_ArrayForEach(note, json_get(ending->report, "notes"))
        call_note(call, "%s", note->valuestring);
    if (json_get(ending->report, "programs") && process->began)
        record_event("call.programs", NULL, call, json_copy(json_get(ending->report, "programs")));
    process->limit = ending->limits_hit & SANDBOX_LIMIT_MEMORY      ? "memory_mb"
                     : ending->limits_hit & SANDBOX_LIMIT_PROCESSES ? "processes"
                     : ending->limits_hit & SANDBOX_LIMIT_TMP       ? "tmp_mb"
                                                                    : NULL;
    if (process->timed_out) {
        process->limit = "seconds";
        call_note(call,
                  "the command was ended at its time limit of %" PRIu64 " s (--timeout, limits.seconds)",
                  process->limit_seconds);
    }
    if (ending->lost)
        call_note(call, "the sandbox's own process died, which ended the command");
}

static void close_by_itself(void *call)
{
    call_close(call, CALL_ABANDONED);
}

static void fail(struct call *call, int status, const struct error *why)
{
    call->process->status =
        status >= EXIT_NOTHING_RAN && status <= EXIT_NOT_FOUND ? status : EXIT_NOTHING_RAN;
    call->process->failure = text_copy(why->text);
    close_by_itself(call);
}

static void on_offer_end(void *context)
{
    struct call *call = context;

    offer_close(TAKE(call->process->offer));
    close_by_itself(call);
}

static void offer_quarantine(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;

    /* The prompt would be on another terminal than that of `exec`. */
    if (!process->has_quarantined || text_equal(call->tool, "exec") || process->is_closing ||
        process->timed_out || process->is_lost || process->status > 128 ||
        !(process->offer = offer_open(call, on_offer_end)))
        close_by_itself(call);
}

static void on_files_done(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;

    process->awaits_files = false;
    workspace_call_close(TAKE(process->files));
    /* What the command sent last may still be on its way out, but nobody waits for an interrupted one. */
    if (process->is_closing || process->timed_out || process->is_lost || process->status == 128 + SIGINT ||
        process->status == 128 + SIGTERM ||
        !network_drain_call(call->environment->all->network, call, offer_quarantine, call))
        offer_quarantine(call);
}

static void on_files_event(void *call, const char *event, const cJSON *fields, const char *message)
{
    call_report(call, event, fields, message);
}

static void on_files_failure(void *call, const struct error *why)
{
    call_note(call, "the command was ended, since its writes or a new secret could no longer be watched: %s",
              why->text);
    call_signal(call, SIGKILL);
}

static void on_masks(void *context, const struct path_masks *masks)
{
    const struct call *call = context;

    if (call->process->running)
        sandbox_call_mask(call->process->running, masks, on_files_failure);
}

static void end_files(struct call *call, bool has_broker)
{
    call->process->awaits_files = workspace_call_end(call->process->files, has_broker);
    if (!call->process->awaits_files)
        on_files_done(call);
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    struct call *call = context;
    struct call_process *process = call->process;

    note_ending(call, ending);
    if (ending->failure && !process->is_closing)
        fail(call, ending->status, ending->failure);
    if (!process->is_closing)
        process->status = process->timed_out ? EXIT_TIMED_OUT : ending->status;
    process->is_lost = ending->lost;
    time_limit_stop(&call->time_limit);
    sandbox_call_close(TAKE(process->running));
    identity_port_close(TAKE(process->identity));
    end_files(call, ending->has_broker);
}

static void on_stop(void *context)
{
    const struct call_process *process = ((struct call *)context)->process;

    if (process->launch.sandbox.on_stop)
        process->launch.sandbox.on_stop(process->origin.context);
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    struct call *call = context;
    struct call_process *process = call->process;
    const uint64_t wanted = process->launch.timeout_seconds,
                   most = call->environment->all->policy->limits.seconds;

    process->has_started = true;
    process->limit_seconds = wanted && (!most || wanted < most) ? wanted : most;
    if (process->limit_seconds)
        time_limit_start(&call->time_limit, process->limit_seconds * 1000, on_time_limit, call);
    process->identity = identity_port_open(call, ends->identity_listener, ends->proxy_listener);
    network_add_call(call->environment->all->network, call, ends->proxy_listener, ends->dns_socket);
    workspace_call_started(process->files);
    process->launch.on_start(process->origin.context, ends);
}

static void on_view(void *context, const struct workspace_view *view, const struct error *why)
{
    struct call *call = context;
    struct call_process *process = call->process;
    const struct policy *policy = call->environment->all->policy;
    struct sandbox_call_spec spec = process->launch.sandbox;
    scoped_strings variables = {0};
    struct error err = view ? (struct error){EIO, "the sandbox's own process died"} : *why;

    strings_add(&variables, "GIT_SSH=" IDENTITY_STUB_INSIDE);
    strings_add_all(&variables, &policy->env.set);
    if (spec.set_variables)
        strings_add_all(&variables, spec.set_variables);
    network_prepare_call(call->environment->all->network, &variables, &spec.binds, &spec.bind_count);
    spec.files = &(struct sandbox_files){process->read, process->write};
    spec.view = view;
    spec.files_are_locked = policy_locks(policy, "files.read");
    spec.pass_variables = &policy->env.pass;
    spec.set_variables = &variables;
    spec.processes = policy->limits.processes;
    spec.memory_mb = policy->limits.memory_mb;
    spec.on_start = on_start;
    spec.on_stop = on_stop;
    spec.on_end = on_end;
    spec.context = call;
    if (view && call->environment->is_ready && !process->is_closing &&
        sandbox_call_start(call->environment->sandbox, &spec, &process->running, &err) == 0)
        return;
    if (!process->is_closing)
        fail(call, EXIT_NOTHING_RAN, &err);
    end_files(call, false);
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

void call_hear_of_sandbox(struct call *call, const struct error *failure)
{
    struct call_process *process = call->process;
    struct workspace_rules rules = {0};
    const struct workspace_call_spec spec = {.rules = &rules,
                                             .id = call->id,
                                             .read_only = process->launch.sandbox.read_only_workspace,
                                             .on_event = on_files_event,
                                             .on_view = on_view,
                                             .on_masks = on_masks,
                                             .on_failure = on_files_failure,
                                             .on_done = on_files_done,
                                             .context = call};
    struct error err;

    if (!process->awaits_sandbox)
        return;
    process->awaits_sandbox = false;
    if (!failure)
        sandbox_expect_call(call->environment->sandbox);
    if (failure || environment_rules(call->environment, &process->write, &rules, &err) < 0)
        fail(call, EXIT_NOTHING_RAN, failure ? failure : &err);
    else
        process->files = workspace_call_begin(call->environment->files, &spec);
    strings_free(&rules.roots);
}

void call_launch(struct call *call, const struct call_launch *launch)
{
    const struct policy *policy = call->environment->all->policy;
    struct call_process *process = call->process;
    struct error err;

    if (call_begin(call, &err) < 0 || environment_start(call->environment, &err) < 0) {
        fail(call, EXIT_NOTHING_RAN, &err);
        return;
    }
    for (const char *const *word = launch->sandbox.argv; *word; word++)
        strings_add(&process->argv, *word);
    process->launch = *launch;
    process->launch.sandbox.argv = (const char *const *)process->argv.items;
    process->launch.sandbox.workdir = process->workdir = text_copy(launch->sandbox.workdir);
    strings_add_all(&process->read, &policy->files.read);
    strings_add_all(&process->write, &policy->files.write);
    if (launch->rights) {
        add_granted(call, &launch->rights->read, false, &process->read);
        add_granted(call, &launch->rights->write, true, &process->write);
    }
    process->awaits_sandbox = true;
    if (call->environment->is_ready)
        call_hear_of_sandbox(call, NULL);
}

struct call *call_run(struct environment *environment, struct call_origin *origin,
                      const struct call_command *command)
{
    const bool is_shell = command->words->count == 0;
    const char *const *argv =
        is_shell ? (const char *const[]){"postern-shell", NULL} : (const char *const *)command->words->items;
    const struct stream_plan *streams = &command->streams;
    scoped_text shown = shell_quote(argv);

    origin->command = shown;

    struct call *call = call_open(environment, origin);

    call_launch(call, &(struct call_launch){{.argv = argv,
                                             .helper = is_shell,
                                             .workdir = command->workdir,
                                             .on_terminal = {streams->on_terminal[0], streams->on_terminal[1],
                                                             streams->on_terminal[2]},
                                             .window = streams->window,
                                             .merge_output = streams->merge_output,
                                             .on_stop = command->on_stop},
                                            .on_start = command->on_start});
    return call;
}

void call_signal(struct call *call, int signal)
{
    struct call_process *process = call->process;
    const bool ends = signal == SIGINT || signal == SIGTERM || signal == SIGHUP;

    if (process->running) {
        sandbox_call_signal(process->running, signal);
    } else if (process->offer && (ends || signal == SIGKILL)) {
        offer_withdraw(process->offer);
    } else if (ends && !process->is_closing) { /* Only its broker is left, which finishes by itself. */
        call_close(call, CALL_CANCELLED);
        timer_start(process->deadline, GRACE_MS);
    }
}

void call_drain_notes(struct call *call, struct strings *lines)
{
    refusals_drain(&call->refusals, lines);
    refusals_drain(&call->environment->refusals, lines);
    strings_add_all(lines, &call->process->notes);
    strings_free(&call->process->notes);
}

static void record_end(struct call *call)
{
    const enum call_end why = call->process->why;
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
    record_event("call.end", NULL, call, fields);
}

static void finish_closing(void *context)
{
    struct call *call = context;
    struct call_process *process = call->process;
    struct strings *lists[] = {&process->argv, &process->read, &process->write};
    char *texts[] = {call->id,         call->tool,      call->command,
                     call->agent,      call->step,      call->arguments_digest,
                     process->workdir, process->failure};
    scoped_strings notes = {0};

    sandbox_call_close(TAKE(process->running));
    identity_port_close(TAKE(process->identity));
    workspace_call_close(TAKE(process->files));
    offer_close(TAKE(process->offer));
    approvals_end_call(call->environment->all->approvals, call, process->why);
    network_remove_call(call->environment->all->network, call);
    if (process->began)
        record_end(call);
    if (process->has_started)
        call_drain_notes(call, &notes);
    process->origin.on_closed(process->origin.context, process->status, &notes, process->failure);
    refusals_drain(&call->refusals, &notes);
    time_limit_stop(&call->time_limit);
    timer_close(process->next);
    timer_close(process->deadline);
    environment_remove_call(call);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        strings_free(lists[i]);
    strings_free(&process->notes);
    cJSON_Delete(call->evidence);
    free(process);
    free(call);
}

/* Whichever part is still at work comes back here through close_by_itself when it is done. */
static void continue_closing(void *context)
{
    struct call *call = context;
    const struct call_process *process = call->process;

    if (!process->running && !process->awaits_files && !process->offer)
        finish_closing(call);
}

void call_close(struct call *call, enum call_end why)
{
    struct call_process *process = call->process;

    if (!process->is_closing) {
        process->is_closing = true;
        process->awaits_sandbox = false;
        process->why = why;
        time_limit_stop(&call->time_limit);
        timer_close(process->deadline);
        process->deadline = timer_new(uv_default_loop(), finish_closing, call);
        timer_start(process->deadline, CLOSE_MS);
        kill_call(call);
    }
    timer_start(process->next, 0);
}
