#include "supervisor/policy/live.h"

#include <string.h>

#include "common/helper.h"
#include "common/loop.h"
#include "state/warnings.h"
#include "supervisor/base/recorder.h"
#include "supervisor/policy/build.h"
#include "supervisor/policy/live_parts.h"

enum {
    REFRESH_MS = 500
};

int live_policy_load(const struct options *options, const char *workspace, struct live_policy **ret,
                     struct error *err)
{
    struct live_policy *live = NEW(struct live_policy);
    SCOPED(diagnostics_free) struct diagnostics unreadable = {0};
    SCOPED(policy_result_free) struct policy_result built = {0};

    live->pin.path = trust_path(workspace);
    stamp_renew(&live->pin.stamp, live->pin.path);
    sources_open(&live->sources, options, workspace, &unreadable);
    if (diagnostics_to_error(&unreadable, err) < 0 || policy_build_first(&live->sources, &built, err) < 0 ||
        live_grants_load(live, err) < 0) {
        live_policy_free(live);
        return error_result(err);
    }
    diagnostics_warn(&built.diagnostics);
    live->policy = TAKE(built.policy);
    memcpy(live->hash, built.hash, sizeof live->hash);
    memcpy(live->placements, built.placements, sizeof live->placements);
    *ret = live;
    return 0;
}

bool live_policy_refresh(struct live_policy *live)
{
    if (live->timer && !live->refreshing) {
        live->refreshing = true;
        live_rules_refresh(live);
        live_grants_refresh(live);
        live->refreshing = false;
    }
    return live->reloads_waiting + live->saves_waiting > 0;
}

static void on_timer(void *context)
{
    struct live_policy *live = context;

    timer_start(live->timer, REFRESH_MS);
    helper_release(0); /* It reaps postern-policy. */
    live_policy_refresh(live);
}

void live_policy_follow(struct live_policy *live, bool keeps_grants)
{
    live->keeps_grants = keeps_grants;
    live_grants_resume(live);
    live->timer = timer_new(uv_default_loop(), on_timer, live);
    timer_start(live->timer, REFRESH_MS);
}

void live_policy_free(struct live_policy *live)
{
    if (!live)
        return;
    timer_close(live->timer);
    sources_free(&live->sources);
    policy_free(live->policy);
    grants_free(&live->grants);
    free(live->pin.path);
    for (size_t i = 0; i < ARRAY_COUNT(live->grant_files); i++)
        free(live->grant_files[i].path);
    free(live);
}

const struct policy *live_policy_current(const struct live_policy *live)
{
    return live->policy;
}

const struct grants *live_policy_grants(const struct live_policy *live)
{
    return &live->grants;
}

const char *live_policy_hash(const struct live_policy *live)
{
    return live->hash;
}

void live_policy_listen(struct live_policy *live, policy_listener *listener, void *context)
{
    live->listener = listener;
    live->listener_context = context;
}

void live_tell(struct live_policy *live, enum policy_change_kind kind, const struct grant *grant)
{
    if (live->listener)
        live->listener(live->listener_context, kind, grant);
}

int live_record(const char *change, cJSON *fields)
{
    json_set_text(fields, "change", change);
    return record_event("policy.change", NULL, NULL, fields);
}
