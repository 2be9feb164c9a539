/* state/review.h: what every request of workspace/review/review.h has. */
#pragma once

#include <stdint.h>

#include "common/json.h"

enum {
    DEFAULT_UNDO_MB = 2048
};

/* With an `undo_mb` of 0 the job prunes nothing. The caller owns the result. */
cJSON *review_request(const char *type, const char *workspace, uint64_t undo_mb);
