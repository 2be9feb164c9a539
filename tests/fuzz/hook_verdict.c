/* What a review hook prints. */
#include <assert.h>
#include <string.h>

#include "hook/run.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hook_verdict verdict = {0};
    struct error err;

    if (hook_verdict_parse((const char *)data, size, &verdict, &err) < 0) {
        assert(verdict.verdict == REVIEW_UNAVAILABLE);
        return 0;
    }
    assert(verdict.verdict != REVIEW_UNAVAILABLE && verdict.scope != SCOPE_ALWAYS);
    assert(utf8_valid_length(verdict.reason, strlen(verdict.reason)) == strlen(verdict.reason));
    return 0;
}
