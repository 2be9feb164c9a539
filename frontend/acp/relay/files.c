#include "frontend/acp/relay/files.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "frontend/acp/editor/updates.h"
#include "frontend/tools/tools.h"

struct file_request {
    struct rpc_request *request;
    int64_t first_line, line_count;
    bool missing_is_empty;
    LIST_ENTRY(file_request) link;
};

struct files {
    struct tools *tools;
    bool missing_is_empty;
    LIST_HEAD(, file_request) running;
};

struct files *files_open(void)
{
    struct files *files = NEW(struct files);

    files->tools = tools_open();
    return files;
}

/* Gemini CLI reads a file before it creates it, and gives up after any error, even that there is no such
 * file. */
void files_meet_agent(struct files *files, const char *name)
{
    files->missing_is_empty = text_equal(name, "gemini-cli");
}

static const char *skip_lines(const char *text, int64_t count)
{
    for (; count > 0 && *text; count--) {
        text = strchrnul(text, '\n');
        text += *text == '\n';
    }
    return text;
}

static void reply_with_lines(const struct file_request *wanted, const struct buffer *bytes)
{
    const char *text = buffer_text(bytes);

    /* A repaired text that the agent wrote back would destroy the file's other bytes. */
    if (utf8_valid_length(text, bytes->length) < bytes->length) {
        rpc_refuse(wanted->request, RPC_INTERNAL_ERROR, "the file is not UTF-8 text; read it with a command");
        return;
    }

    const char *start = skip_lines(text, wanted->first_line - 1);
    scoped_text lines = text_copy_part(start, (size_t)(skip_lines(start, wanted->line_count) - start));
    cJSON *result = cJSON_CreateObject();

    json_set_text(result, "content", lines);
    rpc_reply(wanted->request, result);
}

static void on_done(void *context, const struct tool_result *result)
{
    struct file_request *wanted = context;
    const char *text = result->text + (text_starts_with(result->text, "Error: ") ? strlen("Error: ") : 0);
    const int length = (int)strlen(text) - text_ends_with(text, "\n");
    const bool is_missing = result->failed && strstr(text, strerror(ENOENT));

    if (is_missing && wanted->missing_is_empty)
        reply_with_lines(wanted, &(struct buffer){0});
    else if (is_missing) /* Some agents go by the code, and others by the protocol's words for it. */
        rpc_refuse(wanted->request, (enum rpc_code)ACP_NOT_FOUND, "Resource not found: %.*s", length, text);
    else if (result->failed)
        rpc_refuse(wanted->request, RPC_INTERNAL_ERROR, "%.*s", length, text);
    else if (result->bytes)
        reply_with_lines(wanted, result->bytes);
    else
        rpc_reply(wanted->request, NULL);
    LIST_REMOVE(wanted, link);
    free(wanted);
}

static void start(struct files *files, const char *tool, struct rpc_request *request, const cJSON *params)
{
    struct file_request *wanted = NEW(struct file_request);
    scoped_json arguments = cJSON_CreateObject();
    scoped_strings environments = {0};

    *wanted = (struct file_request){request, json_integer(params, "line", 1),
                                    json_integer(params, "limit", INT64_MAX),
                                    files->missing_is_empty && text_equal(tool, "read_file")};
    LIST_INSERT_HEAD(&files->running, wanted, link);
    strings_add(&environments, "main");
    json_set_text(arguments, "path", json_text(params, "path"));
    if (text_equal(tool, "write_file"))
        json_set_text(arguments, "content", json_text(params, "content"));
    tools_start(
        files->tools,
        &(struct tool_request){
            .origin.tool = tool, .arguments = arguments, .environments = &environments, .whole_file = true},
        on_done, wanted);
}

void files_read(struct files *files, struct rpc_request *request, const cJSON *params)
{
    if (json_text(params, "path"))
        start(files, "read_file", request, params);
    else
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"path\" must be a string");
}

void files_write(struct files *files, struct rpc_request *request, const cJSON *params)
{
    if (!json_text(params, "path") || !json_text(params, "content"))
        rpc_refuse(request, RPC_INVALID_PARAMS, "\"path\" and \"content\" must be strings");
    else if (rpc_request_was_repaired(request))
        rpc_refuse(request, RPC_INVALID_PARAMS, "a text can't hold NUL or a broken character");
    else
        start(files, "write_file", request, params);
}

void files_close(struct files *files)
{
    if (!files)
        return;
    tools_close(files->tools);
    for (struct file_request *wanted = LIST_FIRST(&files->running), *next; wanted; wanted = next) {
        next = LIST_NEXT(wanted, link);
        free(wanted);
    }
    free(files);
}
