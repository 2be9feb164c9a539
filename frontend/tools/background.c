/* Scripts that outlive their shell call, and shell_input, which talks to them. */
#include <inttypes.h>
#include <signal.h>

#include "frontend/tools/run.h"

enum {
    FIRST_OUTPUT_MS = 250, /* Long enough to see a script fail at once. */
    KILLED_MS = 10000,
};

struct background {
    struct tools *tools;
    int64_t handle;
    char *agent;
    bool read_only;
    bool announced; /* Its handle has been given out. */
    struct job *job;
    struct tool_run *reader;
};

static void background_close(struct background *background)
{
    map_delete(&background->tools->backgrounds, &background->handle, sizeof background->handle);
    if (background->reader) {
        background->reader->background = NULL;
        run_fail(background->reader, "the process was ended");
    }
    job_close(background->job, CALL_CANCELLED);
    free(background->agent);
    free(background);
}

void background_detach(struct tool_run *run)
{
    struct background *background = TAKE(run->background);

    if (!background)
        return;
    background->reader = NULL;
    if (!background->announced)
        background_close(background);
}

static void report(struct tool_run *run)
{
    struct background *background = run->background;
    struct job *job = background->job;
    const bool failed = !job->call && job->status != 0 && !json_flag(run->arguments, "kill");

    job_take_output(job, &run->text);
    job_take_notes(job, &run->text);
    if (job->call)
        buffer_printf(&run->text, "Running in the background, with handle %" PRId64 ".\n",
                      background->handle);
    else
        buffer_printf(&run->text, "Exit status: %d\n", job->status);
    background->announced = job->call != NULL;
    background_detach(run);
    run_finish(run, failed);
}

static void on_job_end(void *context)
{
    struct background *background = context;

    if (background->reader)
        report(background->reader);
}

static void read_for(struct tool_run *run, struct background *background, uint64_t ms)
{
    run->background = background;
    background->reader = run;
    run_wait(run, background->job->call ? ms : 0, report);
}

/* One that has ended makes room, though nobody has read its last output. */
bool background_has_room(struct tools *tools)
{
    size_t count = tools->backgrounds.count;
    const struct tool_run *run;

    LIST_FOREACH(run, &tools->runs, link)
        count += run->then == background_adopt; /* It is starting. */
    if (count < BACKGROUNDS_MAX)
        return true;
    MAP_FOREACH(entry, &tools->backgrounds)
        if (!((struct background *)entry->value)->job->call) {
            background_close(entry->value);
            return true;
        }
    return false;
}

void background_adopt(struct tool_run *run)
{
    struct background *background = NEW(struct background);

    *background = (struct background){.tools = run->tools,
                                      .handle = ++run->tools->handles,
                                      .agent = text_copy(run->job->call->agent),
                                      .read_only = run->plan};
    background->job = TAKE(run->job);
    background->job->on_end = on_job_end;
    background->job->context = background;
    map_store(&run->tools->backgrounds, &background->handle, sizeof background->handle, background);
    read_for(run, background, FIRST_OUTPUT_MS);
}

static void end_backgrounds(struct tools *tools, bool all, const char *agent)
{
    for (struct map_entry *entry = tools->backgrounds.first, *later; entry; entry = later) {
        later = entry->later;
        if (all || text_equal(((struct background *)entry->value)->agent, agent))
            background_close(entry->value);
    }
}

void tools_end_background(struct tools *tools, const char *agent)
{
    end_backgrounds(tools, false, agent);
}

void backgrounds_end_all(struct tools *tools)
{
    end_backgrounds(tools, true, NULL);
    map_free(&tools->backgrounds, NULL);
}

char *shell_input_summary(const cJSON *arguments)
{
    const char *text = json_text_or(arguments, "text", "");

    return text_format("handle %" PRId64 "%s%s%s", json_integer(arguments, "handle", 0),
                       json_flag(arguments, "kill") ? " (kill)" : "", *text ? ": " : "", text);
}

/* A handle is its own agent's: another's process may have more rights. */
static struct background *find_background(struct tool_run *run)
{
    const int64_t handle = json_integer(run->arguments, "handle", 0);
    struct background *background = map_find(&run->tools->backgrounds, &handle, sizeof handle);

    if (!background || !text_equal(background->agent, run->call->agent))
        run_fail(run, "no background process has the handle %" PRId64, handle);
    else if (background->reader)
        run_fail(run, "another call is already reading handle %" PRId64, handle);
    else if (run->plan && !background->read_only && *json_text_or(run->arguments, "text", ""))
        run_fail(run, "that process can write the workspace, so it takes no input in plan mode");
    else
        return background;
    return NULL;
}

static void talk(struct tool_run *run)
{
    struct background *background = find_background(run);
    const char *text = json_text_or(run->arguments, "text", "");
    const cJSON *wait = json_get(run->arguments, "wait_seconds");
    const bool kill = json_flag(run->arguments, "kill");
    struct error err;

    if (!background || !run_begin(run))
        return;
    if (*text && job_feed(background->job, text, &err) < 0)
        buffer_printf(&run->text, "postern: the text was not sent: %s\n", err.text);
    if (kill && background->job->call)
        call_kill(background->job->call);
    read_for(run, background,
             kill                           ? KILLED_MS
             : wait && cJSON_IsNumber(wait) ? (uint64_t)(wait->valuedouble * 1000)
                                            : 1000);
}

/* The process may be a shell, so what is typed into it meets the command rules too. */
void shell_input_start(struct tool_run *run)
{
    const char *text = json_text_or(run->arguments, "text", "");

    if (!*text)
        talk(run);
    else if (find_background(run))
        run_check_command(run, text, talk);
}
