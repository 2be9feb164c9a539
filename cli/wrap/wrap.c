#include "cli/wrap/wrap.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/frontend/frontend.h"
#include "cli/output.h"
#include "cli/settings_rows.h"
#include "common/embed.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/status.h"
#include "policy/pattern.h"
#include "settings/settings.h"
#include "state/places.h"

EMBED_TEXT(help, "cli/wrap/help.txt");

/* Adds each preset's name, and its file to `files`. An earlier folder's hides a later one's. */
static void find_presets(struct strings *names, struct strings *files)
{
    scoped_strings folders = {0};

    preset_folders(place_config(), &folders);
    for (size_t i = 0; i < folders.count; i++) {
        scoped_strings entries = {0};

        (void)folder_list(AT_FDCWD, folders.items[i], &entries);
        for (size_t k = 0; k < entries.count; k++) {
            scoped_text name = preset_name(entries.items[k]);

            if (name && !strings_contain(names, name)) {
                strings_add(names, name);
                strings_add_owned(files, path_join(folders.items[i], entries.items[k]));
            }
        }
    }
}

static bool is_logged_in(const cJSON *agent)
{
    return json_flag(agent, "can_reach_model") || !json_text(agent, "log_in");
}

static void list_preset(struct options *options, const char *name, const char *file, bool json)
{
    scoped_json agent = NULL;
    cJSON *row = cJSON_CreateObject();
    struct error err;

    options->preset = file;

    const bool has_fault = settings_query(options, "describe", &agent, &err) < 0;
    const char *state = has_fault                     ? "faulty"
                        : !json_get(agent, "command") ? "not installed"
                        : !is_logged_in(agent)        ? "not logged in"
                                                      : "ready";
    scoped_text line =
        text_format("%-10s %-14s %-12s %s", name, state, json_text_or(agent, "description", ""), file);
    scoped_text safe = text_escape(line);

    if (has_fault)
        tell_user("%s", err.text);
    json_set_text(row, "name", name);
    json_set_text(row, "description", json_text(agent, "description"));
    json_set_text(row, "state", state);
    json_set_text(row, "file", file);
    if (json)
        print_json_line(TAKE(row));
    else
        puts(safe);
    cJSON_Delete(row);
}

static int check_agent(const cJSON *agent, const char *name, bool acp, struct error *err)
{
    const cJSON *wanted = json_get(agent, acp ? "wanted_acp" : "wanted_command"), *warning;
    const char *install = json_text_or(agent, acp ? "install_acp" : "install", json_text(agent, "install"));

    if (!wanted)
        return error_say(err, EINVAL, "the preset %s has no \"acp\" command", name);
    if (!json_get(agent, acp ? "acp" : "command"))
        return error_say(err, ENOENT, "%s is not on your PATH, outside the workspace; install it%s%s",
                         wanted->child->valuestring, install ? " with: " : "", install ? install : "");
    if (is_logged_in(agent))
        return 0;
    cJSON_ArrayForEach(warning, json_get(agent, "warnings")) /* The login's file may be what is broken. */
        tell_user("%s", warning->valuestring);
    return error_say(err, EACCES, "%s is not logged in; outside Postern, %s", name,
                     json_text(agent, "log_in"));
}

static int add_rules(cJSON *rules, const cJSON *agent, const char *key, bool private, struct error *err)
{
    const cJSON *host;

    cJSON_ArrayForEach(host, json_get(agent, key)) {
        if (pattern_parse(host->valuestring, PORTS_WEB, &(struct pattern){0}, err) < 0)
            return error_wrap(err, "\"%s\"", host->valuestring);

        cJSON *rule = cJSON_CreateObject();

        json_set(rule, "host", json_copy(host));
        json_set(rule, "programs", json_copy(json_get(agent, "programs")));
        if (private)
            json_set_flag(rule, "private", true);
        cJSON_AddItemToArray(rules, rule);
    }
    return 0;
}

/* Returns a descriptor that the session inherits. */
static int write_policy(const char *preset, const cJSON *agent, struct error *err)
{
    scoped_json policy = cJSON_CreateObject();
    cJSON *rules = cJSON_AddArrayToObject(cJSON_AddObjectToObject(policy, "network"), "allow");
    scoped_fd file = memfd_create("preset", 0);

    if (add_rules(rules, agent, "servers", true, err) < 0)
        return error_wrap(err, "the agent's base URL");
    if (add_rules(rules, agent, "hosts", false, err) < 0)
        return error_wrap(err, "the preset %s", preset);

    scoped_text text = json_print(policy);

    return file < 0 || fd_write_all(file, text, strlen(text)) < 0
               ? error_set(err, errno, "write the preset's policy")
               : fd_take(&file);
}

/* `given` is the command line from its first option on. */
static int start(const struct options *options, const cJSON *agent, char **given, size_t option_count,
                 bool acp, struct error *err)
{
    scoped_fd policy = write_policy(options->preset, agent, err);
    scoped_strings words = {0};
    const cJSON *port, *key;

    if (policy < 0)
        return policy;
    cJSON_ArrayForEach(key, json_get(agent, "unsent"))
        if (!strings_contain(&options->env, key->valuestring))
            tell_user(
                "your base URL is local or not HTTPS, so it gets a placeholder for %s; if it needs the real "
                "key, add --env %s",
                key->valuestring, key->valuestring);
    strings_add_owned(&words, postern_path());
    strings_add(&words, acp ? "acp" : "run");
    for (size_t i = 0; i < option_count; i++)
        if (!text_equal(given[i], "--acp") && !text_equal(given[i], "--"))
            strings_add(&words, given[i]);
    strings_add_owned(&words, text_format("--preset=%s", options->preset));
    strings_add_owned(&words, text_format("--tool-policy=/dev/fd/%d", policy));
    cJSON_ArrayForEach(port, json_get(agent, "host_ports"))
        if (!strings_contain(&options->host_ports, port->valuestring))
            strings_add_owned(&words, text_format("--host-port=%s", port->valuestring));
    strings_add(&words, "--");
    json_get_strings(agent, acp ? "acp" : "command", &words);
    for (size_t i = 1; i < options->words.count; i++)
        strings_add(&words, options->words.items[i]);
    execv(words.items[0], words.items);
    return error_set(err, errno, "start %s", words.items[0]);
}

static int choose_preset(struct options *options, const struct strings *names, const struct strings *files,
                         struct error *err)
{
    scoped_text known = strings_join(names, ", ");

    if (options->preset || options->tool_policy)
        return error_say(err, EINVAL, "`wrap` sets --preset and --tool-policy itself");
    if (options->words.count == 0)
        return error_say(err, EINVAL, "`wrap` needs a preset: %s", known);
    for (size_t i = 0; i < names->count; i++)
        if (text_equal(names->items[i], options->words.items[0]))
            options->preset = files->items[i];
    return options->preset
               ? 0
               : error_say(err, ENOENT, "there is no preset %s; name one of %s, or write %s/presets/%s.json",
                           options->words.items[0], known, place_config(), options->words.items[0]);
}

int command_wrap(int argc, char **argv)
{
    bool list = false, json = false, acp = false;
    const struct flag flags[] = {
        {"--list", .on = &list}, {"--json", .on = &json}, {"--acp", .on = &acp}, {0}};
    scoped_options options = {0};
    scoped_strings names = {0};
    scoped_strings files = {0};
    scoped_json agent = NULL;
    struct error err;

    if (options_parse(&(struct flag_syntax){help, flags, .words_end_flags = true}, false, argc, argv,
                      &options, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    if (list ? options.words.count > 0 : json) {
        tell_user("--list takes no preset, and --json goes with --list");
        return EXIT_USAGE;
    }
    find_presets(&names, &files);
    for (size_t i = 0; list && i < names.count; i++)
        list_preset(&options, names.items[i], files.items[i], json);
    if (list)
        return 0;
    if (choose_preset(&options, &names, &files, &err) == 0 &&
        settings_query(&options, "describe", &agent, &err) == 0 &&
        check_agent(agent, options.words.items[0], acp, &err) == 0)
        start(&options, agent, argv + 1, (size_t)argc - 1 - options.words.count, acp, &err);
    return command_fail(EXIT_NOTHING_RAN, &err);
}
