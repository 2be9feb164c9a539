/* The life of the front end's process, and of the session that it drives. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "common/job_control.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/frontend.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/calls/call.h"
#include "supervisor/frontend/rights.h"
#include "supervisor/frontend/state.h"

enum {
    LAST_WORDS_MS = 40 * 1000, /* After a signal to end. It gives the agent half a minute. */
    LAST_OUTPUT_MS = 3000,     /* The same, once only its reader keeps it. */
    RELEASE_MS = 1000,
};

static const int watched_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};

struct process {
    struct frontend frontend; /* First, so that one address stands for both. */
    int pidfd;
    struct watch *exit_watch;
    struct timer *deadline, *stopper;
    struct signal_watch *signals[ARRAY_COUNT(watched_signals)];
    bool wants_session, was_told_to_end, is_stopping, has_exited;
    int status; /* What it said at its end, or -1. */
    char *next; /* The session that the user goes on with, or NULL. */
    siginfo_t exit;
};

static void kill_process(void *context)
{
    syscall(SYS_pidfd_send_signal, ((struct process *)context)->pidfd, SIGKILL, NULL, 0);
}

static void on_exit_of(void *context, UNUSED int events)
{
    struct process *process = context;

    waitid(P_PIDFD, (id_t)process->pidfd, &process->exit, WEXITED | WNOHANG);
    watch_close(TAKE(process->exit_watch));
    process->has_exited = true;
}

/* Nothing may run, or be asked, for a front end that has ended. */
static void end_work(struct frontend *frontend)
{
    recorder_listen(NULL);
    model_process_close(TAKE(frontend->agent));
    if (frontend->session)
        environments_close_all(&frontend->session->environments);
}

static void on_channel_end(void *context, const struct error *why)
{
    struct process *process = context;

    channel_close(TAKE(process->frontend.channel));
    end_work(&process->frontend);
    if (why->code != ECONNRESET) {
        process->status = -1;
        notice("the front end broke the protocol: %s", why->text);
    }
    timer_start(process->deadline, why->code == ECONNRESET ? LAST_OUTPUT_MS : 0);
}

static int on_open(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    ((struct process *)context)->wants_session = true;
    frontend_owe_reply(context);
    return 0;
}

static int on_settle(void *frontend, UNUSED struct message *message, UNUSED struct error *err)
{
    frontend_owe_reply(frontend);
    frontend_reply(frontend, NULL, NULL);
    return 0;
}

static int on_cli_open(void *context, UNUSED struct message *message, struct error *err)
{
    struct frontend *frontend = context;
    const char *const argv[] = {"postern-cli", "--frontend", recorder_session(), frontend->session->workspace,
                                NULL};
    const int socket =
        helper_start(&(struct helper_spec){argv, (const char *const[]){"HOME=", "XDG_", NULL}}, NULL, err);

    frontend_owe_reply(frontend);
    if (socket < 0)
        frontend_reply(frontend, NULL, err);
    else
        frontend_reply_fds(frontend, NULL, &socket, 1);
    return 0;
}

static int on_end(void *context, struct message *message, UNUSED struct error *err)
{
    struct process *process = context;

    process->status = (int)(json_integer(message->body, "status", 0) & 0xff);
    process->next = text_copy(json_text(message->body, "next"));
    process->frontend.state = STATE_ENDED;
    channel_set_state(process->frontend.channel, STATE_ENDED);
    end_work(&process->frontend);
    if (process->was_told_to_end)
        timer_start(process->deadline, LAST_OUTPUT_MS);
    return 0;
}

/* ---- The terminal and signals */

static bool release_terminal(void *frontend)
{
    frontend_send(frontend, json_typed("terminal.release"));
    return false;
}

static void return_terminal(void *frontend)
{
    frontend_send(frontend, json_typed("terminal.return"));
}

static void signal_calls(const struct environments *environments, int signal)
{
    struct environment *environment;
    struct call *call;

    TAILQ_FOREACH(environment, &environments->all, link)
        TAILQ_FOREACH(call, &environment->calls, link) {
            call_signal(call, signal);
            (signal == SIGSTOP ? time_limit_pause : time_limit_resume)(&call->time_limit);
        }
}

/* Calls stop with the supervisor, as nothing may run while nobody watches the workspace. */
static void stop_with_calls(void *context)
{
    struct process *process = context;

    signal_calls(&process->frontend.session->environments, SIGSTOP);
    stop_as_job(getpid());
    signal_calls(&process->frontend.session->environments, SIGCONT);
    process->is_stopping = false;
    return_terminal(process);
}

static int on_terminal_released(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    struct process *process = context;

    approvals_terminal_released(process->frontend.session->environments.approvals);
    if (process->is_stopping)
        timer_start(process->stopper, 0);
    return 0;
}

static int on_stop(UNUSED void *context, UNUSED struct message *message, struct error *err)
{
    if (!isatty(STDIN_FILENO))
        return error_say(err, EPROTO, "there is no terminal on which Ctrl-Z could be typed");
    kill(0, SIGTSTP);
    return 0;
}

static void on_signal(void *context, int signal)
{
    struct process *process = context;
    const bool has_ended = process->frontend.state == STATE_ENDED;

    if (signal == SIGTSTP && !process->is_stopping) {
        process->is_stopping = true;
        release_terminal(process);
        timer_start(process->stopper, RELEASE_MS);
    }
    if (signal == SIGTSTP)
        return;

    cJSON *message = json_typed("signal");

    json_set_integer(message, "number", signal);
    frontend_send(&process->frontend, message);
    /* In a conversation, SIGINT only cancels the turn. */
    if ((signal != SIGINT || has_ended) && !process->was_told_to_end) {
        process->was_told_to_end = true;
        timer_start(process->deadline, has_ended ? 0 : LAST_WORDS_MS);
    }
}

static void watch_signals(struct process *process)
{
    struct sigaction hangup;

    sigaction(SIGHUP, NULL, &hangup);
    for (size_t i = 0; i < ARRAY_COUNT(watched_signals); i++)
        if (watched_signals[i] != SIGHUP || hangup.sa_handler != SIG_IGN) /* nohup keeps its meaning. */
            process->signals[i] = signal_watch_new(uv_default_loop(), watched_signals[i], on_signal, process);
}

/* ---- Opening the session */

static void on_record(void *frontend, const cJSON *record)
{
    const char *event = json_text(record, "event");

    if (text_starts_with(event, "ask.") || (text_starts_with(event, "call.") && json_text(record, "agent"))) {
        cJSON *message = json_typed("record");

        json_set(message, "record", json_copy(record));
        frontend_send(frontend, message);
    }
}

static void on_notice(void *frontend, const char *text)
{
    cJSON *message = json_typed("notice");

    json_set_text(message, "text", text);
    frontend_send(frontend, message);
}

static void on_suspend_wanted(void *frontend)
{
    frontend_send(frontend, json_typed("suspend"));
}

static cJSON *describe_session(const struct frontend *frontend)
{
    const struct environments *environments = &frontend->session->environments;
    const struct policy *policy = environments->policy;
    cJSON *fields = cJSON_CreateObject(), *servers = cJSON_AddObjectToObject(fields, "mcp_servers");

    json_set_text(fields, "session", recorder_session());
    json_set_text(fields, "workspace", frontend->session->workspace);
    json_set_flag(fields, "has_prompt", approvals_mode(environments->approvals) == ASK_TERMINAL);
    json_set_flag(fields, "may_be_person", frontend->state & STATE_MAY_BE_PERSON);
    json_set_integer(fields, "seconds",
                     (int64_t)(policy->limits.seconds ? policy->limits.seconds : FOREGROUND_SECONDS));
    json_set(fields, "command_rules", command_rules_to_json(policy));
    json_set_integer(fields, "ask_seconds", (int64_t)policy->approvals.timeout_seconds);
    json_set_text(fields, "provider", frontend->model.provider);
    for (size_t i = 0; i < policy->agent.mcp_server_count; i++) {
        const struct policy_mcp_server *server = &policy->agent.mcp_servers[i];
        scoped_text command = server->url ? NULL : shell_quote((const char *const *)server->command.items);

        json_set_text(servers, server->name, command ? command : server->url);
    }
    rights_describe(frontend->rights, fields);
    return fields;
}

/* postern-cli has made the rest of it (state/launch.h). */
static void store_launch(const struct frontend *frontend)
{
    const struct policy *policy = frontend->session->environments.policy;
    scoped_text folder = place_session(recorder_session());
    scoped_text path = text_format("%s/launch.json", folder);
    cJSON *launch = json_copy(json_get(frontend->start, "launch"));

    /* A resume gives these as flags, which a lock would refuse. */
    json_set_text(launch, "provider",
                  policy_locks(policy, "agent.provider") ? NULL : frontend->model.provider);
    json_set_text(launch, "model", policy_locks(policy, "agent.model") ? NULL : frontend->model.model);
    json_set_text(launch, "base_url",
                  policy_locks(policy, "agent.base_url") ? NULL : frontend->model.base_url);
    disk_store(path, launch, "this session can't be resumed");
}

static int open_session(struct frontend *frontend, struct error *err)
{
    const struct frontend_mode *mode = frontend->mode;
    const struct options *options = frontend->options;
    const struct session_spec session = {
        .mode = json_text_or(frontend->start, "recorded_mode", mode->name),
        .resume_id = json_text(frontend->start, "resume"),
        .has_model = mode->powers & STATE_DRIVES_AGENT,
        .approvals = {mode->default_ask, frontend->is_stored,
                      .terminal = {release_terminal, return_terminal, frontend},
                      .on_suspend_wanted = on_suspend_wanted, .context = frontend}};

    if (session_open(options, &session, &frontend->session, err) < 0 ||
        (mode->powers & STATE_DRIVES_AGENT &&
         model_settings_read(frontend->session->environments.policy->model_setups.agent, &frontend->model,
                             err) < 0) ||
        rights_open(frontend->is_stored, &frontend->rights, err) < 0)
        return error_result(err);
    if (frontend->is_stored)
        store_launch(frontend);
    frontend->state = STATE_READY | mode->powers;
    if (options->ask != ASK_UNSET)
        frontend->state &= ~(unsigned)STATE_MAY_BE_PERSON;

    cJSON *reply = describe_session(frontend);

    if (json_flag(frontend->start, "names_model"))
        json_set_text(reply, "model", frontend->model.model);
    if (frontend->channel)
        recorder_listen(&(struct recorder_listener){on_record, on_notice, frontend});
    frontend_reply(frontend, reply, NULL);
    return 0;
}

static int start_process(struct process *process, struct error *err)
{
    static const struct channel_route routes[] = {
        {"open", on_open},
        {"call.open", on_call_open},
        {"call.ask", on_call_ask},
        {"call.permit", on_call_permit},
        {"call.begin", on_call_begin},
        {"call.launch", on_call_launch},
        {"call.kill", on_call_kill},
        {"call.notes", on_call_notes},
        {"call.close", on_call_close},
        {"settle", on_settle},
        {"cli.open", on_cli_open},
        {"agent.start", on_agent_start},
        {"turn.record", on_turn_record},
        {"agent.plan", on_agent_plan},
        {"agent.forget", on_agent_forget},
        {"environment.open", on_environment_open},
        {"environment.add", on_environment_open},
        {"environment.keep", on_environment_keep},
        {"environment.close", on_environment_close},
        {"person", on_person},
        {"ask.answer", on_ask_answer},
        {"ask.give_up", on_ask_give_up},
        {"terminal.released", on_terminal_released},
        {"stop", on_stop},
        {"end", on_end},
        {0},
    };
    /* No key is among these variables. */
    const struct helper_spec helper = {(const char *const[]){FRONTEND_PROGRAM, NULL},
                                       (const char *const[]){"TERM", "NO_COLOR=", NULL},
                                       .in_foreground = true};
    pid_t pid;
    scoped_fd socket = helper_start(&helper, &pid, err);

    if (socket < 0)
        return socket;
    if ((process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0)) < 0)
        return error_set(err, errno, "watch the front end");

    cJSON *start = json_typed("start");

    process->exit_watch = watch_new(uv_default_loop(), process->pidfd, UV_READABLE, on_exit_of, process);
    process->deadline = timer_new(uv_default_loop(), kill_process, process);
    process->stopper = timer_new(uv_default_loop(), stop_with_calls, process);
    process->frontend.channel =
        boundary_open(&frontend_boundary, fd_take(&socket), routes, on_channel_end, process);
    json_set_all(start, process->frontend.start);
    frontend_send(&process->frontend, start);
    return 0;
}

static int exit_status(const struct process *process)
{
    if (process->exit.si_code == CLD_EXITED)
        return process->exit.si_status;
    if (process->status >= 0 && process->was_told_to_end)
        return process->status;
    notice("the front end was ended by signal %d", process->exit.si_status);
    return EXIT_NO;
}

/* Returns if there is nothing to resume, or if that fails. */
static void become_resume(const cJSON *start, const char *session)
{
    scoped_strings words = {0};

    json_get_strings(start, "resume_command", &words);
    if (!session || words.count == 0)
        return;
    strings_add_owned(&words, text_format("--instead=%s", session));
    execv(program_path(), words.items);
}

int frontend_run(struct options *options, const struct frontend_mode *frontend_mode, const cJSON *start)
{
    struct process process = {.frontend = {options, frontend_mode, start, json_get(start, "launch") != NULL},
                              .status = -1};
    struct frontend *frontend = &process.frontend;
    struct termios mode;
    const bool has_terminal = tcgetattr(STDIN_FILENO, &mode) == 0;
    struct error err;
    int result = 0;

    if (start_process(&process, &err) < 0)
        return command_fail(EXIT_NO, &err);
    LOOP_UNTIL(process.wants_session || process.has_exited);
    if (process.wants_session && (result = open_session(frontend, &err)) < 0) {
        notice("%s", err.text);
        kill_process(&process);
    } else if (process.wants_session) {
        watch_signals(&process);
    }
    LOOP_UNTIL(process.has_exited);
    channel_close(TAKE(frontend->channel));
    end_work(frontend);
    timer_close(process.stopper);
    if (has_terminal && process.exit.si_code != CLD_EXITED && tcgetpgrp(STDIN_FILENO) == getpgrp())
        tcsetattr(STDIN_FILENO, TCSANOW, &mode);

    const int status = result == -EINVAL ? EXIT_USAGE : result < 0 ? EXIT_NO : exit_status(&process);
    scoped_text next = process.next;

    for (size_t i = 0; i < ARRAY_COUNT(process.signals); i++)
        signal_watch_close(process.signals[i]);
    if (frontend->session)
        session_close(frontend->session, status);
    notices_flush(process.was_told_to_end ? 0 : -1);
    if (!process.was_told_to_end)
        become_resume(start, next);
    timer_close(process.deadline);
    fd_drop(&process.pidfd);
    rights_free(frontend->rights);
    model_settings_free(&frontend->model);
    map_free(&frontend->calls, NULL);
    return status;
}
