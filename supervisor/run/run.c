/* `postern run` and `postern shell`: one command in the sandbox, with its streams, signals and status passed
 * through. */
#include <unistd.h>

#include "common/embed.h"
#include "common/file.h"
#include "common/status.h"
#include "streams/foreground.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/call.h"
#include "supervisor/session/commands.h"
#include "supervisor/session/session.h"

EMBED_TEXT(help, "supervisor/run/help.txt");
EMBED_TEXT(shell_help, "supervisor/run/shell_help.txt");

struct run {
    struct call *call;
    struct foreground *foreground;
    struct strings notes;
};

static bool on_terminal_taken(void *context)
{
    const struct run *run = context;

    if (run->foreground)
        foreground_pause(run->foreground, true);
    return true;
}

static void on_terminal_returned(void *context)
{
    const struct run *run = context;

    if (run->foreground)
        foreground_pause(run->foreground, false);
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    foreground_started(((struct run *)context)->foreground, ends->stdio, ends->terminal);
}

static void on_stop(void *context)
{
    foreground_stopped(((struct run *)context)->foreground);
}

static void on_closed(void *context, int status, const struct strings *notes, const char *failure)
{
    struct run *run = context;

    if (failure)
        strings_add(&run->notes, failure);
    strings_add_all(&run->notes, notes);
    foreground_ended(run->foreground, status);
}

static void pass_signal(void *context, int signal)
{
    call_signal(((struct run *)context)->call, signal);
}

static void cancel(void *context)
{
    call_close(((struct run *)context)->call, CALL_CANCELLED);
}

static void on_suspension(void *context, bool begins)
{
    (begins ? time_limit_pause : time_limit_resume)(&((struct run *)context)->call->time_limit);
}

static void launch(struct run *run, struct environment *environment, const struct options *options)
{
    scoped_text here = options->folder ? NULL : getcwd(NULL, 0);
    struct stream_plan plan;

    run->foreground =
        foreground_open(&(struct foreground_call){pass_signal, cancel, on_suspension, run}, &plan);
    run->call =
        call_run(environment, &(struct call_origin){.tool = "run", .on_closed = on_closed, .context = run},
                 &(struct call_command){&options->words, here, plan, on_start, on_stop});
}

/* postern-cli tells what a wrapped agent changed, and ends with the same status. */
static void become_summary(int status, bool staged)
{
    scoped_text cli = libexec_path("postern-cli");
    scoped_text number = text_format("%d", status);

    execl(cli, cli, "--wrap-summary", recorder_session(), number, staged ? "staged" : "direct", NULL);
}

int command_run(int argc, char **argv)
{
    const bool is_shell = text_equal(argv[0], "shell");
    scoped_options options = {0};
    struct run run = {0};
    const struct session_spec spec = {
        .mode = argv[0],
        .calls_at_once = true,
        .approvals = {ASK_TERMINAL, .terminal = {on_terminal_taken, on_terminal_returned, &run}}};
    struct session *session;
    struct error err;
    bool in_a_hurry;

    if (options_parse(
            &(struct flag_syntax){.help = is_shell ? shell_help : help, .words_end_flags = !is_shell}, false,
            argc, argv, &options, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    if (options.words.count == 0 && !is_shell) {
        tell_user("`run` needs a command, as in: postern run -- make test");
        return EXIT_NOTHING_RAN;
    }
    if (session_open(&options, &spec, &session, &err) < 0) {
        notices_flush(-1);
        return command_fail(EXIT_NOTHING_RAN, &err);
    }
    launch(&run, session->main, &options);

    const int status = foreground_wait(run.foreground, &run.notes, &in_a_hurry);

    run.foreground = NULL;
    for (size_t i = 0; i < run.notes.count; i++)
        notice("%s", run.notes.items[i]);
    strings_free(&run.notes);
    session_close(session, status);
    notices_flush(in_a_hurry ? 0 : -1); /* Nothing is left to look after, and any signal now ends the wait. */
    if (options.preset && !in_a_hurry)
        become_summary(status, options.staged);
    return status;
}
