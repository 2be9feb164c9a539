/* The life of `postern acp -- AGENT`: starting the agent, Postern's asks, and the ways it ends. */
#include <errno.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/status.h"
#include "frontend/acp/acp.h"
#include "frontend/acp/editor/log.h"
#include "frontend/acp/relay/files.h"
#include "frontend/acp/relay/relay.h"
#include "frontend/acp/relay/terminals.h"
#include "frontend/frontend.h"
#include "frontend/supervisor/call.h"
#include "frontend/supervisor/link.h"

enum {
    EXIT_WAIT_MS = 2000,     /* For an agent to store its history and exit, once its input has ended. */
    FIRST_REQUEST_MS = 2000, /* Editors hide stderr, so a failure to start waits for a request to answer. */
};

struct run {
    struct relay relay;
    int pipes[3];
    struct child_log *log;
    struct timer *patience;
    int status; /* The agent's, or -1 while it runs. */
    bool is_told_to_end, is_out_of_patience;
};

/* ---- Asks */

static void give_up(UNUSED void *context, const char *ask, const char *reason)
{
    supervisor_give_up(ask, reason);
}

static void on_answer(UNUSED void *context, const char *ask, const char *decision, const char *scope)
{
    struct error err;

    if (supervisor_answer(ask, decision, scope, &err) < 0) {
        notice("%s", err.text);
        supervisor_give_up(ask, err.text);
    }
}

static void on_ask(void *context, const cJSON *ask)
{
    struct relay *relay = context;

    /* To wait would hold up the very request that opens the first session. */
    if (relay_session(relay))
        asks_show(&relay->asks, relay_session(relay), ask);
    else
        supervisor_give_up(json_text(ask, "ask"), "the editor had no session yet in which to ask");
}

static void on_record(void *context, const cJSON *news)
{
    const cJSON *record = json_get(news, "record");

    if (text_equal(json_text(record, "event"), "ask.close"))
        asks_close(&((struct relay *)context)->asks, record);
}

static void on_notice(void *relay, const cJSON *news)
{
    relay_tell_user(relay, json_text_or(news, "text", ""));
}

/* ---- Starting and ending */

static void on_signal(void *context, UNUSED const cJSON *news)
{
    ((struct run *)context)->is_told_to_end = true;
}

static void on_editor_gone(void *context)
{
    ((struct run *)context)->is_told_to_end = true;
}

static void on_agent_exit(void *context, int status)
{
    ((struct run *)context)->status = status;
}

static void lose_patience(void *context)
{
    ((struct run *)context)->is_out_of_patience = true;
}

static void be_patient_for(struct run *run, uint64_t ms)
{
    run->is_out_of_patience = false;
    timer_start(run->patience, ms);
}

static int start_agent(struct run *run, struct error *err)
{
    const char *here = json_text(session_facts(), "here");
    struct relay *relay = &run->relay;
    cJSON *fields = cJSON_CreateObject();

    relay->call = call_open("main", &(struct call_origin){.tool = RELAYED_TOOL,
                                                          .command = json_text(session_facts(), "relayed")});
    relay->call->on_exit = on_agent_exit;
    relay->call->context = run;
    if (here && path_is_within(here, json_text(session_facts(), "workspace")))
        json_set_text(fields, "workdir", here);
    if (call_launch(relay->call, fields, run->pipes, err) < 0)
        return error_result(err);
    run->log = child_log_open(fd_take(&run->pipes[STDERR_FILENO]), NULL, NULL);
    relay->agent =
        rpc_open(uv_default_loop(),
                 &(struct rpc_spec){run->pipes[STDOUT_FILENO], run->pipes[STDIN_FILENO], methods_for_agent,
                                    NULL, relay, .repairs_text = true, .is_impatient = true});
    rpc_pace_by(relay->agent, relay->editor.rpc);
    return 0;
}

static char *explain_end(struct run *run)
{
    scoped_text words = child_log_last_words(run->log);
    scoped_text what = run->status < 0
                           ? text_copy(run->is_told_to_end ? "was ended" : "has closed its output")
                           : text_format("has ended with status %d", run->status);

    return text_format("the agent %s%s%s", what, *words ? ":\n" : "", words);
}

/* Returns the exit status. */
static int serve_until_the_end(struct run *run)
{
    struct relay *relay = &run->relay;

    LOOP_UNTIL(run->is_told_to_end || run->status >= 0 || rpc_has_ended(relay->agent));

    const bool was_told = run->is_told_to_end;

    /* The end of its input tells the agent to end. What it says meanwhile still reaches the editor. */
    rpc_end_output(relay->agent);
    fd_drop(&run->pipes[STDIN_FILENO]);
    be_patient_for(run, EXIT_WAIT_MS);
    LOOP_UNTIL(run->is_out_of_patience || (run->status >= 0 && rpc_has_ended(relay->agent)));
    relay->failure = explain_end(run);
    return was_told ? 0 : run->status < 0 ? EXIT_NO : run->status;
}

static void end_agent(struct run *run)
{
    struct relay *relay = &run->relay;
    scoped_strings notes = {0};

    files_close(TAKE(relay->files));
    terminals_close(TAKE(relay->terminals));
    call_close(TAKE(relay->call), CALL_CANCELLED, &notes);
    for (size_t i = 0; i < notes.count; i++) { /* What was refused may explain its end. */
        scoped_text earlier = relay->failure;
        scoped_text note = text_escape(notes.items[i]);

        relay->failure = text_format("%s\npostern: %s", earlier, note);
        tell_user("%s", notes.items[i]);
    }
    relay_end_passages(relay);
    rpc_close(TAKE(relay->agent));
    child_log_close(run->log);
    fd_drop(&run->pipes[STDOUT_FILENO]);
}

int acp_run_relay(void)
{
    struct run run = {.pipes = {-1, -1, -1}, .status = -1};
    struct relay *relay = &run.relay; /* It comes first, so that one address stands for both. */
    struct error err;
    int status;

    TAILQ_INIT(&relay->passages);
    run.patience = timer_new(uv_default_loop(), lose_patience, &run);
    relay->editor.rpc =
        rpc_open(uv_default_loop(), &(struct rpc_spec){STDIN_FILENO, STDOUT_FILENO, methods_for_editor,
                                                       on_editor_gone, relay, .repairs_text = true});
    relay->asks = (struct asks){&relay->editor, on_answer, give_up};
    relay->files = files_open();
    relay->terminals = terminals_open(&relay->editor);
    supervisor_listen("ask", on_ask, relay);
    supervisor_listen("record", on_record, relay);
    supervisor_listen("notice", on_notice, relay);
    supervisor_listen("signal", on_signal, &run);
    supervisor_listen("lost", on_signal, &run);
    if (json_flag(session_facts(), "may_be_person"))
        supervisor_tell(json_typed("person"));
    if (start_agent(&run, &err) == 0) {
        status = serve_until_the_end(&run);
    } else {
        status = relay->call->status > 0 ? relay->call->status : EXIT_NOTHING_RAN;
        relay->failure =
            text_format("the agent did not start: %s%s", err.text,
                        status == EXIT_NOT_FOUND ? "; install it, or give its folder with --read" : "");
        tell_user("%s", relay->failure);
    }
    end_agent(&run);
    be_patient_for(&run, FIRST_REQUEST_MS);
    LOOP_UNTIL(relay->has_heard_editor || run.is_told_to_end || run.is_out_of_patience);
    asks_free(&relay->asks);
    supervisor_end(status);
    rpc_close(relay->editor.rpc);
    timer_close(run.patience);
    filter_free(&relay->filter);
    free(relay->latest_session);
    free(relay->failure);
    return status;
}
