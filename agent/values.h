/* agent/values.h: helpers for text and JSON that the agent's folders share. Pure. */
#pragma once

#include "common/json.h"

enum {
    RESULT_BYTES_MAX = 32 * 1024
};

/* "<tag>\ntext\n</tag>", where nothing in the text can close the tag. The caller owns it. */
char *text_fence(const char *tag, const char *text);

bool text_is_blank(const char *text); /* NULL is blank. */
/* Whether one of the markers, which end in NULL, is in the text, in any letter case. */
bool text_holds_any(const char *text, const char *const *markers);

bool item_is(const cJSON *item, const char *type);          /* Whether the object has this "type". */
cJSON *json_last(const cJSON *array);                       /* NULL if it is empty. */
cJSON *json_earlier(const cJSON *array, const cJSON *item); /* NULL before the first. */
bool json_lists(const cJSON *array, const char *text);
bool json_is_within_depth(const cJSON *value, int levels);
/* Whether the value can be wrapped in a record or a message, and still be parsed. */
bool json_can_nest(const cJSON *value);
/* Equality of values. cJSON_Compare takes time that doubles with each level of nesting. */
bool json_same(const cJSON *a, const cJSON *b);
