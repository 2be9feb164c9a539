#include "frontend/tools/tools.h"

#include <errno.h>
#include <string.h>

#include "common/digest.h"
#include "common/loop.h"
#include "frontend/frontend.h"
#include "frontend/supervisor/link.h"
#include "frontend/tools/run.h"
#include "frontend/tools/schema.h"

enum {
    RUNS_MAX = 256
};

static const struct tool {
    const char *name;
    char *(*summary)(const cJSON *arguments);
    void (*start)(struct tool_run *run);
} tool_table[] = {
    {"shell", shell_summary, shell_start},
    {"shell_input", shell_input_summary, shell_input_start},
    {"read_file", path_summary, file_tool_start},
    {"search", search_summary, file_tool_start},
    {"write_file", path_summary, file_tool_start},
    {"edit_file", path_summary, file_tool_start},
    {"apply_patch", patch_summary, file_tool_start},
    {"fetch", fetch_summary, file_tool_start},
    {"request_permissions", permissions_summary, permissions_start},
    /* These have no schema, so no model or client can name them. */
    {INSTRUCTIONS_TOOL, path_summary, file_tool_start},
    {PATHS_TOOL, path_summary, file_tool_start},
};

struct tools *tools_open(void)
{
    struct tools *tools = NEW(struct tools);

    LIST_INIT(&tools->runs);
    return tools;
}

void tools_close(struct tools *tools)
{
    if (!tools)
        return;
    for (struct tool_run *run = LIST_FIRST(&tools->runs), *next; run; run = next) {
        next = LIST_NEXT(run, link);
        tool_run_cancel(run, CALL_CANCELLED);
    }
    backgrounds_end_all(tools);
    free(tools);
}

static void let_go(struct tool_run *run, enum call_end why)
{
    LIST_REMOVE(run, link);
    run->tools->run_count--;
    timer_close(TAKE(run->timer));
    timer_close(TAKE(run->output_timer));
    background_detach(run);
    job_close(TAKE(run->job), why);
    if (run->call)
        call_close(TAKE(run->call), why, NULL);
}

static void run_free(struct tool_run *run)
{
    file_rights_free(&run->rights);
    file_rights_free(&run->granted);
    buffer_free(&run->text);
    buffer_free(&run->diff);
    buffer_free(&run->bytes);
    cJSON_Delete(run->arguments);
    cJSON_Delete(run->image);
    free(run);
}

void tool_run_cancel(struct tool_run *run, enum call_end why)
{
    let_go(run, why);
    run_free(run);
}

bool tool_run_has_acted(const struct tool_run *run)
{
    return run->acted;
}

static void deliver(struct tool_run *run)
{
    scoped_text text = utf8_repair(buffer_text(&run->text), run->text.length);
    const bool granted = !run->failed && run->granted.read.count + run->granted.write.count > 0;
    const struct tool_result result = {
        .text = text,
        .failed = run->failed,
        .status = run->job ? run->job->status : run->failed,
        .output_length = strlen(text) - run->status_length,
        .diff = run->diff.length ? run->diff.data : NULL,
        .granted = granted ? &run->granted : NULL,
        .image = run->image,
        .bytes = run->whole_file && !run->failed ? &run->bytes : NULL,
    };

    let_go(run, CALL_ABANDONED);
    run->on_done(run->context, &result);
    run_free(run);
}

static void on_timer(void *context)
{
    struct tool_run *run = context;

    run->then(run);
}

void run_wait(struct tool_run *run, uint64_t ms, void (*then)(struct tool_run *run))
{
    run->then = then;
    timer_start(run->timer, ms);
}

void run_finish(struct tool_run *run, bool failed)
{
    run->failed = failed;
    if (run->call)
        run->call->status = failed;
    run_wait(run, 0, deliver);
}

void run_fail(struct tool_run *run, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text cause = text_vformat(format, arguments);
    va_end(arguments);

    buffer_printf(&run->text, "Error: %s\n", cause);
    run_finish(run, true);
}

void run_refuse(struct tool_run *run, const char *what, const cJSON *verdict)
{
    run_fail(run, "the %s was refused (%s, by %s)%s: %s", what, json_text_or(verdict, "outcome", "denied"),
             json_text(verdict, "by"), text_equal(what, "command") ? " and did not run" : "",
             json_text(verdict, "reason"));
}

bool run_begin(struct tool_run *run)
{
    struct error err;

    run->acted = call_begin(run->call, &err) == 0;
    if (!run->acted)
        run_fail(run, "%s", err.text);
    return run->acted;
}

static void on_start(void *context, const int *fds, const char *failure)
{
    struct tool_run *run = context;

    if (failure) {
        run->acted = false;
        run_fail(run, "%s", failure);
        return;
    }
    run->job = job_open(TAKE(run->call), fds);
    run->job->context = run;
    run->then(run);
}

void run_launch(struct tool_run *run, cJSON *launch, void (*then)(struct tool_run *run))
{
    json_set_strings(launch, "read", &run->rights.read);
    json_set_strings(launch, "write", &run->rights.write);
    json_set_flag(launch, "plan", run->plan);
    if (!json_get(launch, "timeout_seconds"))
        json_set_integer(launch, "timeout_seconds", json_integer(session_facts(), "seconds", 0));
    run->acted = true;
    run->then = then;
    run->call->context = run;
    call_start(run->call, launch, on_start);
}

static int choose_environment(const struct tool_request *request, const char **ret, struct error *err)
{
    const struct strings *offered = request->environments;
    const char *name = json_text(request->arguments, "environment");

    if ((!name || !*name) && offered->count > 0)
        name = offered->items[0];
    *ret = name && strings_contain(offered, name) ? name : NULL;
    if (*ret)
        return 0;

    scoped_text names = strings_join(offered, ", ");

    return error_say(err, ENOENT, "there is no environment \"%.80s\" in this step; there is: %s",
                     name ? name : "", names);
}

static void open_call(struct tool_run *run, const struct tool *tool, const struct tool_request *request,
                      const char *environment)
{
    scoped_text summary = tool->summary(request->arguments);
    scoped_text arguments = json_print(request->arguments);
    struct call_origin origin = request->origin;
    char digest[DIGEST_SIZE];

    digest_hex(arguments, strlen(arguments), digest);
    origin.command = summary;
    origin.arguments_digest = digest;
    run->call = call_open(environment, &origin);
}

static int prepare(struct tool_run *run, const struct tool_request *request, const struct tool **ret,
                   struct error *err)
{
    const char *environment;

    for (size_t i = 0; i < ARRAY_COUNT(tool_table); i++)
        if (text_equal(tool_table[i].name, request->origin.tool))
            *ret = &tool_table[i];
    if (!*ret)
        return error_say(err, ENOENT, "there is no such tool");
    if (run->tools->run_count > RUNS_MAX)
        return error_say(err, EAGAIN, "the limit is %d tool calls at once", RUNS_MAX);
    if ((tools_has((*ret)->name) && schema_check(request->origin.tool, request->arguments, err) < 0) ||
        choose_environment(request, &environment, err) < 0)
        return error_result(err);
    run->arguments = json_copy(request->arguments);
    run->plan = request->plan;
    run->whole_file =
        request->whole_file && (text_equal((*ret)->name, "read_file") || !tools_has((*ret)->name));
    if (request->rights) {
        strings_add_all(&run->rights.read, &request->rights->read);
        strings_add_all(&run->rights.write, &request->rights->write);
    }
    open_call(run, *ret, request, environment);
    return 0;
}

struct tool_run *tools_start(struct tools *tools, const struct tool_request *request,
                             tool_done_handler *on_done, void *context)
{
    struct tool_run *run = NEW(struct tool_run);
    const struct tool *tool = NULL;
    struct error err;

    *run = (struct tool_run){
        .tools = tools, .on_done = on_done, .on_output = request->on_output, .context = context};
    run->timer = timer_new(uv_default_loop(), on_timer, run);
    LIST_INSERT_HEAD(&tools->runs, run, link);
    tools->run_count++;
    if (prepare(run, request, &tool, &err) < 0)
        run_fail(run, "%s", err.text);
    else
        tool->start(run);
    return run;
}
