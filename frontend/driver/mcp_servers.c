/* The configured MCP servers. Each is one long call in an environment of its own, and the agent gets its
 * pipes. Since nothing stands between the two, plan mode is kept by ending a server that can write.*/
#include <errno.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/fd.h"
#include "common/loop.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"
#include "frontend/frontend.h"
#include "frontend/supervisor/link.h"

enum {
    LAST_WORDS_MAX = 400
};

struct mcp_server {
    struct driver *driver;
    char *name;
    const char *command;
    char *environment; /* NULL if it never started. */
    struct call *call; /* NULL unless it runs. */
    bool writes_workspace;
    int errors;
    struct watch *errors_watch;
    struct buffer last_words; /* The end of its stderr, to explain an exit. */
};

static bool read_errors(struct mcp_server *server)
{
    char bytes[16 * 1024];
    const ssize_t length = read(server->errors, bytes, sizeof bytes);

    if (length > 0)
        buffer_append(&server->last_words, bytes, (size_t)length);
    if (server->last_words.length > LAST_WORDS_MAX)
        buffer_consume(&server->last_words, server->last_words.length - LAST_WORDS_MAX);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        watch_set(server->errors_watch, 0);
    return length > 0;
}

static void on_errors(void *context, UNUSED int events)
{
    read_errors(context);
}

static void end_call(struct mcp_server *server, struct strings *notes)
{
    watch_close(TAKE(server->errors_watch));
    fd_drop(&server->errors);
    if (server->call)
        call_close(TAKE(server->call), CALL_ABANDONED, notes);
}

static void on_server_exit(void *context, int status)
{
    struct mcp_server *server = context;
    struct buffer *words = &server->last_words;
    scoped_strings notes = {0};

    while (read_errors(server))
        continue;
    while (words->length > 0 && words->data[words->length - 1] == '\n')
        buffer_truncate(words, words->length - 1);
    end_call(server, &notes);
    notice("the MCP server %s has ended with status %d%s%s", server->name, status,
           words->length > 0 ? ": " : "", buffer_text(words));
    for (size_t i = 0; i < notes.count; i++)
        notice("MCP server %s: %s", server->name, notes.items[i]);
}

static cJSON *news_of(const struct mcp_server *server)
{
    cJSON *news = json_typed("mcp.server");

    json_set_text(news, "name", server->name);
    json_set_flag(news, "writes_workspace", server->writes_workspace);
    return news;
}

static void tell_failure(const struct mcp_server *server, const char *why)
{
    notice("the MCP server %s did not start: %s", server->name, why);
    link_send(server->driver, news_of(server), NULL, 0);
}

static void on_server_start(void *context, const int *pipes, const char *failure)
{
    struct mcp_server *server = context;

    if (failure) {
        end_call(server, NULL);
        tell_failure(server, failure);
        return;
    }
    link_send(server->driver, news_of(server), pipes, 2);
    server->errors = pipes[2];
    server->errors_watch = watch_new(uv_default_loop(), server->errors, UV_READABLE, on_errors, server);
}

/* The agent hears of it in one `mcp.server`, whether it starts or not. */
static void launch(struct mcp_server *server)
{
    cJSON *fields = cJSON_CreateObject();

    server->writes_workspace = !plan_holds(server->driver->modes, AGENT_ROOT);
    server->call = call_open(
        server->environment,
        &(struct call_origin){.id = server->name, .tool = MCP_SERVER_TOOL, .command = server->command});
    server->call->on_exit = on_server_exit;
    server->call->context = server;
    json_set_flag(fields, "plan", !server->writes_workspace);
    call_start(server->call, fields, on_server_start);
}

int64_t mcp_servers_start(struct driver *driver)
{
    const cJSON *configured;
    int64_t starting = 0;

    cJSON_ArrayForEach(configured, json_get(session_facts(), "mcp_servers")) {
        struct mcp_server *server = NEW(struct mcp_server);
        scoped_text workspace = NULL;
        /* The dot keeps this name apart from those that a client may add, and the number from other servers'.
         */
        scoped_text name = agent_name_is_valid(configured->string)
                               ? text_format("mcp.%s", configured->string)
                               : text_format("mcp..%zu", driver->mcp_servers.count + 1);
        struct error err;

        *server =
            (struct mcp_server){driver, text_copy(configured->string), configured->valuestring, .errors = -1};
        map_put(&driver->mcp_servers, server->name, server);
        if (environments_open(name, NULL, &workspace, &err) < 0) {
            tell_failure(server, err.text);
            continue;
        }
        server->environment = TAKE(name);
        launch(server);
        starting++;
    }
    return starting;
}

void mcp_servers_follow_plan(struct driver *driver)
{
    const bool plan = plan_holds(driver->modes, AGENT_ROOT);

    MAP_FOREACH(entry, &driver->mcp_servers) {
        struct mcp_server *server = entry->value;
        const bool is_starting = server->call && server->call->on_start;

        if (server->writes_workspace != plan)
            continue;
        end_call(server, NULL);
        if (is_starting) /* The agent does not know of it yet, so it would ask for no other. */
            launch(server);
    }
}

int mcp_servers_restart(void *context, struct message *message, struct error *err)
{
    struct driver *driver = context;
    struct mcp_server *server = map_get(&driver->mcp_servers, json_text_or(message->body, "name", ""));

    if (!server || !server->environment)
        return error_say(err, EPROTO, "it named an MCP server that it was never given");
    end_call(server, NULL);
    buffer_free(&server->last_words);
    launch(server);
    return 0;
}

/* ---- Calls of a server's tools */

/* The values may be a body or a credential, which the audit log never holds. */
static char *argument_names(const cJSON *arguments)
{
    scoped_strings names = {0};
    const cJSON *argument;

    cJSON_ArrayForEach(argument, arguments)
        strings_add(&names, argument->string);
    return strings_join(&names, ", ");
}

int mcp_servers_begin_call(struct driver *driver, const char *name, const struct tool_request *request,
                           struct call **ret, struct error *err)
{
    const struct mcp_server *server = map_get(&driver->mcp_servers, name);

    if (!server || !server->call)
        return error_say(err, ENOENT, "the MCP server %.100s does not run", name);
    if (request->plan && server->writes_workspace)
        return error_say(err, EPERM, "the MCP server %s can write the workspace, and this is plan mode",
                         name);

    scoped_text names = argument_names(request->arguments);
    struct call_origin origin = request->origin;

    origin.command = names;

    struct call *call = call_open(server->environment, &origin);

    if (call_begin(call, err) < 0) {
        call_close(call, CALL_ABANDONED, NULL);
        return error_result(err);
    }
    *ret = call;
    return 0;
}

void mcp_servers_add_notes(struct driver *driver, const char *name, struct buffer *text)
{
    const struct mcp_server *server = map_get(&driver->mcp_servers, name);
    scoped_strings notes = {0};

    if (server->call)
        call_drain_notes(server->call, &notes);
    for (size_t i = 0; i < notes.count; i++)
        buffer_printf(text, "\npostern: %s", notes.items[i]);
}

static void server_free(void *pointer)
{
    struct mcp_server *server = pointer;

    end_call(server, NULL);
    buffer_free(&server->last_words);
    free(server->environment);
    free(server->name);
    free(server);
}

void mcp_servers_close(struct driver *driver)
{
    map_free(&driver->mcp_servers, server_free);
}
