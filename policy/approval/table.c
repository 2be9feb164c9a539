#include "policy/approval/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

TAILQ_HEAD(ask_list, ask);

/* How many of one call's asks in a row the guardian has denied. */
struct streak {
    struct ask_owner owner;
    unsigned denials;
    LIST_ENTRY(streak) link;
};

struct ask_table {
    const struct ask_driver *driver;
    void *context;
    char prefix[ASK_PREFIX_SIZE];
    uint64_t ids_used;
    bool closing;
    /* A `once` answer is kept in its own closed ask, so that the way out allocates nothing. */
    struct ask_list open, remembered;
    size_t open_count, remembered_count;
    LIST_HEAD(, streak) streaks;
};

static const char unrecorded[] = "the decision could not be written to the audit log";

static struct answer failure(const char *reason)
{
    return answer_make(OUTCOME_UNAVAILABLE, DECIDER_SYSTEM, reason);
}

static bool key_equal(const struct ask_key *a, const struct ask_key *b)
{
    return a->owner.call == b->owner.call && a->owner.environment == b->owner.environment &&
           a->kind == b->kind && strcmp(a->subject, b->subject) == 0;
}

static bool owner_is_within(struct ask_owner owner, struct ask_owner scope)
{
    return owner.environment == scope.environment && (scope.call == 0 || owner.call == scope.call);
}

/* ---- Answers that last for once */

static void forget(struct ask_table *table, struct ask *ask)
{
    TAILQ_REMOVE(&table->remembered, ask, link);
    table->remembered_count--;
    free(ask);
}

static void remember(struct ask_table *table, struct ask *ask, uint64_t now)
{
    if (table->remembered_count == ASKS_REMEMBERED_MAX)
        forget(table, TAILQ_FIRST(&table->remembered));
    ask->deadline = ask->question.key.owner.call && !ask->question.once_is_brief
                        ? UINT64_MAX
                        : now + ASK_OWNERLESS_ONCE_MS;
    ask->question.details = NULL;
    TAILQ_INSERT_TAIL(&table->remembered, ask, link);
    table->remembered_count++;
}

const struct answer *ask_table_recall(const struct ask_table *table, const struct ask_key *key, uint64_t now)
{
    const struct ask *ask;

    TAILQ_FOREACH_REVERSE(ask, &table->remembered, ask_list, link)
    if (key_equal(&ask->question.key, key) && now < ask->deadline)
        return &ask->answer;
    return NULL;
}

void ask_table_forget(struct ask_table *table, bool (*test)(const void *context, const struct ask_key *key),
                      const void *context)
{
    for (struct ask *ask = TAILQ_FIRST(&table->remembered), *next; ask; ask = next) {
        next = TAILQ_NEXT(ask, link);
        if (test(context, &ask->question.key))
            forget(table, ask);
    }
}

/* ---- The way out */

/* An allow loses to a deny from a rule, a grant, or a hook that answered while others were still running. */
static struct answer overrule(const struct ask_table *table, const struct ask *ask, struct answer answer)
{
    struct answer standing;

    if (answer.outcome != OUTCOME_ALLOWED)
        return answer;
    if (table->driver->is_settled(table->context, ask, &standing) && standing.outcome != OUTCOME_ALLOWED)
        return standing;
    return ask->heard == REVIEW_DENY ? ask->answer : answer;
}

/* An answer from a rule or a grant is not remembered, because it must end when they are removed. */
static bool lasts_for_once(const struct answer *answer)
{
    return answer->scope == SCOPE_ONCE && answer->by != DECIDER_RULE && answer->by != DECIDER_GRANT;
}

/* The only code that takes an ask out of the table. Returns the answer that its waiters got. */
static struct answer ask_finish(struct ask_table *table, struct ask *ask, struct answer answer, uint64_t now)
{
    const struct ask_driver *driver = table->driver;
    struct ask leaving = *ask; /* Waiters move to this copy, since their handlers may free `ask`. */
    struct table_waiter *waiter;

    TAILQ_REMOVE(&table->open, ask, link);
    table->open_count--;
    TAILQ_INIT(&leaving.waiters);
    TAILQ_CONCAT(&leaving.waiters, &ask->waiters, link);
    TAILQ_FOREACH(waiter, &leaving.waiters, link)
        waiter->ask = &leaving;

    answer = overrule(table, ask, answer);
    if (driver->record_close(table->context, ask, &answer) < 0 ||
        driver->make_grants(table->context, ask, &answer, answer.grant) < 0)
        answer = failure(unrecorded);
    memcpy(answer.ask, ask->id, sizeof answer.ask);
    driver->release(table->context, ask, &answer);

    ask->answer = answer;
    if (lasts_for_once(&answer))
        remember(table, ask, now);
    else
        free(ask);

    while ((waiter = TAILQ_FIRST(&leaving.waiters))) {
        ask_table_hang_up(waiter);
        waiter->wake(waiter, &answer);
    }
    return answer;
}

/* Finishes an ask with somebody's verdict, and then the others that its grants cover. */
static struct answer conclude(struct ask_table *table, struct ask *ask, struct answer answer, uint64_t now)
{
    answer = ask_finish(table, ask, answer, now);
    if (answer.grant[0])
        ask_table_reconsider(table, now);
    return answer;
}

typedef bool ask_judge(const struct ask_table *table, const struct ask *ask, const void *context,
                       struct answer *ret);

/* Starts over after each ask, because its waiters may have opened and closed others. */
static void finish_each(struct ask_table *table, ask_judge *judge, const void *context, uint64_t now)
{
    struct answer answer;

    for (struct ask *ask = TAILQ_FIRST(&table->open); ask;) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE moves the head on. */
        if (judge(table, ask, context, &answer)) {
            ask_finish(table, ask, answer, now);
            ask = TAILQ_FIRST(&table->open);
        } else {
            ask = TAILQ_NEXT(ask, link);
        }
    }
}

/* ---- Stages */

static struct streak *find_streak(const struct ask_table *table, struct ask_owner owner)
{
    struct streak *streak;

    LIST_FOREACH(streak, &table->streaks, link)
        if (streak->owner.call == owner.call)
            break;
    return streak;
}

/* A streak is allocated as the ask opens, when a failure can still be a plain refusal. */
static bool prepare_streak(struct ask_table *table, const struct ask_question *question)
{
    if (!question->guardian || !question->key.owner.call || find_streak(table, question->key.owner))
        return true;

    struct streak *streak = table->driver->allocate(sizeof *streak);

    if (!streak)
        return false;
    *streak = (struct streak){.owner = question->key.owner};
    LIST_INSERT_HEAD(&table->streaks, streak, link);
    return true;
}

static bool guardian_hit_denial_limit(const struct ask_table *table, const struct ask_question *question)
{
    const struct streak *streak = find_streak(table, question->key.owner);

    return streak && streak->denials >= ASK_GUARDIAN_DENIALS_MAX;
}

/* The first stage, from `from` on, that has somebody in it. */
static bool find_stage(const struct ask_table *table, const struct ask_question *question,
                       enum ask_stage from, enum ask_stage *ret)
{
    if (from == STAGE_HOOKS && question->hooks > 0)
        *ret = STAGE_HOOKS;
    else if (from <= STAGE_GUARDIAN && question->guardian && !guardian_hit_denial_limit(table, question))
        *ret = STAGE_GUARDIAN;
    else if (table->driver->has_person(table->context, question))
        *ret = STAGE_PERSON;
    else
        return false;
    return true;
}

static void begin_stage(struct ask_table *table, struct ask *ask, enum ask_stage stage)
{
    ask->stage = stage;
    ask->reviews_due = stage == STAGE_HOOKS ? ask->question.hooks : stage == STAGE_GUARDIAN;
    ask->system_reviews_due = stage == STAGE_HOOKS ? ask->question.system_hooks : 0;
    ask->heard = REVIEW_PASS;
    table->driver->begin_stage(table->context, ask);
}

static struct answer nobody_to_ask(const struct ask_table *table, const struct ask_question *question)
{
    const char *reason = "no rule allows it, and there is no person to ask";

    if (question->needs_person)
        reason = "only a person can allow it, and there is none to ask";
    else if (guardian_hit_denial_limit(table, question))
        reason = "the guardian denied this call three times in a row, and there is no person to ask";
    return answer_make(OUTCOME_DENIED, DECIDER_DEFAULT, reason);
}

/* Any deny wins, and a failure outweighs an allow, since the reviewer that failed might have denied. */
static void weigh(struct ask *ask, const struct review *review)
{
    static const int weight[] = {
        [REVIEW_PASS] = 0, [REVIEW_ALLOW] = 1, [REVIEW_UNAVAILABLE] = 2, [REVIEW_DENY] = 3};
    const bool may_allow = !ask->question.needs_person && (review->is_system || !ask->question.is_locked);
    const enum review_verdict verdict =
        review->verdict == REVIEW_ALLOW && !may_allow ? REVIEW_PASS : review->verdict;
    const enum ask_scope scope =
        review->by == DECIDER_HOOK && review->scope == SCOPE_SESSION ? SCOPE_SESSION : SCOPE_ONCE;
    /* Of two allows the narrower holds, and of two denies the wider. */
    const bool stricter = verdict == REVIEW_ALLOW ? scope < ask->answer.scope
                                                  : verdict == REVIEW_DENY && scope > ask->answer.scope;

    if (weight[verdict] <= weight[ask->heard] && !(verdict == ask->heard && stricter))
        return;
    ask->heard = verdict;
    if (verdict == REVIEW_UNAVAILABLE) {
        ask->answer = failure(review->reason);
    } else {
        ask->answer = answer_make(verdict == REVIEW_ALLOW ? OUTCOME_ALLOWED : OUTCOME_DENIED, review->by,
                                  review->reason);
        ask->answer.scope = scope;
    }
}

static void end_stage(struct ask_table *table, struct ask *ask, uint64_t now)
{
    const bool decided = ask->heard == REVIEW_ALLOW || ask->heard == REVIEW_DENY;
    /* After a failure only a person may stand in for the reviewer. */
    enum ask_stage next = ask->heard == REVIEW_UNAVAILABLE ? STAGE_PERSON : ask->stage + 1;

    if (!decided && find_stage(table, &ask->question, next, &next))
        begin_stage(table, ask, next);
    else
        conclude(table, ask, ask->heard == REVIEW_PASS ? nobody_to_ask(table, &ask->question) : ask->answer,
                 now);
}

/* ---- The way in */

static enum ask_entry answer_at_once(struct answer answer, struct answer *ret)
{
    *ret = answer;
    return ENTRY_ANSWERED;
}

static void add_waiter(struct ask *ask, struct table_waiter *waiter)
{
    waiter->ask = ask;
    TAILQ_INSERT_TAIL(&ask->waiters, waiter, link);
}

static enum ask_entry open_ask(struct ask_table *table, const struct ask_question *question,
                               enum ask_stage stage, struct table_waiter *waiter, uint64_t now,
                               struct answer *ret)
{
    struct ask *ask = prepare_streak(table, question) ? table->driver->allocate(sizeof *ask) : NULL;

    if (!ask)
        return answer_at_once(failure("Postern is out of memory"), ret);
    *ask = (struct ask){.question = *question, .deadline = now + question->timeout_ms};
    snprintf(ask->id, sizeof ask->id, "%s-%" PRIu64, table->prefix, ++table->ids_used);
    if (table->driver->record_open(table->context, ask) < 0) {
        free(ask);
        return answer_at_once(failure(unrecorded), ret);
    }
    /* From here on nothing can fail or return early: an ask in the table has its reviewers. */
    TAILQ_INSERT_TAIL(&table->open, ask, link);
    table->open_count++;
    TAILQ_INIT(&ask->waiters);
    add_waiter(ask, waiter);
    begin_stage(table, ask, stage);
    return ENTRY_OPENED;
}

enum ask_entry ask_table_request(struct ask_table *table, const struct ask_question *question,
                                 struct table_waiter *waiter, uint64_t now, struct answer *ret)
{
    const struct answer *earlier = ask_table_recall(table, &question->key, now);
    enum ask_stage stage;
    struct ask *ask;

    if (table->closing)
        return answer_at_once(failure("the session is ending"), ret);
    if (earlier)
        return answer_at_once(*earlier, ret);
    TAILQ_FOREACH(ask, &table->open, link) {
        if (key_equal(&ask->question.key, &question->key)) {
            add_waiter(ask, waiter);
            return ENTRY_JOINED;
        }
    }
    if (!find_stage(table, question, STAGE_HOOKS, &stage))
        return answer_at_once(nobody_to_ask(table, question), ret);
    if (table->open_count == ASKS_MAX)
        return answer_at_once(failure("the limit of 256 open asks is reached"), ret);
    return open_ask(table, question, stage, waiter, now, ret);
}

void ask_table_hang_up(struct table_waiter *waiter)
{
    TAILQ_REMOVE(&waiter->ask->waiters, waiter, link);
    waiter->ask = NULL;
}

/* ---- Events */

/* An ask past its deadline is closed first, so that a busy loop gives nobody extra time. */
static struct ask *find_in_time(struct ask_table *table, const char *id, uint64_t now)
{
    struct ask *ask;

    ask_table_expire(table, now);
    TAILQ_FOREACH(ask, &table->open, link)
        if (strcmp(ask->id, id) == 0)
            break;
    return ask;
}

void ask_table_review(struct ask_table *table, const char *id, const struct review *review, uint64_t now)
{
    struct ask *ask = find_in_time(table, id, now);

    if (!ask || ask->stage != (review->by == DECIDER_HOOK ? STAGE_HOOKS : STAGE_GUARDIAN))
        return;
    if (table->driver->record_review(table->context, ask, review) < 0) {
        ask_finish(table, ask, failure(unrecorded), now);
        return;
    }

    struct streak *streak = ask->stage == STAGE_GUARDIAN ? find_streak(table, ask->question.key.owner) : NULL;

    if (streak && review->verdict != REVIEW_UNAVAILABLE && streak->denials < ASK_GUARDIAN_DENIALS_MAX)
        streak->denials = review->verdict == REVIEW_DENY ? streak->denials + 1 : 0;
    weigh(ask, review);

    const bool is_system_hook = review->by == DECIDER_HOOK && review->is_system;

    ask->system_reviews_due -= is_system_hook;
    if (is_system_hook && review->verdict == REVIEW_UNAVAILABLE && ask->question.is_locked)
        ask_finish(table, ask, failure(review->reason), now);
    else if (ask->early.outcome == OUTCOME_ALLOWED && ask->system_reviews_due == 0)
        conclude(table, ask, ask->early, now);
    else if (--ask->reviews_due == 0)
        end_stage(table, ask, now);
}

int ask_table_answer(struct ask_table *table, const char *id, const struct answer *answer, uint64_t now)
{
    struct ask *ask = find_in_time(table, id, now);

    if (!ask)
        return -ENOENT;
    if (answer->outcome == OUTCOME_ALLOWED && ask->system_reviews_due > 0) {
        ask->early = ask->early.outcome == OUTCOME_ALLOWED ? ask->early : *answer;
        return -EINPROGRESS;
    }

    const enum ask_outcome outcome = conclude(table, ask, *answer, now).outcome;

    if (outcome == answer->outcome)
        return 0;
    return outcome == OUTCOME_DENIED ? -EPERM : -EIO;
}

static bool judge_settled(const struct ask_table *table, const struct ask *ask, UNUSED const void *context,
                          struct answer *ret)
{
    return table->driver->is_settled(table->context, ask, ret);
}

void ask_table_reconsider(struct ask_table *table, uint64_t now)
{
    finish_each(table, judge_settled, NULL, now);
}

static bool judge_expired(UNUSED const struct ask_table *table, const struct ask *ask, const void *now,
                          struct answer *ret)
{
    if (ask->deadline > *(const uint64_t *)now)
        return false;
    *ret = answer_make(OUTCOME_EXPIRED, DECIDER_SYSTEM, "nobody answered in time");
    return true;
}

void ask_table_expire(struct ask_table *table, uint64_t now)
{
    finish_each(table, judge_expired, &now, now);
}

uint64_t ask_table_next_deadline(const struct ask_table *table)
{
    uint64_t next = UINT64_MAX;
    const struct ask *ask;

    TAILQ_FOREACH(ask, &table->open, link)
        if (ask->deadline < next)
            next = ask->deadline;
    return next;
}

struct ending {
    const struct ask_owner *owner; /* NULL for every owner. */
    enum ask_outcome outcome;
};

static bool is_ending(const void *context, const struct ask_key *key)
{
    const struct ending *ending = context;

    return !ending->owner || owner_is_within(key->owner, *ending->owner);
}

static bool judge_ending(UNUSED const struct ask_table *table, const struct ask *ask, const void *context,
                         struct answer *ret)
{
    const struct ending *ending = context;
    const char *reason = ask->question.key.owner.call ? "its call ended" : "its environment ended";

    if (!is_ending(ending, &ask->question.key))
        return false;
    if (ending->outcome != OUTCOME_ABANDONED)
        reason =
            ending->outcome == OUTCOME_SUSPENDED ? "the session was suspended" : "its call was cancelled";
    *ret = answer_make(ending->outcome, DECIDER_SYSTEM, reason);
    return true;
}

static void end_owners(struct ask_table *table, const struct ending *ending, uint64_t now)
{
    finish_each(table, judge_ending, ending, now);
    ask_table_forget(table, is_ending, ending);
    for (struct streak *streak = LIST_FIRST(&table->streaks), *next; streak; streak = next) {
        next = LIST_NEXT(streak, link);
        if (!ending->owner || owner_is_within(streak->owner, *ending->owner)) {
            LIST_REMOVE(streak, link);
            free(streak);
        }
    }
}

void ask_table_end_owner(struct ask_table *table, struct ask_owner owner, enum ask_outcome outcome,
                         uint64_t now)
{
    end_owners(table, &(struct ending){&owner, outcome}, now);
}

const struct ask *ask_table_first(const struct ask_table *table)
{
    return TAILQ_FIRST(&table->open);
}

struct ask_table *ask_table_new(const struct ask_driver *driver, void *context, const char *prefix)
{
    struct ask_table *table = driver->allocate(sizeof *table);

    if (!table)
        return NULL;
    *table = (struct ask_table){.driver = driver, .context = context};
    snprintf(table->prefix, sizeof table->prefix, "%s", prefix);
    TAILQ_INIT(&table->open);
    TAILQ_INIT(&table->remembered);
    return table;
}

void ask_table_free(struct ask_table *table, uint64_t now)
{
    if (!table)
        return;
    table->closing = true;
    end_owners(table, &(struct ending){NULL, OUTCOME_ABANDONED}, now);
    free(table);
}
