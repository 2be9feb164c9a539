/* supervisor/model/guardian.h: asking the guardian model for a verdict.
 *
 * Runs in:   the supervisor. The model is asked from a confined process, started at the first review.
 * Distrusts: that process. Anything but a clear verdict in time is GUARDIAN_UNAVAILABLE.
 */
#pragma once

#include "supervisor/model/process.h"

struct guardian;
struct guardian_review;

enum guardian_decision {
    GUARDIAN_UNAVAILABLE,
    GUARDIAN_ALLOW, /* Always for once. */
    GUARDIAN_DENY,
    GUARDIAN_PASS,
};

/* Borrowed for the length of the handler. The texts are the model's: escape them before showing them. */
struct guardian_verdict {
    enum guardian_decision decision;
    const char *reason; /* Never NULL, and bounded. For GUARDIAN_UNAVAILABLE, what went wrong. */
    const char *risk;   /* "low", "medium", "high" or "critical"; NULL if it named none of them. */
};

typedef void guardian_handler(void *context, const struct guardian_verdict *verdict);

/* Starts nothing, and reads the policy's approvals.guardian only at the first review. */
struct guardian *guardian_open(const struct model_host *host);
/* Cancels every review. Accepts NULL. */
void guardian_close(struct guardian *guardian);

/* `request` is the object that hooks read; `evidence` is the call's (struct call_origin), or NULL. Both are
 * copied. on_verdict runs exactly once, from the loop and within a minute, unless the review is cancelled
 * first; the review is gone by then. It may start and cancel other reviews. */
struct guardian_review *guardian_review_start(struct guardian *guardian, const cJSON *request,
                                              const cJSON *evidence, guardian_handler *on_verdict,
                                              void *context);
void guardian_review_cancel(struct guardian_review *review); /* Accepts NULL. */
