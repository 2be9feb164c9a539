/* policy/approval/table.h: the open asks of a session, as a state machine with one exit.
 *
 *     request -> hooks -> guardian -> person          a stage with nobody in it is skipped
 *                  `---------+----------'
 *                       ask_finish        <- also: an answer, a grant, the deadline, the owner's end
 *
 * Promises: a waiter is either answered by ask_table_request, or woken exactly once unless it hangs up;
 *           nothing is allowed before its record is written; a failed allocation or record is a deny.
 * It does no I/O and reads no clock: the driver acts for it, and `now` is in steady milliseconds.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "policy/approval/answer.h"

enum {
    ASKS_MAX = 256,
    ASKS_REMEMBERED_MAX = 2048, /* Past this the oldest `once` is forgotten, and would be asked again. */
    ASK_OWNERLESS_ONCE_MS = 60 * 1000,
    ASK_GUARDIAN_DENIALS_MAX = 3,
    ASK_SUBJECT_SIZE = ENDPOINT_SIZE + ADDRESS_SIZE + 1,
    ASK_PREFIX_SIZE = 9,
};

/* Serial numbers. A call of 0 means that the environment is the owner. */
struct ask_owner {
    uint64_t environment, call;
};

/* Requests with equal keys share an ask. */
struct ask_key {
    struct ask_owner owner;
    enum grant_kind kind;
    char subject[ASK_SUBJECT_SIZE];
};

struct ask_question {
    struct ask_key key;
    uint64_t timeout_ms;
    size_t hooks;        /* How many reviews the hook stage waits for. */
    size_t system_hooks; /* How many of those are the system's. No allow counts before they have answered. */
    bool is_locked;      /* Only the system's reviewers can allow it, and nobody stands in for its hooks. */
    bool once_is_brief;  /* A `once` lasts a minute, and not for the call. */
    bool guardian;
    bool needs_person; /* Reviewers can deny it, but their allow only passes it on. */
    void *details;     /* The driver's. */
};

enum ask_stage {
    STAGE_HOOKS,
    STAGE_GUARDIAN,
    STAGE_PERSON,
};

/* The caller's own memory, which must stay until it is woken or has hung up. */
struct table_waiter {
    /* May call anything but ask_table_free. */
    void (*wake)(struct table_waiter *waiter, const struct answer *answer);
    struct ask *ask;
    TAILQ_ENTRY(table_waiter) link;
};

/* For the driver to read. */
struct ask {
    char id[ASK_ID_SIZE];
    struct ask_question question;
    enum ask_stage stage;
    uint64_t deadline; /* Once closed: when its answer is forgotten. */
    size_t reviews_due, system_reviews_due;
    struct answer early;       /* If it allows: a person's answer, which waits for the system's hooks. */
    enum review_verdict heard; /* The weightiest verdict of this stage so far. */
    struct answer answer;      /* What that verdict comes to. Once closed: how it ended. */
    TAILQ_HEAD(, table_waiter) waiters;
    TAILQ_ENTRY(ask) link;
};

/* None of these may call the table. Those that return an int fail with a negative number. */
struct ask_driver {
    void *(*allocate)(size_t size); /* malloc, or something that free undoes. It may fail. */
    int (*record_open)(void *context, const struct ask *ask);
    int (*record_review)(void *context, const struct ask *ask, const struct review *review);
    int (*record_close)(void *context, const struct ask *ask, const struct answer *answer);
    bool (*has_person)(void *context, const struct ask_question *question);
    /* Whether the rules and grants, as they stand now, settle it. */
    bool (*is_settled)(void *context, const struct ask *ask, struct answer *ret);
    /* Starts whoever answers ask->stage. */
    void (*begin_stage)(void *context, const struct ask *ask);
    /* Makes the grants that a recorded answer calls for. */
    int (*make_grants)(void *context, const struct ask *ask, const struct answer *answer,
                       char ret_grant[GRANT_ID_SIZE]);
    /* The ask has left the table: stop its reviewers, and free its details. */
    void (*release)(void *context, const struct ask *ask, const struct answer *answer);
};

struct ask_table;

/* Ids are "PREFIX-1", "PREFIX-2" and so on. Borrows driver. Returns NULL if memory is short. */
struct ask_table *ask_table_new(const struct ask_driver *driver, void *context, const char *prefix);
/* Closes every ask as `abandoned`. Accepts NULL. */
void ask_table_free(struct ask_table *table, uint64_t now);

enum ask_entry {
    ENTRY_ANSWERED, /* *ret holds the answer, and the waiter was not taken. */
    ENTRY_JOINED,
    ENTRY_OPENED, /* Only now are the details the table's, until `release`. */
};

/* For a request that no rule or grant settles. Wakes nobody. */
enum ask_entry ask_table_request(struct ask_table *table, const struct ask_question *question,
                                 struct table_waiter *waiter, uint64_t now, struct answer *ret);
void ask_table_hang_up(struct table_waiter *waiter);

/* A review that comes after its stage has ended changes nothing. */
void ask_table_review(struct ask_table *table, const char *id, const struct review *review, uint64_t now);
/* Fails with -ENOENT if it is too late, -EPERM if a deny beat it, -EIO if it could not be recorded, and
 * -EINPROGRESS if it is kept until the system's hooks have answered. */
int ask_table_answer(struct ask_table *table, const char *id, const struct answer *answer, uint64_t now);

/* Closes the asks that changed rules or grants have settled. */
void ask_table_reconsider(struct ask_table *table, uint64_t now);
void ask_table_expire(struct ask_table *table, uint64_t now);
uint64_t ask_table_next_deadline(const struct ask_table *table); /* UINT64_MAX if no ask is open. */
/* Closes a call's asks, or with a call of 0 all of an environment's, and forgets their answers. */
void ask_table_end_owner(struct ask_table *table, struct ask_owner owner, enum ask_outcome outcome,
                         uint64_t now);

/* The `once` answer that still holds for this key, or NULL. Valid until the table is next changed. */
const struct answer *ask_table_recall(const struct ask_table *table, const struct ask_key *key, uint64_t now);
/* Forgets the `once` answers that `test` picks. */
void ask_table_forget(struct ask_table *table, bool (*test)(const void *context, const struct ask_key *key),
                      const void *context);

/* The oldest open ask, or NULL. TAILQ_NEXT(ask, link) gives the rest. */
const struct ask *ask_table_first(const struct ask_table *table);
