/* agent/model/failure.h: what a model server's error means, and when to try again. Pure. */
#pragma once

#include "common/json.h"

enum failure_kind {
    FAILURE_NONE,
    FAILURE_TRANSIENT, /* The same request may work later. */
    FAILURE_INVALID,   /* The server objects to something in the request. */
    FAILURE_OVERFLOW,
    FAILURE_PERMANENT,
};

struct failure {
    enum failure_kind kind;
    char text[768];
    long status; /* Of the response, or 0. */
};

PRINTF_LIKE(3, 4) void failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...);
/* `error` has the message and code, flat or under "error". `status` is 0 for an error inside a stream. */
void failure_from_json(struct failure *failure, long status, const cJSON *error);
/* The same for a body that may not be JSON. */
void failure_from_body(struct failure *failure, long status, const char *body, size_t length);

/* The wait that a message such as "try again in 1.5s" asks for, or 0. */
uint64_t failure_wait_ms(const struct failure *failure);
/* The wait before retry number `attempt`, from 0. The two are the values of those headers, or NULL. */
uint64_t retry_wait_ms(const char *retry_after_ms, const char *retry_after, unsigned attempt);
