#include "settings/collect/collection.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"

enum {
    TICK_MS = 20,          /* The kernel stamps files from a clock that moves at least this often. */
    COARSE_TICK_MS = 2000, /* Some file systems keep only seconds. */
};

void collection_watch_variables(struct collection *all, const char *prefix)
{
    for (size_t i = 0; i < all->settings.variables_read.count; i++)
        if (text_starts_with(prefix, all->settings.variables_read.items[i]))
            return;
    strings_add(&all->settings.variables_read, prefix);
}

const char *collection_variable(struct collection *all, const char *name)
{
    scoped_text prefix = text_format("%s=", name);
    const char *value = getenv(name);

    collection_watch_variables(all, prefix);
    return value && *value ? value : NULL;
}

bool collection_watch(struct collection *all, const char *path)
{
    static int64_t began_ms;
    scoped_text folder = path_parent(path);
    struct timespec now;
    struct stat status;

    if (!began_ms && clock_gettime(CLOCK_REALTIME, &now) == 0)
        began_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;

    const bool is_there = stat(path, &status) == 0;

    if (!is_there && errno == ENOENT && *path == '/' && access(folder, F_OK) < 0) {
        collection_watch(all, folder); /* One look at a missing folder does for all that it would hold. */
        return false;
    }
    if (!map_put(&all->watched, path, all))
        strings_add(&all->settings.files_read, path);
    if (!is_there)
        return false;

    const int64_t age_ms = began_ms - status.st_ctim.tv_sec * 1000 - status.st_ctim.tv_nsec / 1000000;

    /* A time far ahead comes from another machine's clock, and says nothing. */
    all->has_fresh_input |= age_ms > -60000 && age_ms < (status.st_ctim.tv_nsec ? TICK_MS : COARSE_TICK_MS);
    return true;
}

void collection_put(struct collection *all, enum home_file_kind kind, const char *path, const char *bytes,
                    size_t length)
{
    struct home_file file = {(char)kind, all->agent_programs != NULL, .path = (char *)path,
                             .content = {(char *)bytes, length}};
    struct carrier list = {all->settings.home_files};

    if (strchr(path, '\n') || map_put(&all->home_paths, path, all))
        return;
    digest_hex(bytes, length, file.digest);
    home_file_carry(&list, &file);
    all->settings.home_files = list.bytes;
}

void collection_mount(struct collection *all, enum settings_mount_kind kind, const char *source,
                      const char *target)
{
    struct settings *settings = &all->settings;

    for (size_t i = 0; i < settings->mount_count; i++)
        if (text_equal(settings->mounts[i].target, target))
            return;
    *ARRAY_APPEND(settings->mounts, settings->mount_count) =
        (struct settings_mount){kind, text_copy(source), text_copy(target)};
}

void collection_set_variable(struct collection *all, const char *name, const char *value)
{
    strings_add_owned(&all->settings.variables, text_format("%s=%s", name, value));
}

void json_list_once(cJSON *object, const char *key, const char *text)
{
    scoped_strings texts = {0};

    json_get_strings(object, key, &texts);
    if (!strings_contain(&texts, text))
        strings_add(&texts, text);
    json_set_strings(object, key, &texts);
}

char *path_for_user(const struct collection *all, const char *path)
{
    const char *below = *path == '/' ? path_below(path, all->job.home) : NULL;
    scoped_text short_path = below ? path_join("~", below) : text_copy(path);

    return utf8_repair(short_path, strlen(short_path));
}

static void add_row(struct collection *all, const char *key, const char *value, const char *reason)
{
    cJSON *row = cJSON_CreateObject();
    scoped_text origin = path_for_user(all, all->origin);
    scoped_text shown = path_for_user(all, value);

    json_set_text(row, "key", key);
    json_set_text(row, "value", shown);
    json_set_text(row, "origin", origin);
    json_set_text(row, "reason", reason);
    cJSON_AddItemToArray(all->report, row);
}

void report_carried(struct collection *all, const char *what, const char *how)
{
    add_row(all, "settings.carried", what, how);
}

void report_unless_locked(struct collection *all, const char *real)
{
    cJSON *row = cJSON_GetArrayItem(all->report, cJSON_GetArraySize(all->report) - 1);
    scoped_text path = real ? utf8_repair(real, strlen(real)) : NULL;

    json_set_flag(row, "unless_locked", true);
    json_set_text(row, "path", path);
}

void report_left_out(struct collection *all, const char *what, const char *why)
{
    all->edits++;
    add_row(all, "settings.left_out", what, why);
}

void report_unreadable(struct collection *all, const char *tool, const struct error *why)
{
    scoped_text file = path_for_user(all, all->origin);

    report_left_out(all, tool, why->text);
    strings_add_owned(&all->settings.warnings,
                      text_format("%s was left out of the sandbox: %s", file, why->text));
}
