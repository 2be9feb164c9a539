#include "agent/runtime/budget.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>

const char *budget_take_step(struct budget *budget, struct error *err)
{
    if (budget->max_steps > 0 && budget->steps >= budget->max_steps) {
        error_record(err, ERROR_AS_WRITTEN, EDQUOT, "the task has spent its budget (--max-steps %" PRId64 ")",
                     budget->max_steps);
        return "max_steps";
    }
    if (budget->max_tokens > 0 && budget->tokens >= budget->max_tokens) {
        error_record(err, ERROR_AS_WRITTEN, EDQUOT,
                     "the task has spent its budget, with %" PRId64 " tokens (--max-tokens %" PRId64 ")",
                     budget->tokens, budget->max_tokens);
        return "max_tokens";
    }
    budget->steps++;
    return NULL;
}
