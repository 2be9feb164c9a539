/* agent/runtime/budget.h: what one task may cost, over all its agents. Pure. */
#pragma once

#include <stdint.h>

#include "common/error.h"

struct budget {
    int64_t max_steps, max_tokens; /* 0 for no limit. */
    int64_t steps, tokens;
};

/* Counts one more model request, and returns NULL. If the budget is spent it counts nothing, explains that in
 * `err`, and returns "max_steps" or "max_tokens". */
const char *budget_take_step(struct budget *budget, struct error *err);
