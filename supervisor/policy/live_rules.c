/* Reloading the network rules when a policy file or the trust pin changes. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "policy/describe.h"
#include "supervisor/policy/live_parts.h"
#include "supervisor/session/session.h"

enum {
    CHANGES_LISTED = 100
};

/* The path of a trusted file relative to the workspace, or NULL if it lies elsewhere. */
static const char *path_in_workspace(const struct sources *sources, enum source_kind kind)
{
    const char *path = sources->files[kind].path;

    if (kind == SOURCE_WORKSPACE || !sources->files[kind].text.present ||
        !path_is_within(path, sources->workspace))
        return NULL;
    return path + strlen(sources->workspace) + 1;
}

void live_rules_protect(const struct sources *sources, struct policy *policy)
{
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++) {
        const char *relative = path_in_workspace(sources, kind);
        struct buffer pattern = {0};

        if (!relative)
            continue;
        buffer_add(&pattern, "./");
        for (; *relative; relative++)
            buffer_printf(&pattern, "%s%c", strchr("*?[\\", *relative) ? "\\" : "", *relative);
        strings_add(&policy->files.policies, pattern.data);
        strings_add_owned(&policy->files.protect, buffer_take(&pattern));
    }
}

static bool is_below_any(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        scoped_text real = realpath(folders->items[i], NULL);

        if (real && path_is_within(path, real))
            return true;
    }
    return false;
}

/* Errs towards yes: any pattern that could name the path or one of its folders counts. */
static bool may_be_named(const char *relative, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i] + (text_starts_with(patterns->items[i], "./") ? 2 : 0);
        scoped_text loose = text_format("*%s*", pattern + strspn(pattern, "*/"));

        if (fnmatch(loose, relative, 0) == 0)
            return true;
    }
    return false;
}

/* A sandbox must never be the author of its own rules, nor drop the workspace's denies, which need no pin. */
static bool sandbox_can_write(const struct live_policy *live, enum source_kind kind)
{
    const char *relative =
        kind == SOURCE_WORKSPACE ? WORKSPACE_POLICY : path_in_workspace(&live->sources, kind);

    if (relative)
        return may_be_named(relative, &live->policy->files.unprotect);
    return is_below_any(live->sources.files[kind].path, &live->policy->files.write);
}

static void collect_row(void *context, const struct policy_row *row)
{
    scoped_text value = policy_row_text(row);
    scoped_text line = text_format("%s %s", row->key, value);

    map_put(context, line, context);
}

/* Lists the rows of `rows` that `others` lacks, and returns their number. */
static size_t list_missing(const struct map *rows, const struct map *others, cJSON *list)
{
    size_t count = 0;

    MAP_FOREACH(entry, rows)
        if (!map_get(others, entry->key) && ++count <= CHANGES_LISTED)
            cJSON_AddItemToArray(list, cJSON_CreateString(entry->key));
    return count;
}

/* Sets "added" and "removed" in `fields`, and returns the number of changes. */
static size_t compare(void (*visit)(const struct policy *, policy_row_visitor *, void *),
                      const struct policy *before, const struct policy *after, cJSON *fields)
{
    struct map old_rows = {0}, new_rows = {0};

    visit(before, collect_row, &old_rows);
    visit(after, collect_row, &new_rows);

    const size_t added = list_missing(&new_rows, &old_rows, cJSON_AddArrayToObject(fields, "added"));
    const size_t removed = list_missing(&old_rows, &new_rows, cJSON_AddArrayToObject(fields, "removed"));

    map_free(&old_rows, NULL);
    map_free(&new_rows, NULL);
    return added + removed;
}

#define SWAP(a, b) \
    do { \
        __typeof__(a) first_ = (a); \
        (a) = (b); \
        (b) = first_; \
    } while (0)

static void adopt_rules(struct policy *policy, struct policy *fresh)
{
    SWAP(policy->network.unlisted, fresh->network.unlisted);
    SWAP(policy->network.unlisted_origin, fresh->network.unlisted_origin);
    SWAP(policy->network.allow, fresh->network.allow);
    SWAP(policy->network.deny, fresh->network.deny);
}

static void tell_of_the_rest(struct live_policy *live, const struct source *source, const struct draft *draft)
{
    scoped_json scratch = cJSON_CreateObject();

    if (compare(policy_visit_rest, live->policy, draft->policy, scratch) > 0)
        session_notice(live->session, "%s has changed; all but its network rules wait for the next session",
                       source->name);
    for (size_t i = 0; i < draft->diagnostics.count; i++) {
        const struct diagnostic *diagnostic = &draft->diagnostics.items[i];

        if (diagnostic->level == DIAGNOSTIC_WARNING && text_starts_with(diagnostic->place, source->name)) {
            session_notice(live->session, "warning: %s: %s", diagnostic->place, diagnostic->text);
            return;
        }
    }
}

/* Builds the policy from the sources as they now are. Returns the number of changed rules. */
static ssize_t apply(struct live_policy *live, struct source *source, struct error *err)
{
    scoped_draft draft = {0};
    scoped_json fields = cJSON_CreateObject();
    char hash[DIGEST_SIZE];

    draft_init(&draft);
    sources_build(&live->sources, &draft, hash);
    if (diagnostics_to_error(&draft.diagnostics, err) < 0)
        return error_result(err);

    const size_t changes = compare(policy_visit_network, live->policy, draft.policy, fields);

    json_set_text(fields, "by", "user");
    json_set_text(fields, "file", source->path);
    json_set_text(fields, "policy_hash", hash);
    json_set_integer(fields, "changes", (int64_t)changes);
    if (changes > 0 && live_record(live, "rules", TAKE(fields)) < 0) {
        stamp_spoil(&source->stamp);
        return error_say(err, EIO, "the change to %s could not be written to the audit log", source->name);
    }
    tell_of_the_rest(live, source, &draft);
    adopt_rules(live->policy, draft.policy);
    memcpy(live->hash, hash, sizeof hash);
    return (ssize_t)changes;
}

/* An editor that saves in place empties the file first, and one that renames removes it for a moment. */
static int read_again(struct live_policy *live, enum source_kind kind, struct source_text *ret,
                      struct error *err)
{
    const struct source *source = &live->sources.files[kind];

    if (sources_read(&live->sources, kind, ret, err) < 0)
        return error_wrap(err, "%s", source->name);
    if (!text_equal(ret->digest, source->text.digest) && !(kind == SOURCE_WORKSPACE && ret->trusted) &&
        sandbox_can_write(live, kind))
        return error_say(err, EPERM, "%s has changed, but the sandbox can write it", source->name);
    if (source->text.bytes.length > 0 && !strchr(buffer_text(&ret->bytes), '{'))
        return error_say(err, EINVAL, "%s is gone or empty; write {} to drop its rules", source->name);
    return 0;
}

static bool reload(struct live_policy *live, enum source_kind kind)
{
    struct source *source = &live->sources.files[kind];
    struct source_text other = {0};
    struct error err;
    ssize_t changes = read_again(live, kind, &other, &err);

    if (changes == 0 &&
        !(text_equal(other.digest, source->text.digest) && other.trusted == source->text.trusted)) {
        SWAP(source->text, other);
        changes = apply(live, source, &err);
        if (changes < 0)
            SWAP(source->text, other);
    }
    if (changes < 0)
        session_notice(live->session, "warning: the last good policy stays in force: %s", err.text);
    buffer_free(&other.bytes);
    return changes > 0;
}

static bool is_a_stream(const char *path)
{
    struct stat status;

    return text_starts_with(path, "/dev/fd/") || text_equal(path, "/dev/stdin") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

void live_rules_refresh(struct live_policy *live)
{
    bool changed = false;

    if (stamp_renew(&live->pin.stamp, live->pin.path))
        stamp_spoil(&live->sources.files[SOURCE_WORKSPACE].stamp);
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++) {
        struct source *source = &live->sources.files[kind];

        if (source->name && stamp_renew(&source->stamp, source->path) && !is_a_stream(source->path))
            changed |= reload(live, kind);
    }
    if (changed)
        live_tell(live, POLICY_RULES_CHANGED, NULL);
}
