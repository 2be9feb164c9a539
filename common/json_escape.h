/* common/json_escape.h: for json.c and repair.c. */
#pragma once

#include <stddef.h>

/* The code unit of the \uXXXX at `at`, or -1. */
long json_escaped_unit(const char *text, size_t at, size_t length);
