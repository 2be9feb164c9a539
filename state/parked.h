/* state/parked.h: asks that outlast a suspended session, in SESSION/parked/ASK.json.
 *
 * Promises:  a file is changed or removed only under a lock on that folder, and that is on disk before it
 *            counts. So an ask takes one answer, and an answer is used once.
 *
 * A file is {"version", "binding", "reviewed", "ask": as `postern approvals list` shows it, "answer"?}.
 */
#pragma once

#include "policy/approval/answer.h"

struct parked_ask {
    char id[ASK_ID_SIZE];
    bool reviewed; /* Hooks and the guardian have had their turn. */
    cJSON *reviews;
    bool answered;
    struct answer answer;
};

char *parked_path(const char *session, const char *ask); /* The caller owns it. */
/* What to store there. Takes `binding`, and `view`, which is what a person is shown. `answer` is a stored one
 * that was not used, or NULL. */
cJSON *parked_file(cJSON *binding, cJSON *view, bool reviewed, const struct answer *answer);
/* Removes the ask that was parked with this binding. Returns 1 and it if it showed what the fields in `asked`
 * say, and else 0. The caller owns ret->reviews. */
int parked_take(const char *session, const cJSON *binding, const cJSON *asked, struct parked_ask *ret,
                struct error *err);
/* With a NULL agent, every agent's. */
void parked_drop(const char *session, const char *agent);

/* Appends the views of those without an answer to the array. */
void parked_list(const char *session, cJSON *into);
/* Fails with -ENOENT if there is no such ask, and with -EALREADY if it has an answer. */
int parked_answer(const char *session, const char *ask, const struct answer *answer, struct error *err);

/* A person's answer is {"ask", "decision", "scope"?, "seconds"?}. The caller owns it. */
cJSON *answer_words(const char *ask, const char *decision, const char *scope);
int answer_from_words(const cJSON *words, struct answer *ret, struct error *err); /* Fails with -EINVAL. */
