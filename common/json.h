/* common/json.h: cJSON, made strict.
 *
 * Parse only through here, look keys up only with the getters here, and walk arrays with
 * cJSON_ArrayForEach. cJSON's allocations never fail (common/memory.h).
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/memory.h"
#include "common/text.h"

enum {
    JSON_DEPTH_MAX = 64
};

void json_free(void *value); /* For map_free. */
void json_drop(cJSON **value);
#define scoped_json SCOPED(json_drop) cJSON *

/* Refuses trailing bytes, repeated keys, NUL, malformed UTF-8 and deep nesting. The caller owns *ret. */
int json_parse(const char *text, size_t length, cJSON **ret, struct error *err);
/* The same, but NUL, lone surrogates and malformed UTF-8 become U+FFFD: for prose from a model. */
int json_parse_prose(const char *text, size_t length, cJSON **ret, struct error *err);
/* The same as json_parse, but leaves repeated keys to the caller, and says at which byte a fault lies. */
int json_parse_located(const char *text, size_t length, cJSON **ret, size_t *ret_offset, struct error *err);
/* One line of valid UTF-8 that is safe to print on a terminal. The caller owns it. */
char *json_print(const cJSON *value);

/* Turns an object's own integers into digits, which print faster but which no getter finds. Returns it. */
cJSON *json_spell_integers(cJSON *object);

/* Getters match case, take a NULL object, and treat a value of another type as absent. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key); /* NULL if absent. */
const char *json_text_or(const cJSON *object, const char *key, const char *absent);
int64_t json_integer(const cJSON *object, const char *key, int64_t absent); /* A fraction is absent too. */
bool json_is_integer(const cJSON *value);
bool json_flag(const cJSON *object, const char *key);
void json_get_strings(const cJSON *object, const char *key, struct strings *into); /* Appends. */

/* Setters replace a value that the key already has. */
void json_set(cJSON *object, const char *key, cJSON *value);          /* Takes value. NULL sets nothing. */
void json_set_text(cJSON *object, const char *key, const char *text); /* NULL sets nothing. */
void json_set_integer(cJSON *object, const char *key, int64_t number);
void json_set_flag(cJSON *object, const char *key, bool flag);
void json_set_strings(cJSON *object, const char *key, const struct strings *list);
void json_set_all(cJSON *object, const cJSON *fields); /* Copies each member of fields, which may be NULL. */
void json_move_all(cJSON *object, cJSON *fields);      /* The same, but leaves fields empty. */

cJSON *json_copy(const cJSON *value); /* NULL gives NULL. */
cJSON *json_typed(const char *type);  /* {"type": type} */
