#include "supervisor/frontend/rights.h"

#include <errno.h>
#include <fcntl.h>

#include "common/store.h"
#include "common/work.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"

enum {
    ENTRIES_MAX = 4096
};

struct rights {
    char *path; /* NULL if nothing is stored. */
    cJSON *stored;
    cJSON *agents, *environments; /* Within `stored`. */
    bool is_save_due;
};

static cJSON *object_within(cJSON *object, const char *key)
{
    if (!cJSON_IsObject(json_get(object, key)))
        json_set(object, key, cJSON_CreateObject());
    return json_get(object, key);
}

int rights_open(bool is_stored, struct rights **ret, struct error *err)
{
    scoped_text folder = place_session(recorder_session());
    scoped_text path = is_stored ? text_format("%s/ledger.json", folder) : NULL;
    cJSON *stored = NULL;

    if (path && store_read(AT_FDCWD, path, &stored, err) < 0)
        return error_result(err);
    stored = stored ? stored : cJSON_CreateObject();
    *ret = NEW(struct rights);
    **ret = (struct rights){TAKE(path), stored, object_within(stored, "agents"),
                            object_within(stored, "environments")};
    return 0;
}

void rights_free(struct rights *rights)
{
    if (!rights)
        return;
    cJSON_Delete(rights->stored);
    free(rights->path);
    free(rights);
}

static void save_now(void *context)
{
    struct rights *rights = context;

    rights->is_save_due = false;
    disk_store(rights->path, json_copy(rights->stored), "a resume will not have what the agents were given");
}

/* Changes that come while the disk is busy share one copy. */
static void save(struct rights *rights)
{
    if (rights->path && !rights->is_save_due)
        disk_queue(NULL, save_now, rights);
    rights->is_save_due = true;
}

void rights_describe(const struct rights *rights, cJSON *fields)
{
    json_set(fields, "agents", json_copy(rights->agents));
    json_set(fields, "environments", json_copy(rights->environments));
}

static void add_paths(cJSON *entry, const char *key, const struct strings *paths)
{
    scoped_strings held = {0};

    json_get_strings(entry, key, &held);
    for (size_t i = 0; i < paths->count; i++)
        if (!strings_contain(&held, paths->items[i]))
            strings_add(&held, paths->items[i]);
    json_set_strings(entry, key, &held);
}

void rights_grant(struct rights *rights, const char *agent, const struct file_rights *granted)
{
    if (granted->read.count == 0 && granted->write.count == 0)
        return;

    cJSON *entry = object_within(rights->agents, agent ? agent : "");

    add_paths(entry, "read", &granted->read);
    add_paths(entry, "write", &granted->write);
    save(rights);
}

static void keep_granted(const struct rights *rights, const char *agent, const cJSON *claimed,
                         const char *key, struct strings *into)
{
    scoped_strings granted = {0};
    const cJSON *item;

    cJSON_ArrayForEach(item, rights->agents)
        if (agent_descends_from(agent ? agent : "", item->string))
            json_get_strings(item, key, &granted);
    cJSON_ArrayForEach(item, json_get(claimed, key))
        if (strings_contain(&granted, item->valuestring) && !strings_contain(into, item->valuestring))
            strings_add(into, item->valuestring);
}

void rights_narrow(const struct rights *rights, const char *agent, const cJSON *claimed,
                   struct file_rights *ret)
{
    keep_granted(rights, agent, claimed, "read", &ret->read);
    keep_granted(rights, agent, claimed, "write", &ret->write);
}

int rights_set_plan(struct rights *rights, const char *agent, bool plan, bool plan_changes, struct error *err)
{
    if (cJSON_GetArraySize(rights->agents) > ENTRIES_MAX)
        return error_say(err, EPROTO, "more agents than there can be");
    json_set_flag(object_within(rights->agents, agent), "plan", plan);
    json_set_flag(object_within(rights->agents, agent), "plan_changes", plan_changes);
    save(rights);
    return 0;
}

void rights_forget(struct rights *rights, const char *agent)
{
    if (agents_forget(rights->agents, agent))
        save(rights);
}

int rights_keep_workspace(struct rights *rights, const char *environment, const char *workspace,
                          struct error *err)
{
    if (cJSON_GetArraySize(rights->environments) > ENTRIES_MAX)
        return error_say(err, EPROTO, "more environments than there can be");
    json_set_text(rights->environments, environment, workspace);
    save(rights);
    return 0;
}

const char *rights_workspace(const struct rights *rights, const char *environment)
{
    return json_text(rights->environments, environment);
}
