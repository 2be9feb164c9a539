/* common/clock.h: the time, in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TIMESTAMP_SIZE = sizeof "2026-01-31T23:59:59.999Z"
};

uint64_t clock_steady_ms(void); /* Never steps; for deadlines and durations. */
int64_t clock_wall_ms(void);    /* Since 1970. */

char *duration_in_words(int64_t ms); /* "40 ms", "2.5 s", "3 min 20 s"; the caller owns it. */

/* RFC 3339 in UTC, with milliseconds. Timestamps sort as text. */
void timestamp_format(int64_t wall_ms, char into[TIMESTAMP_SIZE]);
/* Reads what timestamp_format writes. */
bool timestamp_parse(const char *text, int64_t *ret_wall_ms);
