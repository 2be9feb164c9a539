/* common/json_exact.h: JSON that is passed on, and so must keep every digit and stay small in memory.
 *
 * Distrusts: the text. cJSON holds numbers as doubles, and spends about 80 bytes on each value.
 */
#pragma once

#include "common/json.h"

enum {
    JSON_VALUES_MAX = 250000
};

typedef int json_parser(const char *text, size_t length, cJSON **ret, struct error *err);

/* As `parse`, but each number other than a short integer becomes a raw value, which prints as it was written.
 * Fails with -E2BIG past JSON_VALUES_MAX. */
int json_parse_exact(json_parser *parse, const char *text, size_t length, cJSON **ret, struct error *err);
/* As json_parse_exact of prose, but the objects and arrays that lie below `levels` of them come out empty. */
int json_parse_outline(const char *text, size_t length, int levels, cJSON **ret, struct error *err);
/* Whether the value is a number of either kind. `ret` may be NULL. */
bool json_as_number(const cJSON *value, long double *ret);
