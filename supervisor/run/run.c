/* `postern run`: one command in the sandbox, with its streams, signals and status passed through. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "supervisor/cli/commands.h"
#include "supervisor/run/input.h"
#include "supervisor/run/relay.h"
#include "supervisor/run/terminal.h"
#include "supervisor/session/call.h"

static const char help[] =
    "Usage: postern run [OPTIONS] -- COMMAND [ARG...]\n"
    "\n"
    "Runs one command in the sandbox. It can write the workspace and nothing else of yours, and reach\n"
    "only the hosts that policy or you allow. What was refused is listed at the end.\n"
    "\n"
    "Exit status: the command's own; 128+N for signal N; 124 timed out; 125 Postern failed or refused,\n"
    "and nothing ran; 126 not executable; 127 not found.\n"
    "\n"
    "Examples\n"
    "  postern run -- make test\n"
    "  postern run --allow registry.example.com --ask never -- npm install\n"
    "  postern run --staged -- ./configure\n";

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};

struct run {
    struct session *session;
    struct call *call; /* NULL once the command has ended. */
    struct input *input;
    struct relay *output, *errors;
    struct terminal *terminal;
    struct signal_watch *signals[ARRAY_COUNT(forwarded)];
    bool asked_to_stop, prompting, output_lost;
    int status;
    struct strings notes;
};

static void end_if_drained(void *context)
{
    struct run *run = context;

    if (!run->call && relay_has_ended(run->output) && relay_has_ended(run->errors) &&
        terminal_is_drained(run->terminal))
        uv_stop(run->session->loop);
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

static void on_terminal_taken(void *context)
{
    pause_streams(context, true);
}

static void on_terminal_returned(void *context)
{
    pause_streams(context, false);
}

static void on_command_exit(void *context, int status)
{
    struct run *run = context;

    run->status = status;
    call_close(TAKE(run->call), CALL_ABANDONED, &run->notes);
    terminal_stop_input(run->terminal);
    input_close(TAKE(run->input));
    end_if_drained(run);
}

/* Returns when the shell continues the job. Nothing in the sandbox runs meanwhile, as nothing would watch it.
 */
static void stop_with_command(struct run *run)
{
    const struct sigaction plain = {.sa_handler = SIG_DFL};
    struct sigaction watched;

    call_signal(run->call, SIGSTOP);
    terminal_pause(run->terminal, true);
    call_hold_clock(run->call);
    sigaction(SIGTSTP, &plain, &watched);
    kill(run->asked_to_stop ? getpid() : 0, SIGTSTP);
    sigaction(SIGTSTP, &watched, NULL);
    call_release_clock(run->call);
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

    if (run->call) {
        run->asked_to_stop = signal == SIGTSTP;
        call_signal(run->call, signal);
        if (signal == SIGTERM || signal == SIGHUP || signal == SIGINT)
            call_signal(run->call, SIGCONT); /* A stopped command could not act on it. */
    } else if (signal != SIGTSTP) {          /* Only a reader that takes nothing keeps us here. */
        run->status = 128 + signal;
        uv_stop(run->session->loop);
    }
}

static void forward_signals(struct run *run)
{
    for (size_t i = 0; i < ARRAY_COUNT(forwarded); i++) {
        struct sigaction current;

        if (sigaction(forwarded[i], NULL, &current) == 0 &&
            current.sa_handler != SIG_IGN) /* As under nohup. */
            run->signals[i] = signal_watch_new(run->session->loop, forwarded[i], on_signal, run);
    }
}

static struct relay *relay_output(struct run *run, int from, int to)
{
    scoped_fd end = from;
    const struct relay_spec spec = {.from = end, .to = to, .on_end = on_output_end, .context = run};

    return end < 0 ? NULL : relay_open(run->session->loop, &spec);
}

static void start_relays(struct run *run, const struct sandbox_call_spec *spec,
                         const struct call_stdio *inner)
{
    uv_loop_t *loop = run->session->loop;

    if (inner->pipes[STDIN_FILENO] >= 0)
        run->input = input_open(loop, inner->pipes[STDIN_FILENO]);
    run->output = relay_output(run, inner->pipes[STDOUT_FILENO], STDOUT_FILENO);
    run->errors = relay_output(run, inner->pipes[STDERR_FILENO], STDERR_FILENO);
    if (inner->terminal >= 0)
        run->terminal =
            terminal_open(loop, inner->terminal, spec, &(struct terminal_listener){end_if_drained, run});
}

/* With 2>&1, two pipes would lose the order of the lines. */
static bool outputs_are_one(void)
{
    struct stat out, err;

    return !isatty(STDOUT_FILENO) && fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static void run_command(struct run *run, const struct options *options)
{
    const char *const *argv = (const char *const *)options->words.items;
    scoped_text command = shell_quote(argv);
    scoped_text here = options->folder ? NULL : getcwd(NULL, 0);
    struct call_launch launch = {
        .sandbox = {.argv = argv,
                    .workdir = here,
                    .merge_output = outputs_are_one(),
                    .on_stop = on_command_stop},
        .on_exit = on_command_exit,
        .context = run,
    };
    struct call_stdio inner;
    struct error err;

    terminal_plan(&launch.sandbox);
    forward_signals(run);
    run->call = call_open(run->session->main, &(struct call_origin){.tool = "run", .command = command});
    if (call_launch(run->call, &launch, &inner, &run->status, &err) < 0) {
        strings_add(&run->notes, err.text);
    } else {
        start_relays(run, &launch.sandbox, &inner);
        uv_run(run->session->loop, UV_RUN_DEFAULT);
    }
    if (run->call)
        call_close(TAKE(run->call), CALL_ABANDONED, &run->notes);
}

static void let_go(struct run *run)
{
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
    const struct front_end front_end = {.name = "run",
                                        .default_ask = ASK_TERMINAL,
                                        .calls_at_once = true,
                                        .on_terminal_taken = on_terminal_taken,
                                        .on_terminal_returned = on_terminal_returned,
                                        .context = &run};
    struct error err;

    if (options_parse(&(struct flag_syntax){.help = help, .words_end_flags = true}, false, argc, argv,
                      &options, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    if (options.words.count == 0) {
        tell_user("`run` needs a command, as in: postern run -- make test");
        return EXIT_NOTHING_RAN;
    }
    if (session_open(&options, &front_end, NULL, &run.session, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    run_command(&run, &options);
    let_go(&run);
    for (size_t i = 0; i < run.notes.count; i++)
        tell_user("%s", run.notes.items[i]);
    strings_free(&run.notes);
    if (run.output_lost && run.status == 0)
        run.status = EXIT_NO;
    session_close(run.session, run.status);
    return run.status;
}
