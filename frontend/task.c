/* `postern agent TASK`: the answer on stdout and progress on stderr, or with --json only events. */
#include <string.h>
#include <unistd.h>

#include "common/flags.h"
#include "common/status.h"
#include "common/write_queue.h"
#include "frontend/front_ends.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/transcript.h"

enum {
    TICK_MS = 1000,
    COLUMNS_IN_A_LOG = 240,
    PATIENCE_WHEN_STOPPED_MS = 1000,
};

struct task {
    struct driver *driver;
    const struct assignment *assignment;
    struct write_queue *results, *progress;
    struct transcript transcript;
    struct timer *tick;
    bool submitted;
    bool awaits_idle;
    char *last_message; /* The root's. It is progress only if something follows it; else it is the answer. */
};

static void show(struct task *task, const struct buffer *lines)
{
    write_queue_write(task->progress, buffer_text(lines), lines->length);
}

static void write_prose(struct write_queue *write_queue, const char *text)
{
    if (!text || !*text)
        return;

    scoped_text safe = text_escape_lines(text);

    write_queue_write(write_queue, safe, strlen(safe));
    if (!text_ends_with(safe, "\n"))
        write_queue_write(write_queue, "\n", 1);
}

static void show_last_message(struct task *task)
{
    scoped_text message = TAKE(task->last_message);

    write_prose(task->progress, message);
}

static void on_event(void *context, const cJSON *event)
{
    struct task *task = context;
    scoped_buffer lines = {0};

    if (task->assignment->json) {
        write_queue_write_json(task->results, event);
        return;
    }
    if (event_is_from_root(event) && !event_is(event, "turn.end") && !event_is(event, "notice"))
        show_last_message(task);
    if (event_is_from_root(event) && event_is(event, "message"))
        task->last_message = text_copy(json_text(event, "text"));
    transcript_event(&task->transcript, event, &lines);
    show(task, &lines);
}

static void on_tick(void *context)
{
    struct task *task = context;
    scoped_buffer lines = {0};

    transcript_slow_calls(&task->transcript, &lines);
    show(task, &lines);
    timer_start(task->tick, TICK_MS);
}

static void on_accepted(void *context, const struct agent_reply *reply)
{
    struct task *task = context;

    if (reply->error)
        driver_fail(task->driver, reply->invalid ? EXIT_USAGE : EXIT_NO, "%s", reply->error);
    else if (text_equal(json_text(reply->result, "status"), "refused"))
        driver_fail(task->driver, EXIT_NO, "the task was refused: %s",
                    json_text_or(reply->result, "reason", ""));
    else
        task->awaits_idle = true;
}

static void submit(struct task *task)
{
    cJSON *input = cJSON_CreateObject();

    task->submitted = true;
    json_set_text(input, "mode", "start_or_steer");
    json_set_text(input, "text", task->assignment->task);
    json_set(input, "output_schema", json_copy(task->assignment->output_schema));
    driver_request(task->driver, "submit", input, on_accepted, task);
}

static void on_ready(void *context, const cJSON *start)
{
    struct task *task = context;

    if (json_flag(start, "resumed"))
        driver_request(task->driver, "continue", NULL, on_accepted, task);
    else
        submit(task);
}

static void conclude(struct task *task, const cJSON *idle)
{
    const char *status = json_text_or(idle, "status", "completed");

    if (text_equal(status, "completed")) {
        pointer_drop(&task->last_message);
        if (!task->assignment->json)
            write_prose(task->results, json_text(idle, "answer"));
        driver_finish(task->driver, 0);
    } else if (text_equal(status, "suspended")) {
        driver_park(task->driver);
    } else if (text_equal(status, "cancelled")) {
        driver_finish(task->driver, EXIT_CANCELLED);
    } else {
        driver_fail(task->driver, EXIT_NO, "%s", json_text_or(idle, "error", "the turn failed"));
    }
}

static void on_idle(void *context, const cJSON *idle)
{
    struct task *task = context;

    if (!task->awaits_idle)
        return;
    task->awaits_idle = false;
    if (task->assignment->task && !task->submitted)
        submit(task);
    else
        conclude(task, idle);
}

static void on_terminal(void *context, bool ours)
{
    struct task *task = context;

    write_queue_hold(task->results, !ours && isatty(STDOUT_FILENO));
    write_queue_hold(task->progress, !ours && isatty(STDERR_FILENO));
}

static void on_results_news(void *context, enum write_queue_news news)
{
    struct task *task = context;

    if (news == WRITE_QUEUE_BROKEN)
        driver_finish(task->driver, EXIT_NO);
}

int task_run(struct driver *driver, const struct assignment *assignment)
{
    struct task task = {
        .driver = driver,
        .assignment = assignment,
        .results = write_queue_open(uv_default_loop(), STDOUT_FILENO, on_results_news, &task),
        .progress = write_queue_open(uv_default_loop(), STDERR_FILENO, NULL, NULL),
        .transcript = {.colour = wants_colour(STDERR_FILENO),
                       .has_prompt = json_flag(session_facts(), "has_prompt"),
                       .columns =
                           isatty(STDERR_FILENO) ? terminal_size(STDERR_FILENO).ws_col : COLUMNS_IN_A_LOG},
        .tick = timer_new(uv_default_loop(), on_tick, &task),
    };
    const struct driver_front front = {.on_ready = on_ready,
                                       .on_event = on_event,
                                       .on_idle = on_idle,
                                       .on_terminal = on_terminal,
                                       .context = &task};

    timer_start(task.tick, TICK_MS);

    const int status = driver_run(driver, &front);
    /* A pager may take its time over the answer, but a signal must end the program. */
    const int patience_ms = status == 0 || status == EXIT_NO ? -1 : PATIENCE_WHEN_STOPPED_MS;

    show_last_message(&task);
    timer_close(task.tick);
    transcript_free(&task.transcript);
    write_queue_close(task.progress, patience_ms);
    if (write_queue_close(task.results, patience_ms) || status > EXIT_NO)
        return status;
    tell_user("the results could not be written to standard output");
    return EXIT_NO;
}
