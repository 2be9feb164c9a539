/* The tools that postern-tool carries out inside the sandbox (sandbox/tool/tool.h). */
#include <string.h>

#include "common/shorten.h"
#include "frontend/tools/run.h"

enum {
    PATHS_SHOWN = 20,
    COMPLAINTS_BYTES_MAX = 1000,
};

char *path_summary(const cJSON *arguments)
{
    return text_copy(json_text(arguments, "path"));
}

char *patch_summary(const cJSON *arguments)
{
    scoped_strings paths = {0};

    for (const char *line = json_text_or(arguments, "input", ""); *line && paths.count <= PATHS_SHOWN;) {
        const char *end = strchrnul(line, '\n'), *marker = line + strspn(line, " \t");
        const char *colon =
            text_starts_with(marker, "*** ") ? memchr(marker, ':', (size_t)(end - marker)) : NULL;

        if (colon) {
            const char *path = colon + 1 + strspn(colon + 1, " ");

            strings_add_owned(&paths, paths.count < PATHS_SHOWN ? text_copy_part(path, strcspn(path, "\r\n"))
                                                                : text_copy("..."));
        }
        line = *end ? end + 1 : end;
    }
    return strings_join(&paths, ", ");
}

/* Without the password and the query, which stay out of the audit log. */
char *fetch_summary(const cJSON *arguments)
{
    const char *whole = json_text_or(arguments, "url", "");
    const char *named = json_text_or(arguments, "method", "");
    const char *method = *named ? named : *json_text_or(arguments, "body", "") ? "POST" : "GET";
    scoped_text url = text_copy_part(whole, strcspn(whole, "?#"));
    const char *scheme_end = strstr(url, "://"), *authority = scheme_end ? scheme_end + 3 : url;
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));

    return text_format("%s %.*s%s", method, (int)(authority - url), url, at ? at + 1 : authority);
}

char *search_summary(const cJSON *arguments)
{
    const char *path = json_text_or(arguments, "path", ""), *glob = json_text_or(arguments, "glob", "");

    return text_format("%s%s%s%s%s", json_text(arguments, "pattern"), *path || *glob ? " in " : "", path,
                       *path && *glob ? " " : "", glob);
}

static bool take_image(struct tool_run *run)
{
    const struct buffer *bytes = &run->bytes;

    return !run->whole_file && bytes->length > 1 && bytes->data[0] == '\0' &&
           json_parse(bytes->data + 1, bytes->length - 1, &run->image, &(struct error){0}) == 0;
}

static void on_helper_end(void *context)
{
    struct tool_run *run = context;
    struct job *job = run->job;
    const bool failed = job->status != 0 || run->bytes.length > TOOL_FILE_MAX;

    if (run->whole_file && !failed)
        buffer_printf(&run->text, "Read %zu bytes.\n", run->bytes.length);
    else if (!failed && take_image(run))
        buffer_printf(&run->text, "[An image of type %s]\n",
                      json_text_or(run->image, "media_type", "unknown"));
    else if (job->notes.count == 0 && !failed) /* A file's last line stays as it is. */
        output_take(&job->out.output, &run->text);
    else
        job_take_output(job, &run->text);
    output_take(&job->err.output, failed ? &run->text : &run->diff);
    job_take_notes(job, &run->text);
    if (job->status > 1)
        buffer_printf(&run->text, "Error: the tool ended with status %d\n", job->status);
    if (failed && run->plan && strstr(buffer_text(&run->text), "Read-only"))
        buffer_add(&run->text, "postern: the workspace is read-only in plan mode\n");
    run_finish(run, failed);
}

/* A file that can't be read makes the status 2, though others may have matched. */
static void on_search_end(void *context)
{
    struct tool_run *run = context;
    struct job *job = run->job;
    const bool has_output = job->out.output.total > 0;
    const bool failed = job->status == 1 ? has_output : job->status > 2 || (job->status == 2 && !has_output);
    scoped_buffer complaints = {0};

    job_take_output(job, &run->text);
    output_take(&job->err.output, &complaints);

    scoped_text shortened = text_shorten(buffer_text(&complaints), COMPLAINTS_BYTES_MAX);

    buffer_add(&run->text, has_output || job->status != 1 ? shortened : "No line matches.\n");
    job_take_notes(job, &run->text);
    run_finish(run, failed);
}

static void feed_helper(struct tool_run *run)
{
    scoped_text input = json_print(run->arguments);
    const char *tool = run->job->call->tool;
    struct error ignored; /* If it takes no input it has died, and its status says so. */

    run->job->on_end = text_equal(tool, "search") ? on_search_end : on_helper_end;
    run->job->whole = run->whole_file || text_equal(tool, "read_file") ? &run->bytes : NULL;
    run->job->whole_limit = TOOL_FILE_MAX;
    job_feed(run->job, input, &ignored);
    job_close_input(run->job);
}

void file_tool_start(struct tool_run *run)
{
    cJSON *launch = cJSON_CreateObject();

    json_set_flag(launch, "whole_file", run->whole_file);
    run_launch(run, launch, feed_helper);
}
