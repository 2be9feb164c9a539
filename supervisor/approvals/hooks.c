#include "supervisor/approvals/hooks.h"

#include <errno.h>

#include "common/helper.h"
#include "common/work.h"
#include "hook/hook.h"
#include "state/audit_redact.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"

enum {
    HAND_OVER_MS = 1000
};

static int on_verdict(void *context, struct message *message, struct error *err)
{
    struct approvals *approvals = context;
    const struct policy *policy = live_policy_current(approvals->policy);
    const size_t hook = (size_t)json_integer(message->body, "hook", -1);
    struct review review = {DECIDER_HOOK, REVIEW_UNAVAILABLE, .reason = json_text(message->body, "reason")};

    if (hook >= policy->approvals.hook_count)
        return error_say(err, EPROTO, "it named no hook");
    review.reviewer = policy->approvals.hooks[hook].command.items[0];
    review.is_system = policy->approvals.hooks[hook].is_system;
    review.scope = text_equal(json_text(message->body, "scope"), "session") ? SCOPE_SESSION : SCOPE_ONCE;
    review_verdict_parse(json_text(message->body, "verdict"), &review.verdict);
    approvals_take_review(approvals, json_text_or(message->body, "ask", ""), &review);
    return 0;
}

static int on_behind(UNUSED void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    notice("hooks are far behind, and will miss some refusals; the audit log has all");
    return 0;
}

static void give_up_reviews(void *context)
{
    struct approvals *approvals = context;
    scoped_strings asks = {0};

    FOREACH_ASK(ask, approvals)
        if (ask->stage == STAGE_HOOKS)
            strings_add(&asks, ask->id);
    for (size_t i = 0; i < asks.count; i++)
        approvals_give_up(approvals, asks.items[i],
                          "the process that runs hooks was lost, or could not be started");
}

static void on_lost(void *approvals, UNUSED const struct error *why)
{
    channel_close(TAKE(((struct approvals *)approvals)->hooks));
    give_up_reviews(approvals);
}

static void tell_writable(struct approvals *approvals)
{
    cJSON *message = json_typed("writable");

    json_set_strings(message, "paths", &approvals->writable);
    channel_send(approvals->hooks, message);
}

static bool start_queue(struct approvals *approvals)
{
    static const struct channel_route routes[] = {{"verdict", on_verdict}, {"behind", on_behind}, {0}};
    const struct helper_spec spec = {(const char *const[]){HOOK_PROGRAM, "--queue", NULL},
                                     (const char *const[]){"", NULL}};
    const int socket = helper_start(&spec, NULL, &(struct error){0});

    if (socket < 0) {
        disk_queue(NULL, give_up_reviews, approvals); /* The table is at work now. */
        return false;
    }
    approvals->hooks = boundary_open(&hook_boundary, socket, routes, on_lost, approvals);
    tell_writable(approvals);
    return true;
}

void hooks_run(struct approvals *approvals, const char *ask, cJSON *object)
{
    const struct policy *policy = live_policy_current(approvals->policy);

    audit_redact(object);

    scoped_text line = json_print(object);
    scoped_text input = text_format("%s\n", line);

    for (size_t i = 0; i < policy->approvals.hook_count && (approvals->hooks || start_queue(approvals));
         i++) {
        cJSON *run = json_typed("run");

        json_set_text(run, "ask", ask);
        json_set_integer(run, "hook", (int64_t)i);
        json_set_strings(run, "command", &policy->approvals.hooks[i].command);
        json_set_integer(run, "timeout_seconds", (int64_t)policy->approvals.hooks[i].timeout_seconds);
        json_set_text(run, "input", input);
        if (channel_send(approvals->hooks, run) < 0)
            disk_queue(NULL, give_up_reviews, approvals);
    }
}

void hooks_cancel(struct approvals *approvals, const char *ask)
{
    if (!approvals->hooks)
        return;

    cJSON *cancel = json_typed("cancel");

    json_set_text(cancel, "ask", ask);
    channel_send(approvals->hooks, cancel);
}

void approvals_distrust(struct approvals *approvals, const char *path)
{
    if (!strings_contain(&approvals->writable, path))
        strings_add(&approvals->writable, path);
    if (approvals->hooks)
        tell_writable(approvals);
}

void hooks_close(struct approvals *approvals)
{
    if (approvals->hooks)
        channel_flush(approvals->hooks, HAND_OVER_MS);
    channel_close(TAKE(approvals->hooks));
    strings_free(&approvals->writable);
}
