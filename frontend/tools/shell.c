#include <string.h>
#include <unistd.h>

#include "common/loop.h"
#include "frontend/tools/run.h"

enum {
    SCRIPT_MAX = 128 * 1024 - 1, /* The kernel's limit for one argument. */
    END_AGAIN_MS = 250,
    OUTPUT_LOOK_MS = 100,
    OUTPUT_SHOWN_BYTES = 2048,
};

static void on_command_verdict(void *context, const cJSON *verdict)
{
    struct tool_run *run = context;

    if (json_flag(verdict, "allowed"))
        run->then(run);
    else
        run_refuse(run, "command", verdict);
}

void run_check_command(struct tool_run *run, const char *script, void (*then)(struct tool_run *run))
{
    if (strlen(script) > (text_equal(run->call->tool, "shell") ? SCRIPT_MAX : COMMAND_BYTES_MAX)) {
        run_fail(run, "the command is past the limit of %s; put it in a file with write_file",
                 text_equal(run->call->tool, "shell") ? "128 KiB" : "1 MiB");
        return;
    }
    run->then = then;
    run->call->on_verdict = on_command_verdict;
    run->call->context = run;
    call_ask_command(run->call, script);
}

char *shell_summary(const cJSON *arguments)
{
    return text_copy(json_text(arguments, "command"));
}

static void on_shell_end(void *context)
{
    struct tool_run *run = context;

    job_take_output(run->job, &run->text);
    job_take_notes(run->job, &run->text);

    const size_t length = run->text.length;

    buffer_printf(&run->text, "Exit status: %d\n", run->job->status);
    run->status_length = run->text.length - length;
    run_finish(run, run->job->status != 0);
}

/* Nobody can type to a foreground script, so each read of its terminal meets the end of the input. */
static void end_input(struct tool_run *run)
{
    job_close_input(run->job);
    if (run->job->on_terminal)
        run_wait(run, END_AGAIN_MS, end_input);
}

/* A timer looks at the output, so that the cost of showing it does not grow with its speed. */
static void show_output(void *context)
{
    struct tool_run *run = context;
    const struct output *output = &run->job->out.output;

    timer_start(run->output_timer, OUTPUT_LOOK_MS);
    if (output->total <= run->output_shown)
        return;

    const size_t length = output->tail.length < OUTPUT_SHOWN_BYTES ? output->tail.length : OUTPUT_SHOWN_BYTES;
    scoped_text tail = utf8_repair(output->tail.data + output->tail.length - length, length);

    run->output_shown = output->total;
    run->on_output(run->context, tail);
}

static void follow_foreground(struct tool_run *run)
{
    run->job->on_end = on_shell_end;
    end_input(run);
    if (run->on_output) {
        run->output_timer = timer_new(uv_default_loop(), show_output, run);
        timer_start(run->output_timer, OUTPUT_LOOK_MS);
    }
}

static void launch_shell(struct tool_run *run)
{
    const bool background = json_flag(run->arguments, "background"), tty = json_flag(run->arguments, "tty");
    const char *workdir = json_text_or(run->arguments, "workdir", "");

    if (strlen(workdir) > PATH_BYTES_MAX) {
        run_fail(run, "the workdir is longer than a path can be");
        return;
    }
    if (background && !background_has_room(run->tools)) {
        run_fail(run, "the limit is %d background processes; end one with shell_input", BACKGROUNDS_MAX);
        return;
    }

    cJSON *launch = cJSON_CreateObject();

    json_set_text(launch, "workdir", *workdir ? workdir : NULL);
    json_set_flag(launch, "tty", tty);
    json_set_flag(launch, "no_pager", tty && !background);
    if (background || json_is_integer(json_get(run->arguments, "timeout_seconds")))
        json_set_integer(launch, "timeout_seconds", json_integer(run->arguments, "timeout_seconds", 0));
    run_launch(run, launch, background ? background_adopt : follow_foreground);
}

void shell_start(struct tool_run *run)
{
    run_check_command(run, json_text_or(run->arguments, "command", ""), launch_shell);
}
