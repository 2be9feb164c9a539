/* common/status.h: Postern's exit statuses. */
#pragma once

enum {
    EXIT_NO = 1,
    EXIT_USAGE = 2,
    EXIT_SUSPENDED = 3,
    EXIT_TIMED_OUT = 124,
    EXIT_NOTHING_RAN = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_CANCELLED = 130,
};
