/* Reloading the network rules when a policy file or the trust pin changes. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/work.h"
#include "supervisor/base/recorder.h"
#include "supervisor/policy/build.h"
#include "supervisor/policy/live_parts.h"

static bool is_below_any(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        scoped_text real = realpath(folders->items[i], NULL);

        if (real && path_is_within(path, real))
            return true;
    }
    return false;
}

/* A sandbox must never be the author of its own rules, nor drop the workspace's denies, which need no pin. */
static bool sandbox_can_write(const struct live_policy *live, enum source_kind kind)
{
    if (live->placements[kind] != PLACED_OUTSIDE)
        return live->placements[kind] == PLACED_WRITABLE;
    return is_below_any(live->sources.files[kind].path, &live->policy->files.write);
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

static void tell_of_the_rest(const struct source *source, const struct policy_result *draft)
{
    if (draft->changes.others > 0)
        notice("%s has changed; all but its network rules wait for the next session", source->name);
    for (size_t i = 0; i < draft->diagnostics.count; i++) {
        const struct diagnostic *diagnostic = &draft->diagnostics.items[i];

        if (diagnostic->level == DIAGNOSTIC_WARNING && text_starts_with(diagnostic->place, source->name)) {
            notice("warning: %s: %s", diagnostic->place, diagnostic->text);
            return;
        }
    }
}

/* Returns the number of changed rules. */
static ssize_t apply(struct live_policy *live, struct source *source, struct policy_result *built,
                     struct error *err)
{
    scoped_json fields = cJSON_CreateObject();
    const size_t changes = built->changes.rules;

    json_set_strings(fields, "added", &built->changes.added);
    json_set_strings(fields, "removed", &built->changes.removed);
    json_set_text(fields, "by", "user");
    json_set_text(fields, "file", source->path);
    json_set_text(fields, "policy_hash", built->hash);
    json_set_integer(fields, "changes", (int64_t)changes);
    if (changes > 0 && live_record("rules", TAKE(fields)) < 0) {
        stamp_spoil(&source->stamp);
        return error_say(err, EIO, "the change to %s could not be written to the audit log", source->name);
    }
    tell_of_the_rest(source, built);
    adopt_rules(live->policy, built->policy);
    memcpy(live->hash, built->hash, sizeof live->hash);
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

struct reload {
    struct live_policy *live;
    enum source_kind kind;
    int builder, result;
    struct source_text text;
    struct policy_result built; /* Without a policy if the file is as it was. */
    struct error err;
};

static void build_again(void *context)
{
    struct reload *reload = context;
    struct sources fresh = reload->live->sources;
    struct source_text *text = &fresh.files[reload->kind].text;

    reload->result = read_again(reload->live, reload->kind, &reload->text, &reload->err);
    if (reload->result < 0 ||
        (text_equal(reload->text.digest, text->digest) && reload->text.trusted == text->trusted))
        return;
    *text = reload->text;
    reload->result =
        policy_build(reload->builder, &fresh, reload->live->policy, &reload->built, &reload->err);
}

static void on_built(void *context)
{
    struct reload *reload = context;
    struct live_policy *live = reload->live;
    struct source *source = &live->sources.files[reload->kind];
    const ssize_t changes = reload->result < 0     ? reload->result
                            : reload->built.policy ? apply(live, source, &reload->built, &reload->err)
                                                   : 0;

    if (changes < 0)
        notice("warning: the last good policy stays in force: %s", reload->err.text);
    else
        SWAP(source->text, reload->text);
    live->reloads_waiting--;
    fd_drop(&reload->builder);
    buffer_free(&reload->text.bytes);
    policy_result_free(&reload->built);
    free(reload);
    if (changes > 0)
        live_tell(live, POLICY_RULES_CHANGED, NULL);
}

static void start_reload(struct live_policy *live, enum source_kind kind)
{
    struct reload *reload = NEW(struct reload);

    *reload = (struct reload){live, kind};
    reload->result = reload->builder = policy_builder_start(&reload->err);
    live->reloads_waiting++;
    disk_queue(reload->builder < 0 ? NULL : build_again, on_built, reload);
}

static bool is_a_stream(const char *path)
{
    struct stat status;

    return text_starts_with(path, "/dev/fd/") || text_equal(path, "/dev/stdin") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

void live_rules_refresh(struct live_policy *live)
{
    if (stamp_renew(&live->pin.stamp, live->pin.path))
        stamp_spoil(&live->sources.files[SOURCE_WORKSPACE].stamp);
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++) {
        struct source *source = &live->sources.files[kind];

        if (source->name && stamp_renew(&source->stamp, source->path) && !is_a_stream(source->path))
            start_reload(live, kind);
    }
}
