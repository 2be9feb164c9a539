/* agent/guardian/review.h: what the guardian model is told, and what its reply means. Pure. */
#pragma once

#include "common/json.h"

enum {
    REVIEW_REASON_BYTES_MAX = 1000
};

const char *review_instructions(void);
/* The one message of a review, which the caller owns. Evidence is cut to fit, but a request never is: one
 * that is too long fails. */
int review_write(const cJSON *request, const cJSON *evidence, char **ret, struct error *err);
/* Sets decision, reason and risk in `verdict`. Fails unless the text is one verdict and nothing more. */
int review_read(const char *text, cJSON *verdict, struct error *err);
