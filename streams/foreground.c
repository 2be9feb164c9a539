#include "streams/foreground.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/job_control.h"
#include "common/loop.h"
#include "common/status.h"
#include "streams/input.h"
#include "streams/relay.h"

enum {
    LAST_OUTPUT_MS = 1000 /* After a signal to end, how long a reader may take over the rest. */
};

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};

struct foreground {
    struct foreground_call call;
    struct stream_plan plan;
    struct input *input;
    struct relay *output, *errors;
    struct terminal *terminal;
    struct signal_watch *signals[ARRAY_COUNT(forwarded)];
    struct timer *patience;
    bool has_started, has_ended, was_interrupted, asked_to_stop, asked_to_end, is_paused, is_overdue;
    int status, write_failure;
};

static void on_output_end(void *context, int failure)
{
    if (failure)
        ((struct foreground *)context)->write_failure = failure;
}

static struct relay *relay_output(struct foreground *foreground, int from, int to)
{
    scoped_fd end = from;
    const struct relay_spec spec = {.from = end, .to = to, .on_end = on_output_end, .context = foreground};

    return end < 0 ? NULL : relay_open(uv_default_loop(), &spec);
}

void foreground_started(struct foreground *foreground, const int stdio[3], int terminal)
{
    foreground->has_started = true;
    if (stdio[STDIN_FILENO] >= 0)
        foreground->input = input_open(uv_default_loop(), stdio[STDIN_FILENO]);
    foreground->output = relay_output(foreground, stdio[STDOUT_FILENO], STDOUT_FILENO);
    foreground->errors = relay_output(foreground, stdio[STDERR_FILENO], STDERR_FILENO);
    if (terminal >= 0)
        foreground->terminal =
            terminal_open(uv_default_loop(), terminal, &foreground->plan, &foreground->write_failure);
}

void foreground_pause(struct foreground *foreground, bool paused)
{
    foreground->is_paused = paused;
    /* Pipes too: what goes down one may come out on the same screen. */
    relay_pause(foreground->output, paused);
    relay_pause(foreground->errors, paused);
    input_pause(foreground->input, paused);
    terminal_pause(foreground->terminal, paused);
}

void foreground_ended(struct foreground *foreground, int status)
{
    foreground->has_ended = true;
    if (status >= 0)
        foreground->status = status;
    foreground->asked_to_end |= foreground->was_interrupted && status == 128 + SIGINT;
    if (foreground->asked_to_end)
        timer_start(foreground->patience, LAST_OUTPUT_MS);
    terminal_stop_input(foreground->terminal);
    input_close(TAKE(foreground->input));
}

/* Returns when the shell continues the job. Nothing in the call runs meanwhile, as nothing would watch it. */
static void stop_with_command(struct foreground *foreground)
{
    const struct foreground_call *call = &foreground->call;

    call->signal(call->context, SIGSTOP);
    terminal_pause(foreground->terminal, true);
    if (call->on_suspension)
        call->on_suspension(call->context, true);
    stop_as_job(foreground->asked_to_stop ? getpid() : 0);
    if (call->on_suspension)
        call->on_suspension(call->context, false);
    terminal_pause(foreground->terminal, foreground->is_paused);
    foreground->asked_to_stop = false;
}

/* Only the user suspends Postern. A command that stops itself with the keyboard taken would leave no way out.
 */
void foreground_stopped(struct foreground *foreground)
{
    if (foreground->asked_to_stop || terminal_was_just_typed_on(foreground->terminal))
        stop_with_command(foreground);
    else if (!terminal_has_keyboard(foreground->terminal) && !foreground->is_paused)
        return;
    foreground->call.signal(foreground->call.context, SIGCONT);
}

static void on_signal(void *context, int signal)
{
    struct foreground *foreground = context;
    const struct foreground_call *call = &foreground->call;

    foreground->asked_to_end |= signal == SIGTERM || signal == SIGHUP;
    foreground->was_interrupted |= signal == SIGINT;
    if (foreground->has_started && !foreground->has_ended) {
        foreground->asked_to_stop = signal == SIGTSTP;
        call->signal(call->context, signal);
        if (signal == SIGTERM || signal == SIGHUP || signal == SIGINT)
            call->signal(call->context, SIGCONT); /* A stopped command could not act on it. */
    } else if (signal == SIGTSTP) {
        stop_as_job(getpid());
    } else {
        foreground->status = 128 + signal;
        foreground->asked_to_end = true;
        foreground->is_overdue = foreground->has_ended; /* Only a reader that takes nothing keeps us here. */
        if (!foreground->has_ended)
            call->cancel(call->context);
    }
}

static void stop_waiting(void *context)
{
    ((struct foreground *)context)->is_overdue = true;
}

struct foreground *foreground_open(const struct foreground_call *call, struct stream_plan *ret_plan)
{
    struct foreground *foreground = NEW(struct foreground);

    foreground->call = *call;
    foreground->patience = timer_new(uv_default_loop(), stop_waiting, foreground);
    foreground->plan = *ret_plan = terminal_plan();
    for (size_t i = 0; i < ARRAY_COUNT(forwarded); i++) {
        struct sigaction current;

        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(forwarded[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            foreground->signals[i] = signal_watch_new(uv_default_loop(), forwarded[i], on_signal, foreground);
    }
    return foreground;
}

int foreground_wait(struct foreground *foreground, struct strings *notes, bool *ret_in_a_hurry)
{
    LOOP_UNTIL(foreground->is_overdue ||
               (foreground->has_ended && relay_has_ended(foreground->output) &&
                relay_has_ended(foreground->errors) && terminal_is_drained(foreground->terminal)));

    const int status = foreground->write_failure && foreground->status == 0 ? EXIT_NO : foreground->status;

    if (foreground->write_failure)
        strings_add_owned(notes,
                          text_format("write the command's output: %s", strerror(foreground->write_failure)));
    *ret_in_a_hurry = foreground->asked_to_end;
    timer_close(foreground->patience);
    terminal_close(foreground->terminal);
    relay_close(foreground->output);
    relay_close(foreground->errors);
    for (size_t i = 0; i < ARRAY_COUNT(foreground->signals); i++)
        signal_watch_close(foreground->signals[i]);
    free(foreground);
    return status;
}
