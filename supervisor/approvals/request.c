/* The way in: rules and grants first, and the table for what they leave open. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/work.h"
#include "policy/identity.h"
#include "supervisor/approvals/hooks.h"
#include "supervisor/approvals/state.h"
#include "supervisor/base/recorder.h"

enum {
    REPORTED_MAX = 4096 /* For one owner. Past this, the hooks are told of no more. */
};

struct ask_waiter {
    struct table_waiter in_table; /* First, so that one address stands for both. */
    approval_handler *on_verdict;
    void *context;
    struct pending asked; /* Until an ask takes it. */
    bool shows_address;

    /* While it is in the disk's queue, only that may free it. */
    bool is_queued;
    cJSON *binding, *fields; /* Of the parked ask to look for. */
    int result;
    struct error err;
    struct approval approval;
    cJSON *identity_record; /* What its `identity.decision` says, but for the verdict. */
};

static struct approval approval_from(const struct answer *answer, bool shows_address)
{
    struct approval approval = {
        .allowed = answer->outcome == OUTCOME_ALLOWED,
        .private = answer->outcome == OUTCOME_ALLOWED && shows_address,
        .by = decider_name(answer->by),
        .outcome = answer->ask[0] ? ask_outcome_name(answer->outcome) : NULL,
    };

    answer_copy_text(approval.reason, sizeof approval.reason, answer->reason);
    answer_copy_text(approval.rule, sizeof approval.rule, answer->rule);
    answer_copy_text(approval.ask, sizeof approval.ask, answer->ask);
    answer_copy_text(approval.grant, sizeof approval.grant, answer->grant);
    return approval;
}

void approval_to_fields(const struct approval *approval, cJSON *fields)
{
    json_set_text(fields, "decision", approval->allowed ? "allow" : "deny");
    json_set_text(fields, "by", approval->by);
    json_set_text(fields, "reason", approval->reason);
    json_set_text(fields, "rule", approval->rule[0] ? approval->rule : NULL);
    json_set_text(fields, "ask", approval->ask[0] ? approval->ask : NULL);
    json_set_text(fields, "grant", approval->grant[0] ? approval->grant : NULL);
    if (approval->marked)
        json_set_flag(fields, "marked", true);
}

/* ---- Final refusals */

static void report_refusal(struct approvals *approvals, const struct access_request *access_request,
                           const char *reason)
{
    if (live_policy_current(approvals->policy)->approvals.hook_count == 0)
        return;

    const struct ask_key key = access_request_key(access_request);
    const uint64_t owner = key.owner.call ? key.owner.call : key.owner.environment;
    struct map *heard = map_find(&approvals->reported, &owner, sizeof owner);

    if (!heard) {
        heard = NEW(struct map);
        map_store(&approvals->reported, &owner, sizeof owner, heard);
    }
    if (heard->count == REPORTED_MAX ||
        map_put(heard, access_request->kind == GRANT_NETWORK ? access_request->host.text : key.subject,
                heard))
        return;

    scoped_json object = access_request_for_reviewers(access_request, NULL);

    json_set_text(object, "refusal", reason);
    hooks_run(approvals, NULL, object);
}

void approvals_report_refusal(struct approvals *approvals, const struct network_request *request,
                              const char *reason)
{
    const struct access_request access_request = access_request_for_network(approvals->policy, request);

    report_refusal(approvals, &access_request, reason);
}

void approvals_forget_reports(struct approvals *approvals, uint64_t owner)
{
    struct map *heard = map_delete(&approvals->reported, &owner, sizeof owner);

    if (heard)
        map_free(heard, NULL);
    free(heard);
}

/* ---- Deciding */

static struct approval settle(struct approvals *approvals, const struct access_request *access_request,
                              const struct decision *decision)
{
    const struct answer answer = answer_from_decision(decision);
    struct approval approval = approval_from(&answer, access_request->has_address);

    approval.marked = decision->marked;
    if (!approval.allowed && (decision->by == BY_RULE || decision->by == BY_DEFAULT))
        report_refusal(approvals, access_request, decision->reason);
    if (approval.allowed && decision->by == BY_GRANT) { /* A deny for this call beats an allow for all. */
        const struct ask_key key = access_request_key(access_request);
        const struct answer *once = ask_table_recall(approvals->table, &key, clock_steady_ms());

        if (once && once->outcome == OUTCOME_DENIED && once->by != DECIDER_DEFAULT)
            return approval_from(once, false);
    }
    return approval;
}

static void refuse(const char *reason, struct approval *ret)
{
    const struct answer answer = answer_make(OUTCOME_UNAVAILABLE, DECIDER_SYSTEM, reason);

    *ret = approval_from(&answer, false);
}

static struct ask_waiter *waiter_new(struct approvals *approvals, const struct access_request *access_request,
                                     approval_handler *on_verdict, void *context)
{
    struct ask_waiter *waiter = NEW(struct ask_waiter);

    *waiter = (struct ask_waiter){.on_verdict = on_verdict,
                                  .context = context,
                                  .asked = {approvals, *access_request},
                                  .shows_address = access_request->has_address};
    waiter->asked.access_request.program = text_copy(access_request->program);
    return waiter;
}

static void waiter_free(struct ask_waiter *waiter)
{
    pending_clear(&waiter->asked);
    cJSON_Delete(waiter->binding);
    cJSON_Delete(waiter->fields);
    cJSON_Delete(waiter->identity_record);
    free(waiter);
}

static void record_identity(struct ask_waiter *waiter)
{
    struct approval *approval = &waiter->approval;
    const size_t length = strlen(approval->reason);

    if (!waiter->identity_record)
        return;
    if (text_equal(approval->by, "default"))
        snprintf(approval->reason + length, sizeof approval->reason - length,
                 "; answer it on a terminal or with --ask queue, or add it to %s in the policy",
                 identity_key(waiter->identity_record));
    approval_to_fields(approval, waiter->identity_record);
    if (record_event("identity.decision", NULL, NULL, TAKE(waiter->identity_record)) < 0)
        refuse("the decision could not be written to the audit log", approval);
}

static void deliver(void *context)
{
    struct ask_waiter *waiter = context;

    if (waiter->approval.allowed && record_sync_failed())
        refuse("the audit log could not be written", &waiter->approval);
    if (waiter->on_verdict) {
        record_identity(waiter);
        waiter->on_verdict(waiter->context, &waiter->approval);
    }
    waiter_free(waiter);
}

static void wake(struct table_waiter *in_table, const struct answer *answer)
{
    struct ask_waiter *waiter = (struct ask_waiter *)in_table;

    waiter->approval = approval_from(answer, waiter->shows_address);
    waiter->is_queued = waiter->approval.allowed && !disk_is_idle();
    if (waiter->is_queued)
        disk_queue(NULL, deliver, waiter);
    else
        deliver(waiter);
}

static struct ask_question question_for(const struct pending *asked)
{
    static uint64_t uses;
    const struct access_request *request = &asked->access_request;
    const struct policy *policy = live_policy_current(request->policy);
    const bool has_stored_answer = asked->resumed.answered;
    struct ask_question question = {
        .key = access_request_key(request),
        .timeout_ms = policy->approvals.timeout_seconds * 1000,
        .is_locked = access_request_is_locked(request) || policy_locks(policy, "approvals.hooks"),
        .needs_person = request->needs_person,
    };

    /* A push or a signature is asked about each time. A fetch takes several requests. */
    if (json_get(request->identity, "refs") || text_equal(json_text(request->identity, "use"), "sign"))
        snprintf(question.key.subject, sizeof question.key.subject, "%" PRIu64, ++uses);
    question.once_is_brief = request->identity && !text_equal(json_text(request->identity, "use"), "login");
    if (asked->resumed.reviewed || request->kind == GRANT_QUARANTINE)
        return question;
    for (size_t i = 0; i < policy->approvals.hook_count; i++)
        question.system_hooks += policy->approvals.hooks[i].is_system;
    question.hooks = has_stored_answer && !question.system_hooks ? 0 : policy->approvals.hook_count;
    question.guardian = policy->approvals.guardian.model && !has_stored_answer && !request->identity;
    return question;
}

/* Returns false, with waiter->approval set, if the table had an answer at once. */
static bool enter_table(struct ask_waiter *waiter)
{
    struct pending *asked = &waiter->asked, *pending = NEW(struct pending);
    struct approvals *approvals = asked->approvals;
    struct ask_question question = question_for(asked);
    struct answer answer;

    question.details = pending;
    *pending = *asked;
    waiter->in_table.wake = wake;

    const enum ask_entry entry =
        ask_table_request(approvals->table, &question, &waiter->in_table, clock_steady_ms(), &answer);

    if (entry == ENTRY_OPENED) {
        *asked = (struct pending){0};
        approvals_set_timer(approvals);
    } else {
        free(pending);
    }
    if (entry == ENTRY_ANSWERED)
        waiter->approval = approval_from(&answer, waiter->shows_address);
    return entry != ENTRY_ANSWERED;
}

static struct ask_waiter *wait_or_answer(struct ask_waiter *waiter, bool waits, struct approval *ret)
{
    if (waits)
        return waiter;
    record_identity(waiter);
    *ret = waiter->approval;
    waiter_free(waiter);
    return NULL;
}

void approvals_hang_up(struct ask_waiter *waiter)
{
    if (waiter && waiter->is_queued) {
        waiter->on_verdict = NULL;
    } else if (waiter) {
        ask_table_hang_up(&waiter->in_table);
        waiter_free(waiter);
    }
}

/* What was said about this very call comes first. */
static const struct answer *find_preapproval(struct approvals *approvals,
                                             const struct access_request *access_request)
{
    const struct ask_key key = access_request_key(access_request);

    if (access_request->needs_person || access_request->identity ||
        ask_table_recall(approvals->table, &key, clock_steady_ms()))
        return NULL;
    return preapprovals_redeem(&approvals->preapprovals, access_request);
}

/* Returns whether the waiter has entered the table. Otherwise its approval is set. */
static bool decide_for_connection(struct ask_waiter *waiter, struct decision decision)
{
    struct approvals *approvals = waiter->asked.approvals;
    struct access_request *access_request = &waiter->asked.access_request;

    if (decision.verdict == VERDICT_ASK && (decision.needs_person || access_request->has_address)) {
        /* For a literal address, this one ask is also the second. */
        waiter->shows_address = access_request->has_address = access_request->needs_person = true;
        if (!approvals_have_person(approvals, GRANT_NETWORK)) {
            decision.verdict = VERDICT_DENY;
            decision.by = BY_SYSTEM;
        }
    }
    if (decision.verdict != VERDICT_ASK) {
        waiter->approval = settle(approvals, access_request, &decision);
        return false;
    }

    const struct answer *earlier = find_preapproval(approvals, access_request);

    if (earlier)
        waiter->approval = approval_from(earlier, false);
    return !earlier && enter_table(waiter);
}

static void on_rules_reloaded(void *context)
{
    struct ask_waiter *waiter = context;

    waiter->is_queued = false;
    if (!waiter->on_verdict ||
        !decide_for_connection(waiter, access_request_decide(&waiter->asked.access_request)))
        deliver(waiter);
}

/* Whatever would be refused or asked is first checked against the files, so that the `postern policy allow`
 * which a refusal suggests holds at once. */
static struct ask_waiter *refresh_and_decide(struct ask_waiter *waiter, struct approval *ret)
{
    waiter->is_queued = live_policy_refresh(waiter->asked.approvals->policy);
    if (waiter->is_queued)
        disk_queue(NULL, on_rules_reloaded, waiter);
    return wait_or_answer(
        waiter,
        waiter->is_queued ||
            decide_for_connection(waiter, access_request_decide(&waiter->asked.access_request)),
        ret);
}

/* An allow costs no system call. */
struct ask_waiter *approvals_ask_network(struct approvals *approvals, const struct network_request *request,
                                         approval_handler *on_verdict, void *context, struct approval *ret)
{
    const struct access_request access_request = access_request_for_network(approvals->policy, request);
    const struct decision decision = access_request_decide(&access_request);

    if (decision.verdict == VERDICT_ALLOW) {
        *ret = settle(approvals, &access_request, &decision);
        return NULL;
    }
    return refresh_and_decide(waiter_new(approvals, &access_request, on_verdict, context), ret);
}

struct ask_waiter *approvals_ask_identity(struct approvals *approvals, const struct identity_request *request,
                                          approval_handler *on_verdict, void *context, struct approval *ret)
{
    struct access_request asked = {approvals->policy, GRANT_IDENTITY, request->environment, request->call,
                                   .program = (char *)request->program};
    struct error err;
    const int result = identity_read(request->asked, &asked.identity, &asked.text, &err);
    struct ask_waiter *waiter = waiter_new(approvals, &asked, on_verdict, context);

    waiter->identity_record = json_copy(asked.identity);
    json_set_text(waiter->identity_record, "program", request->program);
    record_set_owner(waiter->identity_record, request->environment, request->call);
    if (result == 0)
        return refresh_and_decide(waiter, ret);
    refuse(err.text, &waiter->approval);
    return wait_or_answer(waiter, false, ret);
}

/* ---- Commands and permissions, which can be parked */

/* For a verdict without an ask. */
static void record_decision(const struct access_request *access_request, struct approval *approval)
{
    scoped_text event = text_format("%s.decision", grant_kind_name(access_request->kind));
    cJSON *fields = cJSON_CreateObject();

    access_request_to_fields(access_request, fields);
    approval_to_fields(approval, fields);
    if (record_event(event, access_request->environment, access_request->call, fields) < 0)
        refuse("the decision could not be written to the audit log", approval);
}

static void settle_for_call(struct approvals *approvals, const struct access_request *access_request,
                            const struct decision *decision, struct approval *ret)
{
    struct answer answer = answer_from_decision(decision);
    struct error err;

    *ret = settle(approvals, access_request, decision);
    if (access_request->kind == GRANT_COMMAND && ret->allowed && answer.by != DECIDER_GRANT)
        return; /* Its `call.start` says enough. */
    record_decision(access_request, ret);
    if (ret->allowed && approvals_keep_answer(approvals, access_request, &answer, answer.grant, &err) < 0)
        refuse(err.text, ret);
}

/* Returns whether the waiter has entered the table. Otherwise its approval is set. */
static bool decide_for_call(struct ask_waiter *waiter)
{
    struct pending *asked = &waiter->asked;
    struct access_request *access_request = &asked->access_request;

    if (waiter->result < 0) { /* Using an answer that stays on disk could run the call twice. */
        refuse(waiter->err.text, &waiter->approval);
        record_decision(access_request, &waiter->approval);
        return false;
    }

    const struct decision decision = access_request_decide(access_request);

    /* A stored answer counts even if a grant has allowed the call since: it may be a deny. */
    if (decision.verdict == VERDICT_DENY || (decision.verdict == VERDICT_ALLOW && !asked->resumed.answered)) {
        settle_for_call(asked->approvals, access_request, &decision, &waiter->approval);
        return false;
    }
    access_request->needs_person = decision.needs_person;
    if (access_request->kind == GRANT_COMMAND)
        access_request->reason = text_copy(decision.reason);
    if (enter_table(waiter))
        return true;
    if (!waiter->approval.ask[0])
        record_decision(access_request, &waiter->approval);
    return false;
}

static void take_parked(void *context)
{
    struct ask_waiter *waiter = context;

    waiter->result = parked_take(recorder_session(), waiter->binding, waiter->fields, &waiter->asked.resumed,
                                 &waiter->err);
}

static void on_parked_taken(void *context)
{
    struct ask_waiter *waiter = context;
    struct approvals *approvals = waiter->asked.approvals;

    waiter->is_queued = false;
    if (!waiter->on_verdict || !decide_for_call(waiter))
        deliver(waiter);
    else /* It uses a stored answer. */
        approvals_do_deferred_work(approvals);
}

static struct ask_waiter *ask_for_call(struct ask_waiter *waiter)
{
    const bool looks = waiter->result == 0 && waiter->asked.approvals->may_have_parked;

    if (looks) {
        waiter->binding = access_request_binding(&waiter->asked.access_request);
        waiter->fields = cJSON_CreateObject();
        access_request_to_fields(&waiter->asked.access_request, waiter->fields);
    }
    if (waiter->result == 0 && access_request_decide(&waiter->asked.access_request).verdict != VERDICT_ALLOW)
        live_policy_refresh(waiter->asked.approvals->policy);
    waiter->is_queued = true;
    disk_queue(looks ? take_parked : NULL, on_parked_taken, waiter);
    return waiter;
}

struct ask_waiter *approvals_ask_script(struct approvals *approvals, struct call *call, const char *script,
                                        struct script_match match, approval_handler *on_verdict,
                                        void *context)
{
    const struct access_request request = {approvals->policy,         GRANT_COMMAND, call->environment, call,
                                           .text = text_copy(script), .match = match};

    return ask_for_call(waiter_new(approvals, &request, on_verdict, context));
}

struct ask_waiter *approvals_ask_permission(struct approvals *approvals,
                                            const struct permission_request *request,
                                            approval_handler *on_verdict, void *context)
{
    struct ask_waiter *waiter = waiter_new(approvals, &(struct access_request){0}, on_verdict, context);

    waiter->result = access_request_for_permission(approvals->policy, request, &waiter->asked.access_request,
                                                   &waiter->err);
    return ask_for_call(waiter);
}

struct ask_waiter *approvals_ask_quarantine(struct approvals *approvals, struct call *call,
                                            const char *digest, const char *diff,
                                            approval_handler *on_verdict, void *context, struct approval *ret)
{
    const struct access_request request = {
        approvals->policy,    GRANT_QUARANTINE,          call->environment,      call,
        .needs_person = true, .text = text_copy(digest), .diff = text_copy(diff)};

    struct ask_waiter *waiter = waiter_new(approvals, &request, on_verdict, context);

    return wait_or_answer(waiter, enter_table(waiter), ret);
}
