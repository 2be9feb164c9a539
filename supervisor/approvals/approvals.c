#include "supervisor/approvals/approvals.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/random.h"
#include "supervisor/approvals/control.h"
#include "supervisor/approvals/hooks.h"
#include "supervisor/approvals/prompt.h"
#include "supervisor/approvals/state.h"
#include "supervisor/model/guardian.h"
#include "supervisor/network/network.h"
#include "supervisor/policy/live.h"

/* NOLINTBEGIN(*-macro-parentheses): a declaration */
#define FOREACH_ASK(each, approvals) \
    for (const struct ask *each = ask_table_first((approvals)->table); (each); \
         (each) = TAILQ_NEXT(each, link))
/* NOLINTEND(*-macro-parentheses) */

/* ---- Answers */

void approvals_take_review(void *context, const char *ask, const struct review *review)
{
    struct approvals *approvals = context;

    live_policy_refresh(approvals->session->policy); /* A deny that was saved meanwhile must win. */
    ask_table_review(approvals->table, ask, review, clock_steady_ms());
}

static int answer_open_ask(struct approvals *approvals, const char *id, const struct answer *answer,
                           struct error *err)
{
    char current[ASK_ID_SIZE] = "";

    live_policy_refresh(approvals->session->policy);
    FOREACH_ASK(ask, approvals)
    {
        const struct parked_ask *resumed = &((const struct pending *)ask->question.details)->resumed;

        /* Whoever listed it while the session was suspended knows it by its old id. */
        if ((strcmp(ask->id, id) == 0 || (resumed->id[0] && strcmp(resumed->id, id) == 0)) &&
            !resumed->answered)
            memcpy(current, ask->id, sizeof current);
    }
    switch (ask_table_answer(approvals->table, current, answer, clock_steady_ms())) {
    case 0:
        return 0;
    case -EPERM:
        return error_say(err, EPERM, "the ask %s was denied: a deny rule, grant or hook beats an allow", id);
    case -EIO:
        return error_say(err, EIO, "the ask %s was denied: the audit log could not be written", id);
    default:
        return error_say(err, ENOENT, "the ask %s is not open: it has been settled, or never existed", id);
    }
}

int approvals_answer(struct approvals *approvals, const char *ask, const char *decision, const char *scope,
                     struct error *err)
{
    struct answer answer;

    if (answer_from_words(decision, scope, &answer, err) < 0)
        return error_result(err);

    int result = answer_open_ask(approvals, ask, &answer, err);

    if (result == -ENOENT)
        result = parked_answer(approvals->session->id, ask, &answer, err);
    if (result == -EALREADY)
        err->code = ENOENT;
    return result < 0 ? error_result(err) : 0;
}

void approvals_give_up(struct approvals *approvals, const char *ask, const char *reason)
{
    const struct answer answer = answer_make(OUTCOME_UNAVAILABLE, DECIDER_SYSTEM, reason);

    ask_table_answer(approvals->table, ask, &answer, clock_steady_ms());
}

void approvals_set_person(struct approvals *approvals, const struct approval_person *person)
{
    approvals->person = person ? *person : (struct approval_person){0};
}

void approvals_drop_parked(struct approvals *approvals, const char *agent)
{
    parked_drop(approvals->session->id, agent);
}

/* ---- `postern approvals` */

static int list_asks(void *context, UNUSED const cJSON *request, cJSON *reply, UNUSED struct error *err)
{
    const struct approvals *approvals = context;
    cJSON *asks = cJSON_AddArrayToObject(reply, "asks");

    FOREACH_ASK(ask, approvals)
    cJSON_AddItemToArray(asks, ask_view(ask));
    return 0;
}

static int answer_ask(void *approvals, const cJSON *request, UNUSED cJSON *reply, struct error *err)
{
    return approvals_answer(approvals, json_text_or(request, "ask", ""), json_text(request, "decision"),
                            json_text(request, "scope"), err);
}

static int list_grants(void *context, UNUSED const cJSON *request, cJSON *reply, UNUSED struct error *err)
{
    const struct session *session = ((struct approvals *)context)->session;
    cJSON *grants = cJSON_AddArrayToObject(reply, "grants");

    MAP_FOREACH(entry, &live_policy_grants(session->policy)->by_id) {
        const struct grant *grant = entry->value;

        if (grant->scope == GRANT_SESSION) {
            cJSON *object = grant_to_json(grant);

            json_set_text(object, "session", session->id);
            cJSON_AddItemToArray(grants, object);
        }
    }
    return 0;
}

static void on_timer(void *context);

/* Also hears of a saved grant that the command has just removed, so that it is cut before the reply. */
static int revoke_grant(void *context, const cJSON *request, UNUSED cJSON *reply, struct error *err)
{
    struct approvals *approvals = context;

    live_policy_refresh(approvals->session->policy);

    const int result =
        live_policy_revoke(approvals->session->policy, json_text_or(request, "grant", ""), err);

    on_timer(approvals);
    return result;
}

void approvals_open_control(struct approvals *approvals)
{
    static const struct control_route routes[] = {
        {"list", list_asks}, {"answer", answer_ask}, {"grants", list_grants}, {"revoke", revoke_grant}, {0}};
    struct error err;

    if (!approvals->control &&
        control_open(approvals->session, routes, approvals, &approvals->control, &err) < 0)
        session_notice(approvals->session, "`postern approvals` can't reach this session: %s", err.text);
}

/* ---- Changed rules and grants */

static bool grant_covers_key(const void *grant, const struct ask_key *key)
{
    struct host host;
    uint16_t port;
    struct error err;

    return key->kind == GRANT_NETWORK &&
           endpoint_parse(key->subject, strcspn(key->subject, " "), 0, &host, &port, &err) == 0 &&
           grant_covers_host(grant, &host, port);
}

/* This can run inside a request, so whatever wakes waiters or cuts connections is left to the timer. */
static void on_policy_change(void *context, enum policy_change_kind kind, const struct grant *grant)
{
    struct approvals *approvals = context;

    /* The user has just said something about this host, which replaces what was said for once. */
    if (kind == POLICY_GRANT_ADDED)
        ask_table_forget(approvals->table, grant_covers_key, grant);
    if (kind == POLICY_GRANT_REVOKED && grant->allow && grant->kind == GRANT_NETWORK)
        grants_add(&approvals->revoked, grant_copy(grant));
    approvals->policy_changed = true;
    approvals_want_deferred_work(approvals);
}

static struct decision decide_connection(const struct approvals *approvals, const struct host *host,
                                         uint16_t port)
{
    const struct live_policy *live = approvals->session->policy;

    return decide_host(live_policy_current(live), live_policy_grants(live), host, port);
}

static bool has_lost_its_grant(void *context, UNUSED const struct environment *environment,
                               UNUSED const struct call *call, const struct host *host, uint16_t port)
{
    const struct approvals *approvals = context;

    MAP_FOREACH(entry, &approvals->revoked.by_id) {
        const struct grant *grant = entry->value;

        /* A rule that still allows the name does not allow its private address. */
        if (grant_covers_host(grant, host, port) &&
            (grant->private || decide_connection(approvals, host, port).verdict != VERDICT_ALLOW))
            return true;
    }
    return false;
}

static bool is_now_denied(void *approvals, UNUSED const struct environment *environment,
                          UNUSED const struct call *call, const struct host *host, uint16_t port)
{
    return decide_connection(approvals, host, port).verdict == VERDICT_DENY;
}

static void apply_policy_change(struct approvals *approvals)
{
    struct network *network = approvals->session->network;

    approvals->policy_changed = false;
    if (network) {
        network_cut(network, has_lost_its_grant, approvals, "its grant was revoked");
        network_cut(network, is_now_denied, approvals, "it is now denied");
    }
    grants_free(&approvals->revoked);
    approvals->revoked = (struct grants){0};
    ask_table_reconsider(approvals->table, clock_steady_ms());
}

/* ---- The timer */

static bool use_a_stored_answer(struct approvals *approvals)
{
    FOREACH_ASK(ask, approvals)
    {
        const struct pending copy = *(const struct pending *)ask->question.details;

        if (copy.resumed.answered) {
            ask_table_answer(approvals->table, copy.id, &copy.resumed.answer, clock_steady_ms());
            return true;
        }
    }
    return false;
}

static void suspend_if_wanted(struct approvals *approvals)
{
    const struct front_end *front_end = &approvals->session->front_end;
    bool wanted = false;

    FOREACH_ASK(ask, approvals)
    {
        struct pending *pending = ask->question.details;

        wanted |= pending->wants_suspend;
        pending->wants_suspend = false;
    }
    if (wanted && front_end->on_suspend_wanted)
        front_end->on_suspend_wanted(front_end->context);
}

static void on_timer(void *context)
{
    struct approvals *approvals = context;

    approvals->has_deferred_work = false;
    while (use_a_stored_answer(approvals))
        continue;
    if (approvals->policy_changed)
        apply_policy_change(approvals);
    ask_table_expire(approvals->table, clock_steady_ms());
    suspend_if_wanted(approvals);
    approvals_set_timer(approvals);
}

void approvals_set_timer(struct approvals *approvals)
{
    const uint64_t now = clock_steady_ms();
    const uint64_t next = approvals->has_deferred_work ? now : ask_table_next_deadline(approvals->table);

    if (next == UINT64_MAX)
        timer_stop(approvals->timer);
    else
        timer_start(approvals->timer, next > now ? next - now : 0);
}

void approvals_want_deferred_work(struct approvals *approvals)
{
    approvals->has_deferred_work = true;
    approvals_set_timer(approvals);
}

/* ---- Beginning and ends */

int approvals_open(struct session *session, struct approvals **ret, struct error *err)
{
    struct approvals *approvals = NEW(struct approvals);
    char prefix[ASK_PREFIX_SIZE];

    random_hex(prefix, sizeof prefix); /* So that an id names one ask among all sessions and resumes. */
    approvals->table = ask_table_new(&approvals_driver, approvals, prefix);
    if (!approvals->table) {
        free(approvals);
        return error_set(err, ENOMEM, "make the approval table");
    }
    approvals->session = session;
    approvals->hooks = hooks_open(session, approvals_take_review, approvals);
    approvals->prompt = prompt_open(session, approvals);
    approvals->timer = timer_new(session->loop, on_timer, approvals);
    approvals->unwritten = cJSON_CreateArray();
    TAILQ_INIT(&approvals->preapprovals);
    live_policy_listen(session->policy, on_policy_change, approvals);
    if (session->front_end.can_suspend) /* A resumed session has grants to list and revoke before it asks. */
        approvals_open_control(approvals);
    *ret = approvals;
    return 0;
}

void approvals_end_call(struct approvals *approvals, struct call *call, enum call_end why)
{
    static const enum ask_outcome outcomes[] = {
        [CALL_ABANDONED] = OUTCOME_ABANDONED,
        [CALL_CANCELLED] = OUTCOME_CANCELLED,
        [CALL_SUSPENDED] = OUTCOME_SUSPENDED,
    };
    const struct ask_owner owner = {call->environment->serial, call->serial};

    ask_table_end_owner(approvals->table, owner, outcomes[why], clock_steady_ms());
    approvals_forget_reports(approvals, owner.call);
    preapprovals_end_call(&approvals->preapprovals, owner.call);
}

void approvals_end_environment(struct approvals *approvals, struct environment *environment)
{
    const struct ask_owner owner = {environment->serial, 0};

    ask_table_end_owner(approvals->table, owner, OUTCOME_ABANDONED, clock_steady_ms());
    approvals_forget_reports(approvals, owner.environment);
}

static void free_heard(void *heard)
{
    map_free(heard, NULL);
    free(heard);
}

void approvals_close(struct approvals *approvals)
{
    if (!approvals)
        return;
    live_policy_unlisten(approvals->session->policy, approvals);
    control_close(approvals->control);
    ask_table_free(approvals->table, clock_steady_ms());
    approvals_catch_up(approvals);
    prompt_close(approvals->prompt);
    hooks_close(approvals->hooks);
    if (approvals->guardian)
        guardian_close(approvals->guardian);
    timer_close(approvals->timer);
    grants_free(&approvals->revoked);
    preapprovals_free(&approvals->preapprovals);
    map_free(&approvals->reported, free_heard);
    cJSON_Delete(approvals->unwritten);
    free(approvals);
}
