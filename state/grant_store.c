#include "state/grant_store.h"

#include <errno.h>
#include <fcntl.h>

#include "common/fd.h"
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

int grant_file_write(const char *path, const struct grants *grants, struct error *err)
{
    scoped_json content = grant_file_content(grants, false);

    return store_write(AT_FDCWD, path, content, err);
}

int grant_store_lock(struct error *err)
{
    scoped_text folder = text_format("%s/" FOLDER, place_state());

    return store_lock_folder(folder, STORE_LOCK_WAIT_MS, err);
}

int grant_store_list(const char *workspace, struct grants *into, struct error *err)
{
    scoped_text everywhere = grant_store_path(NULL);
    scoped_text own = grant_store_path(workspace);

    return grant_file_read(everywhere, into, err) < 0 ? error_result(err) : grant_file_read(own, into, err);
}

int grant_store_add(const struct grant *grant, struct error *err)
{
    scoped_text path = grant_store_path(grant->workspace);
    scoped_fd lock = grant_store_lock(err);
    scoped_grants grants = {0};

    if (lock < 0 || grant_file_read(path, &grants, err) < 0)
        return error_result(err);
    for (const struct grant *same; (same = grants_find_subject(&grants, grant->kind, grant->subject, false));)
        grant_free(grants_take(&grants, same->id));
    grants_add(&grants, grant_copy(grant));
    return grant_file_write(path, &grants, err);
}
