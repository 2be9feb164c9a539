#include "settings/agents/agent.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "common/file.h"
#include "settings/agents/preset.h"
#include "settings/collect/host_files.h"
#include "settings/collect/secrets.h"
#include "settings/collect/setting.h"
#include "settings/collect/tree.h"

#define WORKSPACE_MARK "$WORKSPACE"

/* The caller owns it. */
static char *expand_pattern(const struct agent *agent, const char *pattern)
{
    const char *mark = strstr(pattern, WORKSPACE_MARK);
    struct buffer whole = {0};

    buffer_append(&whole, pattern, mark ? (size_t)(mark - pattern) : strlen(pattern));
    for (const char *c = agent->all->job.workspace; mark && *c; c++)
        if (!strchr("[]\"' ", *c)) /* Paths of settings lack these. */
            buffer_printf(&whole, "%s%c", strchr("*?\\", *c) ? "\\" : "", *c);
    buffer_add(&whole, mark ? mark + strlen(WORKSPACE_MARK) : "");
    return buffer_take(&whole);
}

bool agent_matches(const struct agent *agent, const cJSON *object, const char *key, const struct node *node)
{
    scoped_text path = json_get(object, key) ? tree_path_of(node) : NULL;
    const cJSON *pattern;

    cJSON_ArrayForEach(pattern, json_get(object, key)) {
        scoped_text whole = expand_pattern(agent, pattern->valuestring);

        if (fnmatch(whole, path, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/* How the paths begin that may come along from a file that has "only". */
static void list_beginnings(const struct agent *agent, const cJSON *row, struct strings *into)
{
    static const char *const keys[] = {"only", "keep", "key_endings", "providers"};
    const cJSON *entry;

    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        cJSON_ArrayForEach(entry, json_get(row, keys[i]))
            strings_add_owned(into, expand_pattern(agent, entry->valuestring));
    cJSON_ArrayForEach(entry, json_get(agent->preset, "logins")) {
        char *path = text_equal(json_text(entry, "file"), json_text(row, "path"))
                         ? text_copy(json_text(entry, "pointer") + (*json_text(entry, "pointer") == '/'))
                         : NULL;

        for (char *slash = path; slash && (slash = strchr(slash, '/'));)
            *slash = '.';
        if (path)
            strings_add_owned(into, path);
    }
    for (size_t i = 0; i < into->count; i++)
        into->items[i][strcspn(into->items[i], "*?[\\")] = '\0';
}

static bool is_within_reach(const struct node *table, const void *context)
{
    const struct strings *beginnings = context;
    scoped_text path = tree_path_of(table);

    for (size_t i = 0; i < beginnings->count; i++)
        if (strncasecmp(path, beginnings->items[i], MIN(strlen(path), strlen(beginnings->items[i]))) == 0)
            return true;
    return false;
}

/* Such a value only names a variable, which the user can give with --env or `credentials`. */
static bool is_reference(const char *text)
{
    return text && fnmatch("?(Bearer )@($+([A-Z0-9_])|@(${|{env:)+([A-Za-z0-9_])})", text, FNM_EXTMATCH) == 0;
}

/* Returns whether anything in the node stays. */
static bool select_node(const struct agent *agent, const cJSON *row, struct node *node)
{
    bool stays = false;

    for (struct node *child = node->first; child && !node->is_left_out; child = child->next)
        stays |= select_node(agent, row, child);
    if (!node->first && !node->is_settled) {
        stays = (!json_get(row, "only") || agent_matches(agent, row, "only", node)) &&
                !agent_matches(agent, row, "without", node);
        node->is_settled = agent_matches(agent, row, "keep", node) || (stays && is_reference(node->text));
    }
    node->is_left_out |= node->parent && !stays && !node->is_settled;
    return !node->is_left_out;
}

/* A word may show that it is a secret only by the flag before it. */
static bool has_lost_or_secret_word(const struct node *command)
{
    for (const struct node *word = command->first; word; word = word->next) {
        const struct node *next = word->next;

        if (word->is_left_out ||
            (word->text && *word->text == '-' && next && next->text && !next->is_settled &&
             !strchr("-/", *next->text) && name_is_secret(word->text, next->text)))
            return true;
    }
    return command->is_left_out;
}

/* TOML has [server.env] beside [server], and not in it. */
static void leave_out_table(struct node *table)
{
    table->is_left_out = true;
    if (table->kind != NODE_HEADING || !table->name)
        return;

    const size_t length = strlen(table->name) - strlen("]");

    for (struct node *other = table->parent->first; other; other = other->next)
        other->is_left_out |= strncmp(other->name, table->name, length) == 0 && other->name[length] == '.';
}

/* Without one of its words, a hook or an MCP server would do something else, or make the agent refuse the
 * whole file. So it is left out whole. */
static void carry_commands(struct collection *all, struct node *table)
{
    static const char *const parts[] = {"command", "args", "url", "httpUrl", NULL};

    for (struct node *node = table->first; node && !table->is_left_out; node = node->next) {
        if (node->name && text_is_one_of(node->name, parts) && node->kind != NODE_TABLE &&
            has_lost_or_secret_word(node)) {
            scoped_text path = tree_path_of(table);

            leave_out_table(table->parent ? table : node);
            report_left_out(all, path, "its command or address may hold a secret");
        }
    }
    for (struct node *node = table->first; node && !table->is_left_out; node = node->next) {
        if (node->text && !node->is_left_out && text_equal(node->name, "command") &&
            !host_is_changing(all, all->origin))
            host_bring_named(all, node->text);
        carry_commands(all, node);
    }
}

static void write_file(struct agent *agent, const struct agent_file *file)
{
    struct collection *all = agent->all;
    const bool is_there = file->root->first != NULL;
    scoped_buffer text = {0};

    all->origin = file->source;
    select_node(agent, file->row, file->root);
    tree_carry(all, "agent", file->root);
    carry_commands(all, file->root);
    node_merge_json(file->root, json_get(file->row, "set"));
    preset_format(json_text(file->row, "format"))->print(file->root, &text);
    if (file->root->first)
        collection_put(all, HOME_FILE, json_text(file->row, "path"), buffer_text(&text), text.length);
    if (is_there)
        report_carried(all, "agent", NULL);
}

/* Files that commands can change come last, so that none names the server for another file's key. */
static void write_files(struct agent *agent)
{
    const cJSON *row;

    for (int changing = 0; changing <= 1; changing++)
        for (size_t i = 0; i < agent->file_count; i++)
            if (host_is_changing(agent->all, agent->files[i].source) == changing)
                write_file(agent, &agent->files[i]);
    cJSON_ArrayForEach(row, json_get(agent->preset, "files")) {
        scoped_text source = preset_host_path(agent->all, agent->preset, json_text(row, "path"));

        if (!json_text(row, "format"))
            agent_bring(agent->all, source, json_text(row, "path"));
    }
}

static void read_files(struct agent *agent)
{
    const cJSON *row;

    cJSON_ArrayForEach(row, json_get(agent->preset, "files")) {
        const struct format *format = preset_format(json_text(row, "format"));
        scoped_text source = preset_host_path(agent->all, agent->preset, json_text(row, "path"));

        if (!format)
            continue;

        struct node *root = NEW(struct node);
        scoped_strings beginnings = {0};
        const struct node_filter filter = {is_within_reach, &beginnings};

        /* An agent's file of state grows with every project, so tables that no pattern can reach are skipped.
         */
        list_beginnings(agent, row, &beginnings);
        *root = (struct node){NODE_TABLE, .filter = json_get(row, "only") ? &filter : NULL};
        tree_read(agent->all, "agent", source, format, root);
        root->filter = NULL;
        *ARRAY_APPEND(agent->files, agent->file_count) = (struct agent_file){row, TAKE(source), root};
    }
}

static void take_variables(struct agent *agent)
{
    struct collection *all = agent->all;
    const cJSON *entry;

    cJSON_ArrayForEach(entry, json_get(agent->preset, "pass")) {
        const char *name = entry->valuestring, *value = collection_variable(all, name);
        scoped_text origin = text_format("$%s", name);
        scoped_text lower = text_lower(name);

        all->origin = origin;

        scoped_text carried =
            value ? setting_carry(all, &(struct setting){"agent", lower, lower, value}) : NULL;

        if (carried)
            collection_set_variable(all, name, carried);
    }
    cJSON_ArrayForEach(entry, json_get(agent->preset, "set"))
        collection_set_variable(all, entry->string, entry->valuestring);
}

static void agent_free(struct agent *agent)
{
    for (size_t i = 0; i < agent->file_count; i++) {
        node_free_children(agent->files[i].root);
        free(agent->files[i].root);
        free(agent->files[i].source);
    }
    free(agent->files);
    strings_free(&agent->programs);
    cJSON_Delete(agent->preset);
    cJSON_Delete(agent->description);
    agent->all->agent_programs = NULL;
}

int agent_collect(struct collection *all, bool only_describes, cJSON **ret_description, struct error *err)
{
    static const char *const texts[] = {"description", "install", "install_acp", "log_in", "hosts"};
    SCOPED(agent_free) struct agent agent = {all, .description = cJSON_CreateObject()};
    scoped_text real = realpath(all->job.preset, NULL);

    if (real && host_is_changing(all, real))
        return error_say(err, EPERM, "the preset %s lies where commands can change it", real);
    if (preset_read(all, real ? real : all->job.preset, &agent.preset, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        json_set(agent.description, texts[i], json_copy(json_get(agent.preset, texts[i])));
    json_set(agent.description, "wanted_command", json_copy(json_get(agent.preset, "command")));
    json_set(agent.description, "wanted_acp", json_copy(json_get(agent.preset, "acp")));
    all->origin = all->job.preset;
    agent_find_program(&agent, "command");
    agent_find_program(&agent, "acp");
    if (agent.programs.count == 0) /* An empty list would give the login to every program. */
        strings_add(&agent.programs, "/nonexistent");
    all->agent_programs = &agent.programs;
    read_files(&agent);
    take_variables(&agent);
    if (agent_take_logins(&agent, err) < 0)
        return error_result(err);
    if (!only_describes)
        write_files(&agent);
    json_set_strings(agent.description, "warnings", &all->settings.warnings);
    json_set_strings(agent.description, "programs", &agent.programs);
    json_set_flag(agent.description, "can_reach_model", agent.can_reach_model);
    *ret_description = TAKE(agent.description);
    return 0;
}
