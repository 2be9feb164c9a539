/* cli/audit/read/words.h: a record in words for a person. Nothing here is escaped yet. */
#pragma once

#include <stdint.h>

#include "common/json.h"

/* The caller owns each. */
char *record_subject(const cJSON *record); /* The host and port, the command, the path. */
char *record_detail(const cJSON *record);  /* The reason, and the rest that is worth reading. */
char *given_in_words(const cJSON *given);
char *programs_in_words(const cJSON *record);
char *times_in_words(int64_t count);
char *bytes_in_words(int64_t bytes);
char *time_in_words(const char *stamp); /* The date, and the time to the second. */

const char *decider_in_words(const char *by);
const char *record_result(const cJSON *record); /* Its decision, verdict or outcome; else "". */

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_BAD,
    TONE_DOUBTFUL,
};

enum tone result_tone(const char *result);
