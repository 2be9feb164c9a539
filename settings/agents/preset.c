#include "settings/agents/preset.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/listing.h"
#include "settings/collect/host_files.h"

enum {
    PRESET_VERSION = 1
};

/* The types are t for a text, T for a list of texts, m for an object of texts, o for any object, i for a
 * number, and p for a path below the home. A key with `keys` holds such an object, or for L a list of them.
 */
struct key {
    const char *name;
    char type;
    bool is_needed;
    const struct key *keys;
};

static const struct key refresh_keys[] = {
    {"host", 't', true}, {"path", 't', true}, {"field", 't', true}, {"expires", 't'}, {0}};
static const struct key login_keys[] = {{"env", 't'},
                                        {"file", 'p'},
                                        {"pointer", 't'},
                                        {"hosts", 'T'},
                                        {"base_url", 'T'},
                                        {"refresh", 'o', false, refresh_keys},
                                        {0}};
static const struct key file_keys[] = {{"path", 'p', true},  {"format", 't'},    {"only", 'T'},
                                       {"without", 'T'},     {"keep", 'T'},      {"set", 'o'},
                                       {"key_endings", 'T'}, {"providers", 'T'}, {0}};
static const struct key preset_keys[] = {{"version", 'i', true},
                                         {"description", 't'},
                                         {"command", 'T', true},
                                         {"acp", 'T'},
                                         {"install", 't'},
                                         {"install_acp", 't'},
                                         {"log_in", 't'},
                                         {"executables", 'T'},
                                         {"hosts", 'T'},
                                         {"folders", 'T'},
                                         {"moved", 'm'},
                                         {"pass", 'T'},
                                         {"set", 'm'},
                                         {"files", 'L', false, file_keys},
                                         {"logins", 'L', false, login_keys},
                                         {0}};

const struct format *preset_format(const char *name)
{
    static const struct format *const formats[] = {&json_format, &toml_format, &yaml_format, &ini_format,
                                                   &env_format};

    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (text_equal(formats[i]->name, name))
            return formats[i];
    return NULL;
}

static bool holds_only_texts(const cJSON *value)
{
    const cJSON *member;

    cJSON_ArrayForEach(member, value)
        if (!cJSON_IsString(member))
            return false;
    return true;
}

/* Returns what the value should have been, or NULL if it is that. */
static const char *find_mismatch(const cJSON *value, char type)
{
    scoped_text whole = cJSON_IsString(value) ? path_normalise("/", value->valuestring) : NULL;

    switch (type) {
    case 't':
        return whole ? NULL : "a text";
    case 'p':
        return whole && whole[1] && text_equal(whole + 1, value->valuestring)
                   ? NULL
                   : "a path below the home, such as .agent/settings.json";
    case 'i':
        return json_is_integer(value) ? NULL : "a whole number";
    case 'T':
        return cJSON_IsArray(value) && holds_only_texts(value) ? NULL : "a list of texts";
    case 'L':
        return cJSON_IsArray(value) ? NULL : "a list";
    case 'm':
        return cJSON_IsObject(value) && holds_only_texts(value) ? NULL : "an object of texts";
    default:
        return cJSON_IsObject(value) ? NULL : "an object";
    }
}

static int check_object(const cJSON *object, const struct key *keys, struct error *err)
{
    const cJSON *member, *item;

    for (const struct key *key = keys; key->name; key++)
        if (key->is_needed && !json_get(object, key->name))
            return error_say(err, EINVAL, "\"%s\" is missing", key->name);
    if (!cJSON_IsObject(object))
        return error_say(err, EINVAL, "each must be an object");
    cJSON_ArrayForEach(member, object) {
        const struct key *key = keys;

        while (key->name && !text_equal(key->name, member->string))
            key++;
        if (!key->name)
            return error_say(err, EINVAL, "there is no key \"%s\"", member->string);
        if (find_mismatch(member, key->type))
            return error_say(err, EINVAL, "\"%s\" must be %s", key->name, find_mismatch(member, key->type));
        if (key->keys && key->type == 'o' && check_object(member, key->keys, err) < 0)
            return error_wrap(err, "%s", key->name);
        cJSON_ArrayForEach(item, (key->keys && key->type == 'L' ? member : NULL))
            if (check_object(item, key->keys, err) < 0)
                return error_wrap(err, "%s", key->name);
    }
    return 0;
}

static bool is_json_file(const cJSON *preset, const char *path)
{
    const cJSON *file;

    cJSON_ArrayForEach(file, json_get(preset, "files"))
        if (text_equal(json_text(file, "path"), path))
            return text_equal(json_text(file, "format"), "json");
    return false;
}

static bool names_program(const cJSON *words)
{
    return words->child && *words->child->valuestring;
}

static int check_meaning(const cJSON *preset, struct error *err)
{
    const cJSON *row;

    if (json_integer(preset, "version", 0) != PRESET_VERSION)
        return error_say(err, EINVAL, "this Postern reads presets of version %d", PRESET_VERSION);
    if (!names_program(json_get(preset, "command")) ||
        (json_get(preset, "acp") && !names_program(json_get(preset, "acp"))))
        return error_say(err, EINVAL, "\"command\" and \"acp\" must name a program");
    cJSON_ArrayForEach(row, json_get(preset, "folders"))
        if (find_mismatch(row, 'p'))
            return error_say(err, EINVAL, "each of \"folders\" must be %s", find_mismatch(row, 'p'));
    cJSON_ArrayForEach(row, json_get(preset, "set"))
        if (!*row->string || strchr(row->string, '='))
            return error_say(err, EINVAL, "set: \"%s\" is no name for a variable", row->string);
    cJSON_ArrayForEach(row, json_get(preset, "files")) {
        if (json_text(row, "format") ? !preset_format(json_text(row, "format")) : cJSON_GetArraySize(row) > 1)
            return error_say(err, EINVAL, "files: %s needs a \"format\": json, toml, yaml, ini or env",
                             json_text(row, "path"));
        if (json_get(row, "set") && !text_equal(json_text(row, "format"), "json"))
            return error_say(err, EINVAL, "files: \"set\" is for JSON files");
    }
    cJSON_ArrayForEach(row, json_get(preset, "logins")) {
        if (!json_get(row, "hosts") && !json_get(row, "base_url") && !json_get(row, "refresh"))
            return error_say(err, EINVAL, "logins: each needs \"hosts\", \"base_url\" or \"refresh\"");
        if (json_text(row, "env")
                ? json_get(row, "file") || json_get(row, "pointer") || json_get(row, "refresh")
                : !json_text(row, "pointer") || !is_json_file(preset, json_text(row, "file")))
            return error_say(
                err, EINVAL,
                "logins: each has either \"env\", or a \"pointer\" and a JSON \"file\" that \"files\" lists");
    }
    return 0;
}

int preset_read(struct collection *all, const char *path, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};
    scoped_buffer strict = {0};
    scoped_json preset = NULL;
    const int found = host_read_text(all, path, &text, err);

    if (found == 0)
        return error_say(err, ENOENT, "there is no preset %s", path);
    json_make_strict(buffer_text(&text), &strict);
    if (found < 0 || json_parse(buffer_text(&strict), strict.length, &preset, err) < 0 ||
        check_object(preset, preset_keys, err) < 0 || check_meaning(preset, err) < 0)
        return error_wrap(err, "the preset %s", path);
    *ret = TAKE(preset);
    return 0;
}

char *preset_host_path(struct collection *all, const cJSON *preset, const char *below_home)
{
    const cJSON *move;

    cJSON_ArrayForEach(move, json_get(preset, "moved")) {
        const char *rest = path_below(below_home, move->string),
                   *to = move->valuestring + (*move->valuestring == '$');
        scoped_text variable = text_copy_part(to, strcspn(to, "/"));
        const char *set = rest ? collection_variable(all, variable) : NULL;
        scoped_text moved = set ? text_format("%s%s/%s", set, to + strlen(variable), rest) : NULL;
        char *path = moved ? host_path(all, moved) : NULL;

        if (path)
            return path;
    }
    return host_path_in_home(all, below_home);
}

static void list_folders_of(struct collection *all, const char *path, const char *name)
{
    scoped_json preset = NULL;
    const cJSON *folder;

    if (preset_read(all, path, &preset, &(struct error){0}) < 0)
        return;
    cJSON_ArrayForEach(folder, json_get(preset, "folders")) {
        scoped_text moved = preset_host_path(all, preset, folder->valuestring);
        scoped_text usual = path_join(all->job.home, folder->valuestring);

        /* These change all the time, so they are not watched, and the supervisor resolves them. */
        strings_add(&all->settings.agent_folders, moved);
        strings_add(&all->settings.agent_folders, name);
        if (!text_equal(moved, usual)) {
            strings_add(&all->settings.agent_folders, usual);
            strings_add(&all->settings.agent_folders, name);
        }
    }
}

void presets_list_folders(struct collection *all)
{
    scoped_text config = host_path_in_home(all, ".config/postern");
    scoped_strings folders = {0};

    preset_folders(config, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        scoped_strings names = {0};

        collection_watch(all, folders.items[i]);
        (void)folder_list(AT_FDCWD, folders.items[i], &names);
        for (size_t k = 0; k < names.count; k++) {
            scoped_text path = path_join(folders.items[i], names.items[k]);
            scoped_text name = preset_name(names.items[k]);

            if (name)
                list_folders_of(all, path, name);
        }
    }
}
