#include "state/grant_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "common/store.h"
#include "state/places.h"

#define FOLDER "grants"

char *grant_store_path(const char *workspace)
{
    return place_workspace_file(FOLDER, workspace);
}

int grant_file_read(const char *path, struct grants *into, struct error *err)
{
    scoped_json content = NULL;
    const cJSON *item;

    if (store_read(AT_FDCWD, path, &content, err) < 0)
        return error_result(err);
    if (content && !cJSON_IsArray(json_get(content, "grants")))
        return error_say(err, EBADMSG, "%s is damaged; mend or remove it: it has no list of grants", path);
    cJSON_ArrayForEach(item, json_get(content, "grants")) {
        struct grant *grant;

        if (grant_from_json(item, &grant, err) < 0)
            return error_wrap(err, "%s is damaged; mend or remove it", path);
        if (grant_has_expired(grant))
            grant_free(grant);
        else
            grants_add(into, grant);
    }
    return 0;
}

cJSON *grant_file_content(const struct grants *grants, bool only_of_session)
{
    cJSON *content = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(content, "grants");

    MAP_FOREACH(entry, &grants->by_id)
        if (!only_of_session || ((const struct grant *)entry->value)->scope == GRANT_SESSION)
            cJSON_AddItemToArray(list, grant_to_json(entry->value));
    return content;
}

static int grant_file_write(const char *path, const struct grants *grants, struct error *err)
{
    scoped_json content = grant_file_content(grants, false);

    return store_write(AT_FDCWD, path, content, err);
}

static int list_files(struct strings *paths, struct error *err)
{
    scoped_text folder = text_format("%s/" FOLDER, place_state());
    scoped_strings names = {0};
    const int result = folder_list(AT_FDCWD, folder, &names);

    if (result < 0)
        return result == -ENOENT || result == -ENOTDIR ? 0 : error_set(err, -result, "list %s", folder);
    for (size_t i = 0; i < names.count; i++)
        if (text_ends_with(names.items[i], ".json"))
            strings_add_owned(paths, text_format("%s/%s", folder, names.items[i]));
    return 0;
}

static int lock_store(struct error *err)
{
    scoped_text folder = text_format("%s/" FOLDER, place_state());

    return store_lock_folder(folder, err);
}

int grant_store_list(const char *workspace, struct grants *into, struct error *err)
{
    scoped_strings paths = {0};

    if (workspace) {
        strings_add_owned(&paths, grant_store_path(NULL));
        strings_add_owned(&paths, grant_store_path(workspace));
    } else if (list_files(&paths, err) < 0) {
        return error_result(err);
    }
    for (size_t i = 0; i < paths.count; i++)
        if (grant_file_read(paths.items[i], into, err) < 0)
            return error_result(err);
    return 0;
}

int grant_store_add(const struct grant *grant, struct error *err)
{
    scoped_text path = grant_store_path(grant->workspace);
    scoped_fd lock = lock_store(err);
    scoped_grants grants = {0};

    if (lock < 0 || grant_file_read(path, &grants, err) < 0)
        return error_result(err);
    for (const struct grant *same; (same = grants_find_subject(&grants, grant->kind, grant->subject, false));)
        grant_free(grants_take(&grants, same->id));
    grants_add(&grants, grant_copy(grant));
    return grant_file_write(path, &grants, err);
}

int grant_store_revoke(const char *id, struct grant **ret, struct error *err)
{
    scoped_fd lock = lock_store(err);
    scoped_strings paths = {0};
    bool unreadable = false;

    if (lock < 0 || list_files(&paths, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < paths.count; i++) {
        scoped_grants grants = {0};

        if (grant_file_read(paths.items[i], &grants, err) < 0) {
            unreadable = true; /* The grant may yet be in another file. */
        } else if (grants_get(&grants, id)) {
            struct grant *grant = grants_take(&grants, id);
            const int result = grant_file_write(paths.items[i], &grants, err);

            if (ret && result == 0)
                *ret = TAKE(grant);
            grant_free(grant);
            return result;
        }
    }
    return unreadable ? error_result(err) : error_say(err, ENOENT, "there is no saved grant \"%s\"", id);
}
