#include "common/clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t clock_steady_ms(void)
{
    return (uint64_t)read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

void timestamp_format(int64_t wall_ms, char into[TIMESTAMP_SIZE])
{
    const time_t seconds = wall_ms / 1000;
    struct tm parts = {0};

    gmtime_r(&seconds, &parts);

    const size_t length = strftime(into, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);

    snprintf(into + length, TIMESTAMP_SIZE - length, ".%03uZ", (unsigned)((uint64_t)wall_ms % 1000));
}

bool timestamp_parse(const char *text, int64_t *ret_wall_ms)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S.", &parts);

    if (!rest || strspn(rest, "0123456789") != 3 || strcmp(rest + 3, "Z") != 0)
        return false;

    const int fraction = (rest[0] - '0') * 100 + (rest[1] - '0') * 10 + (rest[2] - '0');

    *ret_wall_ms = (int64_t)timegm(&parts) * 1000 + fraction;
    return true;
}
