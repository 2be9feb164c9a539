/* The way in: rules and grants first, and the table for what they leave open. */
#include "common/clock.h"
#include "supervisor/approvals/hooks.h"
#include "supervisor/approvals/state.h"
#include "supervisor/policy/live.h"

enum {
    REPORTED_MAX = 4096 /* For one owner. Past this, the hooks are told of no more. */
};

struct ask_waiter {
    struct table_waiter in_table; /* First, so that one address stands for both. */
    approval_handler *on_verdict;
    void *context;
    bool shows_address;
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
    if (session_policy(approvals->session)->approvals.hook_count == 0)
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
    hooks_report(approvals->hooks, object);
}

void approvals_report_refusal(struct approvals *approvals, const struct network_request *request,
                              const char *reason)
{
    const struct access_request access_request = access_request_for_network(request);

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

/* Whatever would be refused or asked is first checked against the files, so that the `postern policy allow`
 * which a refusal suggests holds at once. An allow costs no system call. */
static struct decision decide_afresh(struct approvals *approvals, const struct access_request *access_request)
{
    const struct decision decision = access_request_decide(access_request);

    if (decision.verdict == VERDICT_ALLOW)
        return decision;
    live_policy_refresh(approvals->session->policy);
    return access_request_decide(access_request);
}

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

static void wake(struct table_waiter *in_table, const struct answer *answer)
{
    const struct ask_waiter waiter = *(struct ask_waiter *)in_table;
    const struct approval approval = approval_from(answer, waiter.shows_address);

    free(in_table);
    waiter.on_verdict(waiter.context, &approval);
}

/* If an ask opens, it takes what `asked` holds and leaves it empty. */
static struct ask_waiter *enter_table(struct approvals *approvals, struct pending *asked,
                                      approval_handler *on_verdict, void *context, struct approval *ret)
{
    const struct policy *policy = session_policy(approvals->session);
    const bool reviewed =
        asked->resumed.answered || asked->resumed.reviewed || asked->access_request.kind == GRANT_QUARANTINE;
    struct pending *pending = NEW(struct pending);
    struct ask_waiter *waiter = NEW(struct ask_waiter);
    struct answer answer;
    const struct ask_question question = {
        .key = access_request_key(&asked->access_request),
        .timeout_ms = policy->approvals.timeout_seconds * 1000,
        .hooks = reviewed ? 0 : policy->approvals.hook_count,
        .guardian = !reviewed && policy->approvals.guardian.model,
        .needs_person = asked->access_request.needs_person,
        .details = pending,
    };

    *pending = *asked;
    pending->approvals = approvals;
    *waiter = (struct ask_waiter){{.wake = wake}, on_verdict, context, asked->access_request.has_address};

    const enum ask_entry entry =
        ask_table_request(approvals->table, &question, &waiter->in_table, clock_steady_ms(), &answer);

    if (entry == ENTRY_OPENED) {
        *asked = (struct pending){0};
        approvals_set_timer(approvals);
    } else {
        free(pending);
    }
    if (entry != ENTRY_ANSWERED)
        return waiter;
    *ret = approval_from(&answer, waiter->shows_address);
    free(waiter);
    return NULL;
}

void approvals_hang_up(struct ask_waiter *waiter)
{
    if (waiter)
        ask_table_hang_up(&waiter->in_table);
    free(waiter);
}

/* What was said about this very call comes first. */
static const struct answer *find_preapproval(struct approvals *approvals,
                                             const struct access_request *access_request)
{
    const struct ask_key key = access_request_key(access_request);

    if (access_request->needs_person || ask_table_recall(approvals->table, &key, clock_steady_ms()))
        return NULL;
    return preapprovals_redeem(&approvals->preapprovals, access_request);
}

struct ask_waiter *approvals_ask_network(struct approvals *approvals, const struct network_request *request,
                                         approval_handler *on_verdict, void *context, struct approval *ret)
{
    struct access_request access_request = access_request_for_network(request);
    struct decision decision = decide_afresh(approvals, &access_request);

    if (decision.verdict == VERDICT_ASK && (decision.needs_person || access_request.has_address)) {
        /* For a literal address, this one ask is also the second. */
        access_request.has_address = access_request.needs_person = true;
        if (!approvals_have_person(approvals, GRANT_NETWORK)) {
            decision.verdict = VERDICT_DENY;
            decision.by = BY_SYSTEM;
        }
    }
    if (decision.verdict != VERDICT_ASK) {
        *ret = settle(approvals, &access_request, &decision);
        return NULL;
    }

    const struct answer *vouched = find_preapproval(approvals, &access_request);

    if (!vouched)
        return enter_table(approvals, &(struct pending){.access_request = access_request}, on_verdict,
                           context, ret);
    *ret = approval_from(vouched, false);
    return NULL;
}

/* ---- Commands and permissions, which can be parked */

static void refuse(const char *reason, struct approval *ret)
{
    const struct answer answer = answer_make(OUTCOME_UNAVAILABLE, DECIDER_SYSTEM, reason);

    *ret = approval_from(&answer, false);
}

/* For a verdict without an ask. */
static void record_decision(const struct access_request *access_request, struct approval *approval)
{
    scoped_text event = text_format("%s.decision", grant_kind_name(access_request->kind));
    cJSON *fields = cJSON_CreateObject();

    access_request_to_fields(access_request, fields);
    approval_to_fields(approval, fields);
    if (session_record(access_request->environment->session, event, access_request->environment,
                       access_request->call, fields, AUDIT_SOON) < 0)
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

static struct ask_waiter *ask_for_call(struct approvals *approvals, struct pending *asked,
                                       approval_handler *on_verdict, void *context, struct approval *ret)
{
    struct access_request *access_request = &asked->access_request;
    const struct decision decision = decide_afresh(approvals, access_request);
    scoped_json fields = cJSON_CreateObject();
    struct error err;

    access_request_to_fields(access_request, fields);
    if (parked_take(access_request->call, fields, &asked->resumed, &err) < 0) {
        refuse(err.text, ret); /* Using an answer that stays on disk could run the call twice. */
        record_decision(access_request, ret);
        return NULL;
    }
    /* A stored answer counts even if a grant has allowed the call since: it may be a deny. */
    if (decision.verdict == VERDICT_DENY || (decision.verdict == VERDICT_ALLOW && !asked->resumed.answered)) {
        settle_for_call(approvals, access_request, &decision, ret);
        return NULL;
    }
    access_request->needs_person = decision.needs_person;
    if (access_request->kind == GRANT_COMMAND)
        access_request->reason = text_copy(decision.reason);

    struct ask_waiter *waiter = enter_table(approvals, asked, on_verdict, context, ret);

    if (!waiter && !ret->ask[0])
        record_decision(access_request, ret);
    return waiter;
}

struct ask_waiter *approvals_ask_command(struct approvals *approvals, struct call *call, const char *script,
                                         approval_handler *on_verdict, void *context, struct approval *ret)
{
    SCOPED(pending_clear) struct pending asked = {.access_request = access_request_for_command(call, script)};

    return ask_for_call(approvals, &asked, on_verdict, context, ret);
}

struct ask_waiter *approvals_ask_permission(struct approvals *approvals,
                                            const struct permission_request *request,
                                            approval_handler *on_verdict, void *context, struct approval *ret)
{
    SCOPED(pending_clear) struct pending asked = {0};
    struct error err;

    if (access_request_for_permission(request, &asked.access_request, &err) == 0)
        return ask_for_call(approvals, &asked, on_verdict, context, ret);
    refuse(err.text, ret);
    record_decision(&asked.access_request, ret);
    return NULL;
}

struct ask_waiter *approvals_ask_quarantine(struct approvals *approvals, struct call *call,
                                            const char *digest, const char *diff,
                                            approval_handler *on_verdict, void *context, struct approval *ret)
{
    SCOPED(pending_clear)
    struct pending asked = {.access_request = {GRANT_QUARANTINE, call->environment, call,
                                               .needs_person = true, .text = text_copy(digest),
                                               .diff = text_copy(diff)}};

    return enter_table(approvals, &asked, on_verdict, context, ret);
}
