#include "policy/grants.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/random.h"

static const char *const kind_names[] = {"network", "command", "permission", "identity", NULL};
static const char *const scope_names[] = {"session", "workspace", "everywhere", NULL};

const char *grant_kind_name(enum grant_kind kind)
{
    return kind == GRANT_QUARANTINE ? "quarantine" : kind_names[kind];
}

const char *grant_scope_name(enum grant_scope scope)
{
    return scope_names[scope];
}

int grant_new(const struct grant_spec *spec, struct grant **ret, struct error *err)
{
    struct grant draft = {
        .id = "g",
        .kind = spec->kind,
        .scope = spec->scope,
        .allow = spec->allow,
        .private = spec->allow && spec->private,
        .subject = (char *)spec->subject,
        .workspace = spec->scope == GRANT_WORKSPACE ? (char *)spec->workspace : NULL,
        .by = (char *)spec->by,
        .reason = (char *)spec->reason,
        .wall_ms = spec->wall_ms,
        .expires_ms = spec->expires_ms,
    };
    char canonical[PATTERN_SIZE];

    if (spec->kind == GRANT_NETWORK) {
        if (pattern_parse(spec->subject, spec->allow ? PORTS_WEB : PORTS_ALL, &draft.pattern, err) < 0)
            return error_wrap(err, "\"%s\"", spec->subject);
        pattern_format(&draft.pattern, canonical);
        draft.subject = canonical;
    }
    random_hex(draft.id + 1, sizeof draft.id - 1);
    *ret = grant_copy(&draft);
    return 0;
}

struct grant *grant_copy(const struct grant *grant)
{
    struct grant *copy = NEW(struct grant);

    *copy = *grant;
    copy->subject = text_copy(grant->subject);
    copy->workspace = text_copy(grant->workspace);
    copy->by = text_copy(grant->by);
    copy->reason = text_copy(grant->reason);
    return copy;
}

void grant_free(struct grant *grant)
{
    if (!grant)
        return;
    free(grant->subject);
    free(grant->workspace);
    free(grant->by);
    free(grant->reason);
    free(grant);
}

bool grant_has_expired(const struct grant *grant)
{
    return grant->expires_ms && grant->expires_ms <= clock_wall_ms();
}

bool grant_holds(const struct grant *grant, bool is_locked)
{
    return !grant_has_expired(grant) && !(is_locked && grant->allow && grant->scope != GRANT_SESSION);
}

bool grant_covers_host(const struct grant *grant, const struct host *host, uint16_t port)
{
    return grant->kind == GRANT_NETWORK && pattern_matches(&grant->pattern, host, port);
}

cJSON *grant_to_json(const struct grant *grant)
{
    cJSON *object = cJSON_CreateObject();
    char granted[TIMESTAMP_SIZE], expires[TIMESTAMP_SIZE];

    timestamp_format(grant->wall_ms, granted);
    timestamp_format(grant->expires_ms, expires);
    json_set_text(object, "grant", grant->id);
    json_set_text(object, "kind", kind_names[grant->kind]);
    json_set_text(object, "decision", grant->allow ? "allow" : "deny");
    json_set_text(object, "subject", grant->subject);
    json_set_text(object, "scope", scope_names[grant->scope]);
    if (grant->private)
        json_set_flag(object, "private", true);
    json_set_text(object, "workspace", grant->workspace);
    json_set_text(object, "by", grant->by);
    json_set_text(object, "reason", grant->reason);
    json_set_text(object, "granted", granted);
    json_set_text(object, "expires", grant->expires_ms ? expires : NULL);
    return object;
}

static int position_of(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (text_equal(names[i], name))
            return i;
    return -1;
}

int grant_from_json(const cJSON *object, struct grant **ret, struct error *err)
{
    const char *id = json_text_or(object, "grant", ""), *decision = json_text(object, "decision");
    const int kind = position_of(kind_names, json_text(object, "kind"));
    const int scope = position_of(scope_names, json_text(object, "scope"));
    struct grant_spec spec = {
        .kind = (enum grant_kind)kind,
        .scope = (enum grant_scope)scope,
        .allow = text_equal(decision, "allow"),
        .private = json_flag(object, "private"),
        .subject = json_text(object, "subject"),
        .workspace = json_text(object, "workspace"),
        .by = json_text(object, "by"),
        .reason = json_text(object, "reason"),
    };

    if (!*id || strlen(id) >= GRANT_ID_SIZE || kind < 0 || scope < 0 || !spec.subject ||
        !(spec.allow || text_equal(decision, "deny")) || (scope == GRANT_WORKSPACE && !spec.workspace) ||
        !timestamp_parse(json_text_or(object, "granted", ""), &spec.wall_ms) ||
        (json_get(object, "expires") &&
         !timestamp_parse(json_text_or(object, "expires", ""), &spec.expires_ms)))
        return error_say(err, EINVAL, "a grant lacks a field, or has one that is not valid");
    if (grant_new(&spec, ret, err) < 0)
        return error_result(err);
    snprintf((*ret)->id, sizeof(*ret)->id, "%s", id);
    return 0;
}

void grants_add(struct grants *grants, struct grant *grant)
{
    grant_free(grants_take(grants, grant->id));
    map_put(&grants->by_id, grant->id, grant);
    if (grant->expires_ms && (!grants->first_expiry_ms || grant->expires_ms < grants->first_expiry_ms))
        grants->first_expiry_ms = grant->expires_ms;
    if (grant->kind == GRANT_NETWORK)
        pattern_index_add(grant->allow ? &grants->allow : &grants->deny, &grant->pattern, grant);
}

struct grant *grants_take(struct grants *grants, const char *id)
{
    struct grant *grant = map_remove(&grants->by_id, id);

    if (grant && grant->kind == GRANT_NETWORK)
        pattern_index_remove(grant->allow ? &grants->allow : &grants->deny, &grant->pattern, grant);
    return grant;
}

const struct grant *grants_get(const struct grants *grants, const char *id)
{
    return map_get(&grants->by_id, id);
}

const struct grant *grants_find_subject(const struct grants *grants, enum grant_kind kind,
                                        const char *subject, bool is_locked)
{
    const struct grant *found = NULL;

    if (!grants)
        return NULL;
    MAP_FOREACH(entry, &grants->by_id) {
        const struct grant *grant = entry->value;

        if (grant->kind == kind && text_equal(grant->subject, subject) && grant_holds(grant, is_locked) &&
            (!found || !grant->allow))
            found = grant;
    }
    return found;
}

void grants_free(struct grants *grants)
{
    MAP_FOREACH(entry, &grants->by_id)
        grant_free(entry->value);
    map_free(&grants->by_id, NULL);
    pattern_index_free(&grants->allow);
    pattern_index_free(&grants->deny);
}
