/* What the table has done for it: records, reviewers, grants, and telling the person. */
#include <string.h>

#include "common/clock.h"
#include "state/ask_view.h"
#include "supervisor/approvals/hooks.h"
#include "supervisor/approvals/prompt.h"
#include "supervisor/base/recorder.h"
#include "supervisor/model/guardian.h"

static struct pending *pending_of(const struct ask *ask)
{
    return ask->question.details;
}

void pending_clear(struct pending *pending)
{
    access_request_free(&pending->access_request);
    cJSON_Delete(pending->resumed.reviews);
    cJSON_Delete(pending->reviews);
}

/* ---- Records */

/* Each record of an ask says what it is about, so that a filter by host finds them all. */
static cJSON *fields_for(const struct ask *ask)
{
    const struct access_request *access_request = &pending_of(ask)->access_request;
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "ask", ask->id);
    json_set_text(fields, "kind", grant_kind_name(access_request->kind));
    if (access_request->kind == GRANT_NETWORK) {
        json_set_text(fields, "host", access_request->host.text);
        json_set_integer(fields, "port", access_request->port);
    } else if (access_request->kind == GRANT_COMMAND) {
        json_set(fields, "command", view_shortened(access_request->text));
    }
    json_set_text(fields, "use", json_text(access_request->identity, "use"));
    json_set_text(fields, "remote", json_text(access_request->identity, "remote"));
    return fields;
}

static cJSON *open_fields(const struct ask *ask)
{
    const struct pending *pending = pending_of(ask);
    const struct access_request *access_request = &pending->access_request;
    cJSON *fields = fields_for(ask);

    access_request_to_fields(access_request, fields);
    if ((access_request->kind == GRANT_NETWORK || access_request->identity) && access_request->call)
        json_set(fields, "command", view_shortened(access_request->call->command));
    if (pending->resumed.id[0])
        json_set_text(fields, "resumes", pending->resumed.id);
    return fields;
}

static void set_time(cJSON *fields, const char *key, int64_t wall_ms)
{
    char text[TIMESTAMP_SIZE];

    timestamp_format(wall_ms, text);
    json_set_text(fields, key, text);
}

cJSON *ask_view(const struct ask *ask)
{
    static const char *const stages[] = {
        [STAGE_HOOKS] = "hooks", [STAGE_GUARDIAN] = "guardian", [STAGE_PERSON] = "person"};
    const struct pending *pending = pending_of(ask);
    cJSON *view = open_fields(ask), *scopes = cJSON_AddArrayToObject(view, "scopes");
    struct answer widest = {OUTCOME_ALLOWED, .scope = SCOPE_ALWAYS};

    access_request_limit_scope(&pending->access_request, &widest);
    for (enum ask_scope scope = SCOPE_ONCE; scope <= widest.scope; scope++)
        cJSON_AddItemToArray(scopes, cJSON_CreateString(ask_scope_name(scope)));
    json_set_text(view, "session", recorder_session());
    json_set_text(view, "workspace", pending->access_request.environment->workspace);
    record_set_owner(view, pending->access_request.environment, pending->access_request.call);
    set_time(view, "time", pending->opened_wall_ms);
    set_time(view, "expires", pending->opened_wall_ms + (int64_t)ask->question.timeout_ms);
    json_set_text(view, "diff", pending->access_request.diff);
    json_set_text(view, "stage", stages[ask->stage]);
    json_set(view, "reviews", json_copy(pending->reviews));
    return view;
}

static int record(const struct ask *ask, const char *event, cJSON *fields)
{
    const struct access_request *request = &pending_of(ask)->access_request;

    return record_event(event, request->environment, request->call, fields);
}

void approvals_catch_up(struct approvals *approvals)
{
    const cJSON *fields;

    while ((fields = approvals->unwritten->child) &&
           record_event("ask.close", NULL, NULL, json_copy(fields)) == 0)
        cJSON_DeleteItemFromArray(approvals->unwritten, 0);
}

static int record_open(void *approvals, const struct ask *ask)
{
    struct pending *pending = pending_of(ask);

    memcpy(pending->id, ask->id, sizeof pending->id);
    pending->opened_wall_ms = clock_wall_ms();
    approvals_catch_up(approvals);
    approvals_listen(approvals); /* First, so that whoever reads the record can answer it. */
    if (record(ask, "ask.open", open_fields(ask)) < 0)
        return -1;
    pending->reviews = pending->resumed.reviewed && cJSON_IsArray(pending->resumed.reviews)
                           ? TAKE(pending->resumed.reviews)
                           : cJSON_CreateArray();
    if (pending->access_request.call)
        time_limit_pause(&pending->access_request.call->time_limit);
    return 0;
}

static int record_review(UNUSED void *approvals, const struct ask *ask, const struct review *review)
{
    cJSON *said = cJSON_CreateObject(), *fields = fields_for(ask);

    json_set_text(said, "by", decider_name(review->by));
    json_set_text(said, "verdict", review_verdict_name(review->verdict));
    json_set_text(said, "reason", review->reason);
    json_set_text(said, "hook", review->reviewer);
    json_set_text(said, "risk", review->risk);
    json_set_all(fields, said);
    cJSON_AddItemToArray(pending_of(ask)->reviews, said);
    return record(ask, "review", fields);
}

static cJSON *close_fields(const struct ask *ask, const struct answer *answer)
{
    cJSON *fields = fields_for(ask);

    json_set_text(fields, "outcome", ask_outcome_name(answer->outcome));
    json_set_text(fields, "by", decider_name(answer->by));
    json_set_text(fields, "user", answer->by == DECIDER_USER ? pending_of(ask)->approvals->user : NULL);
    json_set_text(fields, "through", answer->through);
    json_set_text(fields, "scope", ask_scope_name(answer->scope));
    json_set_text(fields, "reason", answer->reason);
    json_set_text(fields, "rule", answer->rule[0] ? answer->rule : NULL);
    json_set_text(fields, "grant", answer->grant[0] ? answer->grant : NULL);
    return fields;
}

static int record_close(void *context, const struct ask *ask, const struct answer *answer)
{
    struct approvals *approvals = context;
    const struct access_request *request = &pending_of(ask)->access_request;

    if (record(ask, "ask.close", close_fields(ask, answer)) == 0) {
        if (answer->by == DECIDER_USER || answer->by == DECIDER_GUARDIAN)
            record_sync();
        return 0;
    }

    /* The table now denies it. The log is told so as soon as it takes records again. */
    const struct answer denied =
        answer_make(OUTCOME_UNAVAILABLE, DECIDER_SYSTEM, "the audit log could not be written at the time");
    cJSON *fields = close_fields(ask, &denied);

    record_set_owner(fields, request->environment, request->call);
    cJSON_AddItemToArray(approvals->unwritten, fields);
    return -1;
}

/* ---- Stages */

static bool can_be_parked(enum grant_kind kind)
{
    return kind == GRANT_COMMAND || kind == GRANT_PERMISSION;
}

bool approvals_have_person(const struct approvals *approvals, enum grant_kind kind)
{
    const enum ask_mode mode = approvals->spec.mode;

    if (mode == ASK_SUSPEND) /* A connection can't be parked. */
        return (can_be_parked(kind) || kind == GRANT_QUARANTINE) && approvals->spec.can_suspend;
    return mode == ASK_TERMINAL || mode == ASK_QUEUE;
}

static bool has_person(void *approvals, const struct ask_question *question)
{
    const struct pending *pending = question->details;

    return pending->resumed.answered || approvals_have_person(approvals, question->key.kind);
}

static bool is_settled(UNUSED void *approvals, const struct ask *ask, struct answer *ret)
{
    const struct pending *pending = pending_of(ask);
    const struct decision decision = access_request_decide(&pending->access_request);

    if (decision.verdict == VERDICT_ASK || (decision.verdict == VERDICT_ALLOW && pending->resumed.answered))
        return false;
    *ret = answer_from_decision(&decision);
    return true;
}

/* Without a base URL of its own, a guardian goes where the user's flags and variables say. */
static bool guardian_is_fixed(const struct policy *policy)
{
    return policy_locks(policy, "approvals.guardian.model") &&
           policy_locks(policy, "approvals.guardian.base_url") && policy->approvals.guardian.base_url;
}

static void on_guardian_verdict(void *context, const struct guardian_verdict *verdict)
{
    static const enum review_verdict verdicts[] = {
        [GUARDIAN_UNAVAILABLE] = REVIEW_UNAVAILABLE,
        [GUARDIAN_ALLOW] = REVIEW_ALLOW,
        [GUARDIAN_DENY] = REVIEW_DENY,
        [GUARDIAN_PASS] = REVIEW_PASS,
    };
    struct pending *pending = context;
    const struct review review = {
        .by = DECIDER_GUARDIAN,
        .is_system = guardian_is_fixed(live_policy_current(pending->approvals->policy)),
        .verdict = verdicts[verdict->decision],
        .reason = verdict->reason[0] ? verdict->reason : "the guardian gave no reason",
        .risk = verdict->risk};
    char ask[ASK_ID_SIZE];

    memcpy(ask, pending->id, sizeof ask);
    pending->guardian_review = NULL;
    approvals_take_review(pending->approvals, ask, &review);
}

static void call_reviewers(struct approvals *approvals, const struct ask *ask)
{
    struct pending *pending = pending_of(ask);
    const struct call *call = pending->access_request.call;
    scoped_json object = access_request_for_reviewers(&pending->access_request, ask->id);

    if (ask->stage == STAGE_HOOKS) {
        hooks_run(approvals, ask->id, object);
        return;
    }
    if (!approvals->guardian)
        approvals->guardian = guardian_open(approvals->spec.guardian_host);
    pending->guardian_review = guardian_review_start(
        approvals->guardian, object, call ? call->evidence : NULL, on_guardian_verdict, pending);
}

static void call_person(struct approvals *approvals, const struct ask *ask)
{
    struct pending *pending = pending_of(ask);
    scoped_json view = ask_view(ask);

    if (pending->resumed.answered || approvals->spec.mode == ASK_SUSPEND) {
        pending->wants_suspend = !pending->resumed.answered;
        approvals_want_deferred_work(approvals);
        return;
    }
    if (approvals->spec.mode == ASK_TERMINAL)
        prompt_add(approvals->prompt, view, ask->deadline);
    if (approvals->person.on_ask) {
        scoped_text text = view_describe(view);

        pending->announced = true;
        approvals->person.on_ask(approvals->person.context, view, text);
    } else if (approvals->spec.mode == ASK_QUEUE) {
        scoped_text subject = view_subject(view);

        notice("waiting for `postern approvals allow %s` (or deny): %s", ask->id, subject);
    }
}

static void begin_stage(void *approvals, const struct ask *ask)
{
    if (ask->stage == STAGE_PERSON)
        call_person(approvals, ask);
    else
        call_reviewers(approvals, ask);
}

/* ---- Afterwards */

int approvals_keep_answer(struct approvals *approvals, const struct access_request *access_request,
                          const struct answer *answer, char ret_grant[GRANT_ID_SIZE], struct error *err)
{
    if (access_request->kind == GRANT_PERMISSION && answer->outcome == OUTCOME_ALLOWED) {
        for (size_t i = 0; i < access_request->write.count; i++)
            approvals_distrust(approvals, access_request->write.items[i]);
        if (answer->by == DECIDER_GUARDIAN) {
            preapprovals_issue(&approvals->preapprovals, access_request, answer);
            return 0;
        }
    }
    return access_request_make_grants(access_request, answer, ret_grant, err);
}

static int make_grants(void *context, const struct ask *ask, const struct answer *answer,
                       char ret_grant[GRANT_ID_SIZE])
{
    struct approvals *approvals = context;
    struct answer named = *answer;
    struct error err;

    memcpy(named.ask, ask->id, sizeof named.ask);
    if (approvals_keep_answer(approvals, &pending_of(ask)->access_request, &named, ret_grant, &err) < 0) {
        notice("the answer to %s could not be kept: %s", ask->id, err.text);
        return -1;
    }
    if (answer->scope != SCOPE_ONCE && answer->outcome == OUTCOME_DENIED) {
        approvals->policy_changed = true; /* Another call may hold a connection from a `once`. */
        approvals_want_deferred_work(approvals);
    }
    return 0;
}

static void park(struct approvals *approvals, const struct ask *ask)
{
    const struct pending *pending = pending_of(ask);
    scoped_text path = parked_path(recorder_session(), ask->id);

    approvals->may_have_parked = true;
    disk_store(path,
               parked_file(access_request_binding(&pending->access_request), ask_view(ask),
                           ask->stage == STAGE_PERSON,
                           pending->resumed.answered ? &pending->resumed.answer : NULL),
               "an ask could not be kept, and will be asked again");
}

/* The guardian speaks for the user, who should hear what it said. A denial comes with the call's refusals. */
static void tell_of_guardian(const struct ask *ask, const struct answer *answer)
{
    scoped_json fields = open_fields(ask);
    scoped_text subject = view_subject(fields);

    notice("the guardian allowed %s: %s", subject, answer->reason);
}

static void release(void *context, const struct ask *ask, const struct answer *answer)
{
    struct approvals *approvals = context;
    struct pending *pending = pending_of(ask);

    hooks_cancel(approvals, ask->id);
    if (pending->guardian_review)
        guardian_review_cancel(pending->guardian_review);
    prompt_remove(approvals->prompt, ask->id, answer);
    if (pending->announced && approvals->person.on_settled)
        approvals->person.on_settled(approvals->person.context, ask->id);
    if (answer->by == DECIDER_GUARDIAN && answer->outcome == OUTCOME_ALLOWED)
        tell_of_guardian(ask, answer);
    if (answer->outcome == OUTCOME_SUSPENDED && can_be_parked(pending->access_request.kind))
        park(approvals, ask);
    if (pending->access_request.call)
        time_limit_resume(&pending->access_request.call->time_limit);
    pending_clear(pending);
    free(pending);
}

const struct ask_driver approvals_driver = {
    .allocate = malloc,
    .record_open = record_open,
    .record_review = record_review,
    .record_close = record_close,
    .has_person = has_person,
    .is_settled = is_settled,
    .begin_stage = begin_stage,
    .make_grants = make_grants,
    .release = release,
};
