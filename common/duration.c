/* Lengths of time for people to read, for clock.h. */
#include <inttypes.h>

#include "common/clock.h"
#include "common/text.h"

char *duration_in_words(int64_t ms)
{
    if (ms < 1000)
        return text_format("%" PRId64 " ms", ms);
    if (ms < 60000)
        return text_format("%" PRId64 ".%" PRId64 " s", ms / 1000, ms % 1000 / 100);
    return text_format("%" PRId64 " min %" PRId64 " s", ms / 60000, ms / 1000 % 60);
}
