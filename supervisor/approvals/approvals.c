#include "supervisor/approvals/approvals.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/loop.h"
#include "common/random.h"
#include "common/work.h"
#include "state/audit_start.h"
#include "supervisor/approvals/hooks.h"
#include "supervisor/approvals/prompt.h"
#include "supervisor/base/recorder.h"
#include "supervisor/model/guardian.h"

/* ---- Answers */

struct held_review {
    struct approvals *approvals;
    struct strings texts; /* The ask's id, and the reason. The review's other texts outlast it. */
    struct review review;
};

static void apply_review(void *context)
{
    struct held_review *held = context;

    ask_table_review(held->approvals->table, held->texts.items[0], &held->review, clock_steady_ms());
    strings_free(&held->texts);
    free(held);
}

/* A deny that was saved meanwhile must win, here and for a person's answer. */
void approvals_take_review(void *context, const char *ask, const struct review *review)
{
    struct held_review *held = NEW(struct held_review);

    *held = (struct held_review){context, .review = *review};
    strings_add(&held->texts, ask);
    strings_add(&held->texts, review->reason);
    held->review.reason = held->texts.items[1];
    if (live_policy_refresh(held->approvals->policy))
        disk_queue(NULL, apply_review, held);
    else
        apply_review(held);
}

static int answer_open_ask(struct approvals *approvals, const char *id, struct answer *answer,
                           struct error *err)
{
    char current[ASK_ID_SIZE] = "";

    FOREACH_ASK(ask, approvals) {
        const struct pending *pending = ask->question.details;
        const struct parked_ask *resumed = &pending->resumed;

        /* Whoever listed it while the session was suspended knows it by its old id. */
        if ((strcmp(ask->id, id) == 0 || (resumed->id[0] && strcmp(resumed->id, id) == 0)) &&
            !resumed->answered) {
            memcpy(current, ask->id, sizeof current);
            access_request_limit_scope(&pending->access_request, answer);
        }
    }
    switch (ask_table_answer(approvals->table, current, answer, clock_steady_ms())) {
    case 0:
        return 0;
    case -EINPROGRESS:
        return error_say(err, EINPROGRESS, "the ask %s is allowed once the system's hooks have agreed", id);
    case -EPERM:
        return error_say(err, EPERM, "the ask %s was denied: a deny rule, grant or hook beats an allow", id);
    case -EIO:
        return error_say(err, EIO, "the ask %s was denied: the audit log could not be written", id);
    default:
        return error_say(err, ENOENT, "the ask %s is not open: it has been settled, or never existed", id);
    }
}

struct answering {
    struct approvals *approvals;
    char *ask;
    struct answer answer;
    int result;
    struct error err;
    answer_handler *on_done;
    void *context;
};

static void answer_parked_ask(void *context)
{
    struct answering *answering = context;

    answering->result =
        parked_answer(recorder_session(), answering->ask, &answering->answer, &answering->err);
    if (answering->result == -EALREADY)
        answering->err.code = ENOENT;
}

static void on_answer_kept(void *context)
{
    struct answering *answering = context;

    if (answering->result == 0 && record_sync_failed())
        answering->result = error_say(&answering->err, EIO, "the audit log could not be written");
    if (answering->on_done)
        answering->on_done(answering->context, answering->result < 0 ? &answering->err : NULL);
    free(answering->ask);
    free(answering);
}

static void apply_answer(void *context)
{
    struct answering *answering = context;

    if (answering->result == 0)
        answering->result =
            answer_open_ask(answering->approvals, answering->ask, &answering->answer, &answering->err);
    disk_queue(answering->result == -ENOENT ? answer_parked_ask : NULL, on_answer_kept, answering);
}

void approvals_answer_through(struct approvals *approvals, const char *through, const cJSON *words,
                              answer_handler *on_done, void *context)
{
    struct answering *answering = NEW(struct answering);

    *answering = (struct answering){approvals, text_copy(json_text_or(words, "ask", "")), .on_done = on_done,
                                    .context = context};
    answering->result = answer_from_words(words, &answering->answer, &answering->err);
    answering->answer.through = through;
    if (live_policy_refresh(approvals->policy))
        disk_queue(NULL, apply_answer, answering);
    else
        apply_answer(answering);
}

void approvals_answer(struct approvals *approvals, const char *ask, const char *decision, const char *scope,
                      answer_handler *on_done, void *context)
{
    scoped_json words = answer_words(ask, decision, scope);

    approvals_answer_through(approvals, "client", words, on_done, context);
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

static void drop_parked(void *agent)
{
    parked_drop(recorder_session(), agent);
}

void approvals_drop_parked(struct approvals *approvals, const char *agent)
{
    if (approvals->may_have_parked)
        disk_queue(drop_parked, free, text_copy(agent));
}

enum ask_mode approvals_mode(const struct approvals *approvals)
{
    return approvals->spec.mode;
}

void approvals_set_mode(struct approvals *approvals, enum ask_mode mode)
{
    approvals->spec.mode = mode;
}

const struct strings *approvals_writable(const struct approvals *approvals)
{
    return &approvals->writable;
}

void approvals_terminal_released(struct approvals *approvals)
{
    prompt_hear_of_release(approvals->prompt);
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

const char *approvals_why_withdrawn(const struct approvals *approvals, const struct host *host, uint16_t port,
                                    const char *program)
{
    const enum verdict verdict = decide_host_for(live_policy_current(approvals->policy),
                                                 live_policy_grants(approvals->policy), host, port, program)
                                     .verdict;

    MAP_FOREACH(entry, &approvals->revoked.by_id) {
        const struct grant *grant = entry->value;

        /* A rule that still allows the name does not allow its private address. */
        if (grant_covers_host(grant, host, port) && (grant->private || verdict != VERDICT_ALLOW))
            return grant_has_expired(grant) ? "its grant has expired" : "its grant was revoked";
    }
    return verdict == VERDICT_DENY ? "it is now denied" : NULL;
}

void approvals_on_withdrawal(struct approvals *approvals, void (*cut)(void *context), void *context)
{
    approvals->cut = cut;
    approvals->cut_context = context;
}

void approvals_on_exec(struct approvals *approvals, void (*adopt)(void *context, int socket), void *context)
{
    approvals->adopt = adopt;
    approvals->adopt_context = context;
}

static void apply_policy_change(struct approvals *approvals)
{
    approvals->policy_changed = false;
    if (approvals->cut)
        approvals->cut(approvals->cut_context);
    grants_free(&approvals->revoked);
    approvals->revoked = (struct grants){0};
    ask_table_reconsider(approvals->table, clock_steady_ms());
}

/* ---- The timer */

static bool use_a_stored_answer(struct approvals *approvals)
{
    FOREACH_ASK(ask, approvals) {
        struct pending copy = *(const struct pending *)ask->question.details;

        if (copy.resumed.answered && ask->early.outcome != OUTCOME_ALLOWED) {
            access_request_limit_scope(&copy.access_request, &copy.resumed.answer);
            ask_table_answer(approvals->table, copy.id, &copy.resumed.answer, clock_steady_ms());
            return true;
        }
    }
    return false;
}

static void suspend_if_wanted(struct approvals *approvals)
{
    bool wanted = false;

    FOREACH_ASK(ask, approvals) {
        struct pending *pending = ask->question.details;

        wanted |= pending->wants_suspend;
        pending->wants_suspend = false;
    }
    if (wanted)
        approvals->spec.on_suspend_wanted(approvals->spec.context);
}

void approvals_do_deferred_work(void *context)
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

int approvals_open(struct live_policy *policy, const struct approvals_spec *spec, struct approvals **ret,
                   struct error *err)
{
    struct approvals *approvals = NEW(struct approvals);
    char prefix[ASK_PREFIX_SIZE];

    random_hex(prefix, sizeof prefix); /* So that an id names one ask among all sessions and resumes. */
    approvals->table = ask_table_new(&approvals_driver, approvals, prefix);
    if (!approvals->table) {
        free(approvals);
        return error_set(err, ENOMEM, "make the approval table");
    }
    approvals->policy = policy;
    approvals->spec = *spec;
    approvals->user = audit_user_name();
    approvals->may_have_parked = spec->is_resumed;
    strings_add_all(&approvals->writable, &live_policy_current(policy)->files.write);
    approvals->prompt = prompt_open(&spec->terminal, approvals);
    approvals->timer = timer_new(uv_default_loop(), approvals_do_deferred_work, approvals);
    approvals->unwritten = cJSON_CreateArray();
    TAILQ_INIT(&approvals->preapprovals);
    live_policy_listen(policy, on_policy_change, approvals);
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
    live_policy_listen(approvals->policy, NULL, NULL);
    control_close(approvals);
    ask_table_free(approvals->table, clock_steady_ms());
    approvals_catch_up(approvals);
    prompt_close(approvals->prompt);
    hooks_close(approvals);
    if (approvals->guardian)
        guardian_close(approvals->guardian);
    timer_close(approvals->timer);
    grants_free(&approvals->revoked);
    preapprovals_free(&approvals->preapprovals);
    map_free(&approvals->reported, free_heard);
    cJSON_Delete(approvals->unwritten);
    free(approvals->user);
    free(approvals);
}
