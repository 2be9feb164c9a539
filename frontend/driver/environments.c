/* Making an environment ready for the agent: its set-up command, then its instruction files and skills. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/file.h"
#include "frontend/driver/agents.h"
#include "frontend/driver/parts.h"
#include "frontend/frontend.h"
#include "frontend/supervisor/link.h"

enum {
    ENVIRONMENTS_MAX = 64,
    INSTRUCTIONS_BYTES_MAX = 32 * 1024, /* Of one file. */
};

struct preparation {
    struct driver *driver;
    char *name, *workspace;
    struct tool_run *run;
    cJSON *listing;       /* What the instructions tool has found. */
    struct strings paths; /* Of the instruction files that are quoted. */
    size_t paths_read;
    cJSON *instructions;
    bool ready;
};

static void restore_next(struct driver *driver);
static void read_next(struct preparation *preparation);

static void preparation_free(void *pointer)
{
    struct preparation *preparation = pointer;

    if (preparation->run)
        tool_run_cancel(preparation->run, CALL_CANCELLED);
    strings_free(&preparation->paths);
    cJSON_Delete(preparation->instructions);
    cJSON_Delete(preparation->listing);
    free(preparation->name);
    free(preparation->workspace);
    free(preparation);
}

static cJSON *event_about(const struct preparation *environment, const char *type)
{
    cJSON *event = json_typed(type);

    json_set_text(event, "environment", environment->name);
    json_set_text(event, "name", environment->name);
    json_set_text(event, "workspace", environment->workspace);
    return event;
}

static void add_instructions(struct preparation *preparation, const char *path, const char *text)
{
    cJSON *file = cJSON_CreateObject();

    json_set_text(file, "path", path);
    json_set_text(file, "text", text);
    cJSON_AddItemToArray(preparation->instructions, file);
}

static void become_ready(struct preparation *preparation)
{
    struct driver *driver = preparation->driver;
    const char *here = json_text(session_facts(), "here");
    cJSON *news = json_typed("environment");
    const cJSON *other;

    cJSON_ArrayForEach(other, json_get(preparation->listing, "others"))
        add_instructions(preparation, cJSON_GetStringValue(other), NULL);
    json_set(news, "skills", cJSON_DetachItemFromObjectCaseSensitive(preparation->listing, "skills"));
    preparation->ready = true;
    json_set_text(news, "name", preparation->name);
    json_set_text(news, "workspace", preparation->workspace);
    if (here && path_is_within(here, preparation->workspace) && !text_equal(here, preparation->workspace))
        json_set_text(news, "current_folder", here);
    json_set(news, "instructions", TAKE(preparation->instructions));
    link_send(driver, news, NULL, 0);
    if (!text_equal(preparation->name, "main")) {
        if (driver->phase != DRIVER_STARTING) /* A restored one is kept already. */
            environments_tell("environment.keep", preparation->name);
        events_emit(driver, event_about(preparation, "environment.ready"));
    }
    if (driver->phase == DRIVER_STARTING)
        restore_next(driver);
}

static void run_tool(struct preparation *preparation, const char *tool, const char *key, const char *value,
                     tool_done_handler *on_done)
{
    scoped_strings environments = {0};
    scoped_json arguments = cJSON_CreateObject();
    const struct tool_request request = {.origin = {.id = tools_has(tool) ? NULL : tool, .tool = tool},
                                         .arguments = arguments,
                                         .environments = &environments,
                                         .whole_file = !text_equal(tool, "shell")};

    strings_add(&environments, preparation->name);
    json_set_text(arguments, key, value);
    preparation->run = tools_start(preparation->driver->tools, &request, on_done, preparation);
}

static char *instructions_text(const struct buffer *bytes)
{
    const char *text = buffer_text(bytes);
    const size_t mark = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    const size_t length = bytes->length - mark;

    if (length <= INSTRUCTIONS_BYTES_MAX)
        return utf8_repair(text + mark, length);

    scoped_text head = utf8_repair(text + mark, INSTRUCTIONS_BYTES_MAX);

    return text_format("%s\n[%zu more bytes are left out; read the file for the rest]", head,
                       length - INSTRUCTIONS_BYTES_MAX);
}

static void on_read(void *context, const struct tool_result *result)
{
    struct preparation *preparation = context;
    const char *path = preparation->paths.items[preparation->paths_read++];

    preparation->run = NULL;
    if (!result->failed && result->bytes) {
        scoped_text text = instructions_text(result->bytes);

        add_instructions(preparation, path, text);
    } else {
        notice("%s is left out: %s", path, result->text);
    }
    read_next(preparation);
}

static void read_next(struct preparation *preparation)
{
    if (preparation->paths_read < preparation->paths.count)
        run_tool(preparation, "read_file", "path", preparation->paths.items[preparation->paths_read],
                 on_read);
    else
        become_ready(preparation);
}

static void on_listed(void *context, const struct tool_result *result)
{
    struct preparation *preparation = context;

    preparation->run = NULL;
    if (result->failed || json_parse(buffer_text(result->bytes), result->bytes->length, &preparation->listing,
                                     &(struct error){0}) < 0)
        notice("AGENTS.md files are left out: %s", result->text);
    if (json_flag(preparation->listing, "has_more_skills"))
        notice("the repository's skills past the first 100 are left out");
    json_get_strings(preparation->listing, "quoted", &preparation->paths);
    read_next(preparation);
}

static void read_instructions(struct preparation *preparation)
{
    run_tool(preparation, INSTRUCTIONS_TOOL, "path", json_text_or(session_facts(), "here", ""), on_listed);
}

void environments_tell(const char *type, const char *name)
{
    cJSON *message = json_typed(type);

    json_set_text(message, "name", name);
    supervisor_tell(message);
}

static void on_set_up(void *context, const struct tool_result *result)
{
    struct preparation *preparation = context;

    preparation->run = NULL;
    if (!result->failed) {
        read_instructions(preparation);
        return;
    }

    cJSON *event = event_about(preparation, "environment.failed");

    json_set_text(event, "error", result->text);
    map_remove(&preparation->driver->environments, preparation->name);
    environments_tell("environment.close", preparation->name);
    events_emit(preparation->driver, event);
    preparation_free(preparation);
}

int environments_open(const char *name, const char *workspace, char **ret_workspace, struct error *err)
{
    cJSON *request = json_typed(workspace ? "environment.add" : "environment.open");
    scoped_message reply = {0};

    json_set_text(request, "name", name);
    json_set_text(request, "workspace", workspace);
    if (supervisor_ask(request, &reply, err) < 0)
        return error_result(err);
    *ret_workspace = text_copy(json_text(reply.body, "workspace"));
    return 0;
}

static void prepare(struct driver *driver, const char *name, const char *workspace, const char *setup)
{
    struct preparation *preparation = NEW(struct preparation);

    *preparation = (struct preparation){driver, text_copy(name), text_copy(workspace),
                                        .instructions = cJSON_CreateArray()};
    map_put(&driver->environments, name, preparation);
    if (setup && *setup)
        run_tool(preparation, "shell", "command", setup, on_set_up);
    else
        read_instructions(preparation);
}

int driver_add_environment(struct driver *driver, const char *name, const char *workspace, const char *setup,
                           struct error *err)
{
    scoped_text real = NULL;

    if (!agent_name_is_valid(name))
        return error_say(err, EINVAL, "an environment's name has 1 to %d letters, digits, \"_\" or \"-\"",
                         AGENT_NAME_MAX);
    if (workspace && strlen(workspace) > PATH_BYTES_MAX)
        return error_say(err, EINVAL, "the workspace is longer than a path can be");
    if (driver->environments.count >= ENVIRONMENTS_MAX)
        return error_say(err, ENOSPC, "a session has at most %d environments", ENVIRONMENTS_MAX);
    if (environments_open(name, workspace, &real, err) < 0)
        return error_result(err);
    prepare(driver, name, real, setup);
    return 0;
}

/* One at a time, so that the agent learns of them in their old order. Set-up commands don't run again. */
static void restore_next(struct driver *driver)
{
    const cJSON *stored;

    while (
        (stored = cJSON_GetArrayItem(json_get(session_facts(), "environments"), driver->restored_count++))) {
        struct error err;

        if (driver_add_environment(driver, stored->string, NULL, NULL, &err) == 0)
            return;
        notice("the environment %s is left out: %s", stored->string, err.text);
    }
    driver_on_environments_settled(driver);
}

void environments_begin(struct driver *driver)
{
    prepare(driver, "main", json_text(session_facts(), "workspace"), NULL);
}

bool environments_has_ready(const struct driver *driver, const char *name)
{
    const struct preparation *preparation = map_get(&driver->environments, name);

    return preparation && preparation->ready;
}

void environments_close(struct driver *driver)
{
    map_free(&driver->environments, preparation_free);
}
