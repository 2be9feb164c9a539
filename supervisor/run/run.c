/* `postern run`: one command in the sandbox, with its streams, signals and status passed through. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/embed.h"
#include "common/fd.h"
#include "common/loop.h"
#include "common/status.h"
#include "supervisor/base/job_control.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/call.h"
#include "supervisor/run/input.h"
#include "supervisor/run/relay.h"
#include "supervisor/run/terminal.h"
#include "supervisor/session/commands.h"
#include "supervisor/session/session.h"

EMBED_TEXT(help, "supervisor/run/help.txt");

enum {
    LAST_OUTPUT_MS = 1000 /* After a signal to end, how long a reader may take over the rest. */
};

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};

struct run {
    struct call_launch launch;
    struct call *call; /* NULL once the command has ended. */
    struct input *input;
    struct relay *output, *errors;
    struct terminal *terminal;
    struct signal_watch *signals[ARRAY_COUNT(forwarded)];
    struct timer *patience;
    bool has_started, was_interrupted, asked_to_stop, asked_to_end, prompting, output_lost, is_over;
    int status;
    struct strings notes;
};

static void end_if_drained(void *context)
{
    struct run *run = context;

    if (!run->call && relay_has_ended(run->output) && relay_has_ended(run->errors) &&
        terminal_is_drained(run->terminal))
        run->is_over = true;
}

static void on_output_end(void *context, int failure)
{
    struct run *run = context;

    if (failure) {
        strings_add_owned(&run->notes, text_format("write the command's output: %s", strerror(failure)));
        run->output_lost = true;
    }
    end_if_drained(run);
}

static void pause_streams(struct run *run, bool paused)
{
    run->prompting = paused;
    /* Pipes too: what goes down one may come out on the same screen. */
    relay_pause(run->output, paused);
    relay_pause(run->errors, paused);
    input_pause(run->input, paused);
    terminal_pause(run->terminal, paused);
}

static bool on_terminal_taken(void *context)
{
    pause_streams(context, true);
    return true;
}

static void on_terminal_returned(void *context)
{
    pause_streams(context, false);
}

static void stop_waiting(void *context)
{
    ((struct run *)context)->is_over = true;
}

static void on_closed(void *context, int status, const struct strings *notes, const char *failure)
{
    struct run *run = context;

    run->call = NULL;
    if (status >= 0)
        run->status = status;
    if (failure)
        strings_add(&run->notes, failure);
    strings_add_all(&run->notes, notes);
    run->asked_to_end |= run->was_interrupted && status == 128 + SIGINT;
    if (run->asked_to_end)
        timer_start(run->patience, LAST_OUTPUT_MS);
    terminal_stop_input(run->terminal);
    input_close(TAKE(run->input));
    end_if_drained(run);
}

/* Returns when the shell continues the job. Nothing in the sandbox runs meanwhile, as nothing would watch it.
 */
static void stop_with_command(struct run *run)
{
    call_signal(run->call, SIGSTOP);
    terminal_pause(run->terminal, true);
    time_limit_pause(&run->call->time_limit);
    stop_as_job(run->asked_to_stop ? getpid() : 0);
    time_limit_resume(&run->call->time_limit);
    terminal_pause(run->terminal, run->prompting);
    run->asked_to_stop = false;
}

/* Only the user suspends Postern. A command that stops itself with the keyboard taken would leave no way out.
 */
static void on_command_stop(void *context)
{
    struct run *run = context;

    if (run->asked_to_stop || terminal_was_just_typed_on(run->terminal))
        stop_with_command(run);
    else if (!terminal_has_keyboard(run->terminal) && !run->prompting)
        return;
    call_signal(run->call, SIGCONT);
}

static void on_signal(void *context, int signal)
{
    struct run *run = context;

    const bool ends = signal == SIGTERM || signal == SIGHUP || signal == SIGINT;

    run->asked_to_end |= signal == SIGTERM || signal == SIGHUP;
    run->was_interrupted |= signal == SIGINT;
    if (run->call && run->has_started) {
        run->asked_to_stop = signal == SIGTSTP;
        call_signal(run->call, signal);
        if (ends)
            call_signal(run->call, SIGCONT); /* A stopped command could not act on it. */
    } else if (signal == SIGTSTP) {
        stop_as_job(getpid());
    } else {
        run->status = 128 + signal;
        run->asked_to_end = true;
        if (run->call)
            call_close(run->call, CALL_CANCELLED);
        else /* Only a reader that takes nothing keeps us here. */
            run->is_over = true;
    }
}

static void forward_signals(struct run *run)
{
    for (size_t i = 0; i < ARRAY_COUNT(forwarded); i++) {
        struct sigaction current;

        if (sigaction(forwarded[i], NULL, &current) == 0 &&
            current.sa_handler != SIG_IGN) /* As under nohup. */
            run->signals[i] = signal_watch_new(uv_default_loop(), forwarded[i], on_signal, run);
    }
}

static struct relay *relay_output(struct run *run, int from, int to)
{
    scoped_fd end = from;
    const struct relay_spec spec = {.from = end, .to = to, .on_end = on_output_end, .context = run};

    return end < 0 ? NULL : relay_open(uv_default_loop(), &spec);
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    struct run *run = context;

    run->has_started = true;
    if (ends->stdio[STDIN_FILENO] >= 0)
        run->input = input_open(uv_default_loop(), ends->stdio[STDIN_FILENO]);
    run->output = relay_output(run, ends->stdio[STDOUT_FILENO], STDOUT_FILENO);
    run->errors = relay_output(run, ends->stdio[STDERR_FILENO], STDERR_FILENO);
    if (ends->terminal >= 0)
        run->terminal = terminal_open(uv_default_loop(), ends->terminal, &run->launch.sandbox,
                                      &(struct terminal_listener){end_if_drained, run});
}

/* With 2>&1, two pipes would lose the order of the lines. */
static bool outputs_are_one(void)
{
    struct stat out, err;

    return !isatty(STDOUT_FILENO) && fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static void run_command(struct run *run, struct environment *environment, const struct options *options)
{
    const char *const *argv = (const char *const *)options->words.items;
    scoped_text command = shell_quote(argv);
    scoped_text here = options->folder ? NULL : getcwd(NULL, 0);

    run->launch = (struct call_launch){.sandbox = {.argv = argv,
                                                   .workdir = here,
                                                   .merge_output = outputs_are_one(),
                                                   .on_stop = on_command_stop},
                                       .on_start = on_start};
    terminal_plan(&run->launch.sandbox);
    forward_signals(run);
    run->patience = timer_new(uv_default_loop(), stop_waiting, run);
    run->call = call_open(
        environment,
        &(struct call_origin){.tool = "run", .command = command, .on_closed = on_closed, .context = run});
    call_launch(run->call, &run->launch);
    LOOP_UNTIL(run->is_over);
}

static void let_go(struct run *run)
{
    timer_close(run->patience);
    terminal_close(TAKE(run->terminal));
    input_close(TAKE(run->input));
    relay_close(TAKE(run->output));
    relay_close(TAKE(run->errors));
    for (size_t i = 0; i < ARRAY_COUNT(run->signals); i++)
        signal_watch_close(run->signals[i]);
}

int command_run(int argc, char **argv)
{
    scoped_options options = {0};
    struct run run = {0};
    const struct session_spec spec = {
        .mode = "run",
        .calls_at_once = true,
        .approvals = {ASK_TERMINAL, .terminal = {on_terminal_taken, on_terminal_returned, &run}}};
    struct session *session;
    struct error err;

    if (options_parse(&(struct flag_syntax){.help = help, .words_end_flags = true}, false, argc, argv,
                      &options, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    if (options.words.count == 0) {
        tell_user("`run` needs a command, as in: postern run -- make test");
        return EXIT_NOTHING_RAN;
    }
    if (session_open(&options, &spec, &session, &err) < 0) {
        notices_flush(-1);
        return command_fail(EXIT_NOTHING_RAN, &err);
    }
    run_command(&run, session->main, &options);
    let_go(&run);
    for (size_t i = 0; i < run.notes.count; i++)
        notice("%s", run.notes.items[i]);
    strings_free(&run.notes);
    if (run.output_lost && run.status == 0)
        run.status = EXIT_NO;
    session_close(session, run.status);
    notices_flush(
        run.asked_to_end ? 0 : -1); /* Nothing is left to look after, and any signal now ends the wait. */
    return run.status;
}
