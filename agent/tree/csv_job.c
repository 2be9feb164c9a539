#include "agent/tree/csv_job.h"

#include <errno.h>
#include <unistd.h>

#include "agent/csv/table.h"
#include "agent/tree/tree.h"
#include "agent/turn/remote.h"
#include "agent/values.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/shorten.h"

enum {
    CONCURRENCY_DEFAULT = 8
};

struct csv_job {
    const char *input_path, *output_path, *instruction; /* These point into the call's arguments. */
    int64_t concurrency;

    bool has_cursor;
    const cJSON *next_row; /* The first that has had no worker, or NULL. */
    size_t next_index;
    char *start_error; /* Why the remaining rows get no worker. */
};

static struct open_call *saved_job(const struct tool_call *call)
{
    return map_get(&call->turn->agent->history.open_calls, call->id);
}

static const cJSON *table_of(const struct tool_call *call)
{
    return json_get(saved_job(call)->job, "table");
}

static int start_file_tool(struct tool_call *call, const char *path, const char *content,
                           remote_handler *on_result, struct error *err)
{
    scoped_text id = text_format("%s-%s", call->id, content ? "write" : "read");
    scoped_json arguments = cJSON_CreateObject();

    json_set_text(arguments, "path", path);
    json_set_text(arguments, "content", content);
    json_set(arguments, "environment", json_copy(json_get(call->arguments, "environment")));
    return remote_call_start(call,
                             &(struct remote_request){.id = id,
                                                      .tool = content ? "write_file" : "read_file",
                                                      .arguments = arguments,
                                                      .whole_file = !content},
                             on_result, err);
}

/* ---- Reading */

static int store_table(struct tool_call *call, const struct message *result, struct error *err)
{
    const struct csv_job *job = call->state;
    struct store *store = &call->turn->runtime->store;
    scoped_buffer bytes = {0};
    cJSON *table;

    if (result->fd_count == 0)
        return error_say(err, EIO, "%s", json_text_or(result->body, "text", "it could not be read"));
    if (lseek(result->fds[0], 0, SEEK_SET) < 0 || fd_read_all(result->fds[0], MESSAGE_BYTES_MAX, &bytes) < 0)
        return error_say(err, EIO, "it could not be read");
    if (csv_table_read(buffer_text(&bytes), bytes.length, job->instruction, &table, err) < 0)
        return error_result(err);

    cJSON *record = record_new("job", call->turn->agent);

    json_set_text(record, "call", call->id);
    json_set_integer(record, "number", (int64_t)store->state.jobs + 1);
    json_set(record, "table", table);
    return store_intent(store, record, err);
}

static void on_read(struct tool_call *call, struct message *result)
{
    const struct csv_job *job = call->state;
    struct error err;

    runtime_schedule(call->turn->runtime);
    if (store_table(call, result, &err) < 0) {
        scoped_text text = text_format("Error: %.300s: %s", job->input_path, err.text);

        tool_call_finish(call, text, true, NULL);
    }
}

/* The absolute path, without "." and "..". The workspace is out of this process's sight, and so are links. */
static char *plain_path(const struct tool_call *call, const char *path)
{
    const char *named = json_text_or(call->arguments, "environment", "");
    const char *name = *named ? named : cJSON_GetStringValue(cJSON_GetArrayItem(call->step->environments, 0));
    const cJSON *environment = map_get(&call->turn->runtime->catalogue.environments, name ? name : "");

    return path_normalise(json_text_or(environment, "workspace", ""), path);
}

static bool would_overwrite_input(const struct tool_call *call)
{
    const struct csv_job *job = call->state;
    scoped_text input = plain_path(call, job->input_path);
    scoped_text output = plain_path(call, job->output_path);

    return text_equal(input, output);
}

int csv_job_start(struct tool_call *call, struct error *err)
{
    struct csv_job *job = call->state = NEW(struct csv_job);

    job->concurrency = CONCURRENCY_DEFAULT;
    if (tool_call_text(call, "csv_path", &job->input_path, err) < 0 ||
        tool_call_text(call, "instruction", &job->instruction, err) < 0 ||
        tool_call_text(call, "output_csv_path", &job->output_path, err) < 0 ||
        tool_call_number(call, "max_concurrency", 1, AGENT_COUNT_MAX, &job->concurrency, err) < 0)
        return error_result(err);
    if (would_overwrite_input(call))
        return error_say(err, EINVAL, "`output_csv_path` would overwrite `csv_path`; name another file");
    if (saved_job(call)->job)
        return 0;
    if (state_check_room(&call->turn->runtime->store.state, call->turn->agent, "job0-row0", err) < 0)
        return error_result(err);
    return start_file_tool(call, job->input_path, NULL, on_read, err);
}

void csv_job_release(struct tool_call *call)
{
    struct csv_job *job = call->state;

    free(job->start_error);
    free(job);
}

/* ---- Writing */

static char *results_text(const struct tool_call *call)
{
    return csv_table_write(table_of(call), saved_job(call)->outcomes);
}

static void add_tally(struct buffer *text, const struct tool_call *call)
{
    const struct csv_job *job = call->state;
    const struct open_call *saved = saved_job(call);
    size_t completed = 0;

    for (size_t row = 0; row < saved->row_count; row++)
        completed += text_equal(json_text(saved->outcomes[row], "status"), "completed");
    buffer_printf(text, "%zu of %zu rows completed.", completed, saved->row_count);
    if (job->start_error)
        buffer_printf(text, " Some rows were not started: %s.", job->start_error);
    buffer_add(text, json_text_or(table_of(call), "remarks", ""));
}

/* The workers' results are not lost with the file: the model gets them instead. */
static void finish_job(struct tool_call *call, const char *failure)
{
    const struct csv_job *job = call->state;
    scoped_buffer text = {0};

    add_tally(&text, call);
    if (failure) {
        scoped_text results = results_text(call);
        scoped_text clipped = text_shorten(results, RESULT_BYTES_MAX);

        buffer_printf(&text, " Writing %.300s failed: %s\n\n%s", job->output_path, failure, clipped);
    } else {
        buffer_printf(&text, " The results are in %.300s.", job->output_path);
    }
    tool_call_finish(call, buffer_text(&text), failure || job->start_error, NULL);
}

static void on_written(struct tool_call *call, struct message *result)
{
    const bool failed = json_flag(result->body, "failed") || json_flag(result->body, "stopped");

    finish_job(call, failed ? json_text_or(result->body, "text", "it was interrupted") : NULL);
}

static void write_results(struct tool_call *call)
{
    const struct csv_job *job = call->state;
    scoped_text results = results_text(call);
    struct error err;

    if (start_file_tool(call, job->output_path, results, on_written, &err) < 0)
        finish_job(call, err.text);
}

/* ---- Workers */

static bool works_for(const struct agent *agent, const struct tool_call *call)
{
    return agent->parent == call->turn->agent && text_equal(agent->job, call->id);
}

/* Rows are given out in order, so the job goes on after the last that has an outcome or a worker. */
static int find_next_row(struct tool_call *call, struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    struct csv_job *job = call->state;
    const struct open_call *saved = saved_job(call);

    for (size_t row = 0; row < saved->row_count; row++)
        if (saved->outcomes[row])
            job->next_index = row + 1;
    MAP_FOREACH(entry, &runtime->store.state.agents) {
        const struct agent *worker = entry->value;

        if (!works_for(worker, call) || !agent_job(worker))
            continue;
        if (worker->row >= job->next_index)
            job->next_index = worker->row + 1;
        if (worker->latest.phase == TURN_UNFINISHED &&
            turn_start(runtime, turn_record(runtime, worker, "continue"), err) < 0)
            return error_result(err);
    }
    job->next_row = cJSON_GetArrayItem(json_get(table_of(call), "rows"), (int)job->next_index);
    job->has_cursor = true;
    return 0;
}

static int start_worker(struct tool_call *call, struct error *err)
{
    struct runtime *runtime = call->turn->runtime;
    struct csv_job *job = call->state;
    scoped_text task = csv_fill_slots(job->instruction, table_of(call), job->next_row);
    scoped_text name = text_format(
        "job%lld-row%zu", (long long)json_integer(saved_job(call)->job, "number", 0), job->next_index + 1);

    if (!task)
        return error_say(err, E2BIG, "the task of row %zu is past the limit of 1 MiB", job->next_index + 1);

    cJSON *record = tree_spawn_record(runtime, call->turn->agent, call->step, name, task);

    json_set_text(record, "job", call->id);
    json_set_integer(record, "row", (int64_t)job->next_index);
    if (turn_start(runtime, record, err) < 0)
        return error_result(err);
    job->next_row = job->next_row->next;
    job->next_index++;
    return 0;
}

int csv_job_poll(struct tool_call *call, struct error *err)
{
    struct csv_job *job = call->state;
    int64_t workers = 0;

    if (call->handle)
        return 0;
    if (!job->has_cursor && find_next_row(call, err) < 0)
        return error_result(err);
    MAP_FOREACH(entry, &call->turn->runtime->store.state.agents)
        workers += works_for(entry->value, call);
    for (; job->next_row && !job->start_error && workers < job->concurrency; workers++) {
        if (start_worker(call, err) == 0)
            continue;
        if (err->code != EAGAIN || workers == 0) /* Otherwise a worker that ends will make room. */
            job->start_error = text_copy(err->text);
        break;
    }
    if (workers == 0)
        write_results(call);
    return 0;
}
