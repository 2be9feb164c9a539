/* supervisor/approvals/state.h: the state that these files share.
 *
 *   request.c     the way in: rules and grants, then the table
 *   driver.c      what the table has done for it
 *   control.c     the socket for `postern approvals`
 *   approvals.c   what happens to open asks: answers, reviews, deadlines, policy changes, endings
 */
#pragma once

#include "state/parked.h"
#include "supervisor/approvals/preapprovals.h"

struct channel;
struct control;
struct guardian;
struct guardian_review;
struct prompt;

struct approvals {
    struct live_policy *policy;
    struct approvals_spec spec;
    struct ask_table *table;
    struct channel *hooks;   /* To postern-hook, from the first run on. */
    struct strings writable; /* By a sandbox, so no hook is run from them. */
    struct guardian *guardian;
    struct prompt *prompt;
    struct control *control;
    struct approval_person person;
    struct preapprovals preapprovals;
    bool may_have_parked;
    void (*cut)(void *context);
    void *cut_context;
    void (*adopt)(void *context, int socket);
    void *adopt_context;
    char *user; /* The account whose answers this session takes. */

    struct timer *timer;    /* For the next deadline, and for what can't be done from inside another call. */
    bool has_deferred_work; /* Some of what follows is waiting for it. */
    bool policy_changed;    /* Open asks and live connections have to be judged again. */
    struct grants revoked;  /* Whose connections have to be cut. */

    struct map reported; /* The owners and subjects whose final refusal the hooks have heard. */
    cJSON *unwritten;    /* `ask.close` records that the log could not take yet. */
};

/* An open ask's details. */
struct pending {
    struct approvals *approvals;
    struct access_request access_request;
    struct parked_ask resumed; /* Its id is empty unless it takes the place of a parked ask. */
    char id[ASK_ID_SIZE];
    int64_t opened_wall_ms;
    cJSON *reviews;
    struct guardian_review *guardian_review;
    bool announced;     /* The front end's person has been told. */
    bool wants_suspend; /* It waits for a person under --ask suspend, and the front end has not been told. */
};

extern const struct ask_driver approvals_driver;

void pending_clear(struct pending *pending); /* Frees what it holds. */
/* The fields of `ask.open`, with its owner, stage, deadline and reviews. The caller owns it. */
cJSON *ask_view(const struct ask *ask);
/* Makes what an answer leaves behind for later calls: its grants, of which it names the first, or
 * preapprovals.
 */
int approvals_keep_answer(struct approvals *approvals, const struct access_request *access_request,
                          const struct answer *answer, char ret_grant[GRANT_ID_SIZE], struct error *err);
/* Tries again to write the `ask.close` records that failed. */
void approvals_catch_up(struct approvals *approvals);
bool approvals_have_person(const struct approvals *approvals, enum grant_kind kind);

/* approvals_answer, for a person who answers `through` something other than a front end's client. */
void approvals_answer_through(struct approvals *approvals, const char *through, const cJSON *words,
                              answer_handler *on_done, void *context);

void approvals_forget_reports(struct approvals *approvals, uint64_t owner);

void approvals_take_review(void *context, const char *ask, const struct review *review);
void approvals_set_timer(struct approvals *approvals);
void approvals_want_deferred_work(struct approvals *approvals);
void approvals_do_deferred_work(void *context);

void control_close(struct approvals *approvals);

/* NOLINTBEGIN(*-macro-parentheses): a declaration */
#define FOREACH_ASK(each, approvals) \
    for (const struct ask *each = ask_table_first((approvals)->table); (each); \
         (each) = TAILQ_NEXT(each, link))
/* NOLINTEND(*-macro-parentheses) */
