/* The session's own grants, and keeping the saved ones in step with their files. */
#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/work.h"
#include "state/grant_store.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/policy/live_parts.h"

static int record_grant(const char *change, const struct grant *grant)
{
    cJSON *fields = grant_to_json(grant);
    const struct pattern *pattern = &grant->pattern;

    if (grant->kind == GRANT_NETWORK && (pattern->kind == PATTERN_NAME || pattern_is_one_address(pattern))) {
        json_set_text(fields, "host", pattern->host.text);
        if (pattern->ports == PORTS_ONE)
            json_set_integer(fields, "port", pattern->port);
    }
    if (text_equal(change, "revoke") || text_equal(change, "expire"))
        json_set_text(fields, "by", text_equal(change, "revoke") ? "user" : "system");
    return live_record(change, fields);
}

static bool renew_stamps(struct live_policy *live)
{
    bool changed = false;

    for (size_t i = 0; i < ARRAY_COUNT(live->grant_files); i++)
        changed |= stamp_renew(&live->grant_files[i].stamp, live->grant_files[i].path);
    return changed;
}

int live_grants_load(struct live_policy *live, struct error *err)
{
    live->grant_files[0].path = grant_store_path(NULL);
    live->grant_files[1].path = grant_store_path(live->sources.workspace);
    renew_stamps(live);
    return grant_store_list(live->sources.workspace, &live->grants, err);
}

static char *session_grants_path(void)
{
    scoped_text folder = place_session(recorder_session());

    return text_format("%s/grants.json", folder);
}

void live_grants_resume(struct live_policy *live)
{
    scoped_text path = session_grants_path();
    scoped_grants earlier = {0};
    struct error err;

    if (live->keeps_grants && grant_file_read(path, &earlier, &err) < 0)
        notice("warning: this session's earlier answers are forgotten: %s", err.text);
    MAP_FOREACH(entry, &earlier.by_id) /* An allow may be older than a lock, so it is asked again. */
        if (!((struct grant *)entry->value)->allow || live->policy->locked.count == 0)
            grants_add(&live->grants, grant_copy(entry->value));
}

static void keep_session_grants(const struct live_policy *live)
{
    scoped_text path = session_grants_path();

    if (live->keeps_grants)
        disk_store(path, grant_file_content(&live->grants, true),
                   "a resume will ask this session's questions again");
}

/* Two sessions that save the same answer replace each other's grant, which must cut no connection. */
static bool is_replaced(const struct grants *grants, const struct grant *gone)
{
    const struct grant *same = grants_find_subject(grants, gone->kind, gone->subject, false);

    return same && same->scope == gone->scope && same->allow == gone->allow && same->private >= gone->private;
}

static void take_revoked(struct live_policy *live, const struct grants *saved, struct grants *revoked)
{
    int64_t *first_expiry = &live->grants.first_expiry_ms;

    *first_expiry = 0;
    MAP_FOREACH(entry, &live->grants.by_id) {
        const struct grant *grant = entry->value;

        if (grant_has_expired(grant) || (grant->scope != GRANT_SESSION && !grants_get(saved, grant->id)))
            grants_add(revoked, grant_copy(grant));
        else if (grant->expires_ms && (!*first_expiry || grant->expires_ms < *first_expiry))
            *first_expiry = grant->expires_ms;
    }
    MAP_FOREACH(entry, &revoked->by_id) {
        record_grant(grant_has_expired(entry->value) ? "expire" : "revoke", entry->value);
        grant_free(grants_take(&live->grants, entry->key));
    }
}

static void take_added(struct live_policy *live, const struct grants *saved, struct grants *added)
{
    MAP_FOREACH(entry, &saved->by_id) {
        const struct grant *grant = entry->value;

        if (grants_get(&live->grants, grant->id))
            continue;
        if (record_grant("grant", grant) < 0 && grant->allow) {
            stamp_spoil(&live->grant_files[0].stamp); /* It waits until it can be put on record. */
            continue;
        }
        grants_add(&live->grants, grant_copy(grant));
        grants_add(added, grant_copy(grant));
    }
}

void live_grants_refresh(struct live_policy *live)
{
    scoped_grants saved = {0}, revoked = {0}, added = {0};
    const bool one_has_expired =
        live->grants.first_expiry_ms && live->grants.first_expiry_ms <= clock_wall_ms();
    struct error err;

    /* A grant that is not in its file yet would look revoked. */
    if (live->saves_waiting > 0 || !(renew_stamps(live) || one_has_expired))
        return;

    const bool is_readable = grant_store_list(live->sources.workspace, &saved, &err) == 0;

    if (!is_readable)
        notice("warning: the last good grants stay in force: %s", err.text);
    /* Every change is in force before any listener hears of one. */
    take_revoked(live, is_readable ? &saved : &live->grants, &revoked);
    if (is_readable)
        take_added(live, &saved, &added);
    MAP_FOREACH(entry, &revoked.by_id)
        if (!is_replaced(&saved, entry->value))
            live_tell(live, POLICY_GRANT_REVOKED, entry->value);
    MAP_FOREACH(entry, &added.by_id)
        live_tell(live, POLICY_GRANT_ADDED, entry->value);
}

struct saving {
    struct live_policy *live;
    struct grant *grant;
    int result;
    struct error err;
};

static void save(void *context)
{
    struct saving *saving = context;

    saving->result = grant_store_add(saving->grant, &saving->err);
}

static void on_saved(void *context)
{
    struct saving *saving = context;
    struct live_policy *live = saving->live;
    struct grant *grant = saving->result < 0 ? grants_take(&live->grants, saving->grant->id) : NULL;

    if (grant) {
        notice("your answer could not be saved, so it lasts for this session only: %s", saving->err.text);
        grant->scope = GRANT_SESSION;
        free(TAKE(grant->workspace));
        record_grant("unsaved", grant);
        grants_add(&live->grants, grant);
        keep_session_grants(live);
    }
    live->saves_waiting--;
    live_grants_refresh(live);
    grant_free(saving->grant);
    free(saving);
}

int live_policy_grant(struct live_policy *live, const struct grant_spec *spec, const struct grant **ret,
                      struct error *err)
{
    struct grant_spec whole = *spec;
    struct grant *grant;

    whole.workspace = live->sources.workspace;
    whole.wall_ms = clock_wall_ms();
    if (grant_new(&whole, &grant, err) < 0)
        return error_result(err);
    if (record_grant("grant", grant) < 0) {
        grant_free(grant);
        return error_say(err, EIO, "the grant could not be written to the audit log");
    }
    grants_add(&live->grants, grant);
    if (grant->scope == GRANT_SESSION) {
        keep_session_grants(live);
    } else {
        struct saving *saving = NEW(struct saving);

        *saving = (struct saving){live, grant_copy(grant)};
        live->saves_waiting++;
        disk_queue(save, on_saved, saving);
    }
    if (ret)
        *ret = grant;
    return 0;
}

int live_policy_revoke(struct live_policy *live, const char *id, struct error *err)
{
    const struct grant *known = grants_get(&live->grants, id);

    if (!known || known->scope != GRANT_SESSION)
        return error_say(err, ENOENT, "this session has no grant \"%s\"", id);

    struct grant *grant = grants_take(&live->grants, id);

    keep_session_grants(live);
    record_grant("revoke", grant);
    live_tell(live, POLICY_GRANT_REVOKED, grant);
    grant_free(grant);
    return 0;
}
