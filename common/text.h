/* common/text.h: strings, lists of them, and making untrusted bytes safe to store or show.
 *
 * Every char * returned here belongs to the caller.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "common/memory.h"

char *text_copy(const char *text); /* NULL gives NULL. */
char *text_copy_part(const char *text, size_t length);
PRINTF_LIKE(1, 2) __attribute__((returns_nonnull)) char *text_format(const char *format, ...);
PRINTF_LIKE(1, 0) __attribute__((returns_nonnull)) char *text_vformat(const char *format, va_list arguments);

bool text_equal(const char *a, const char *b);                  /* NULL equals only NULL. */
bool text_is_one_of(const char *word, const char *const *list); /* `list` ends in NULL. */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Decimal digits and nothing else, no greater than `most`. */
bool text_to_number(const char *text, uint64_t most, uint64_t *ret);

/* Turns each CR LF into LF, in place, and returns the new length. */
size_t text_drop_returns(char *bytes, size_t length);

/* The length of the UTF-8 character at `bytes`, or 0 if it is malformed or cut short. ret_code may be NULL.
 */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *ret_code);
/* How many leading bytes are well-formed UTF-8 without a NUL. */
size_t utf8_valid_length(const char *bytes, size_t length);
/* Puts U+FFFD in place of each NUL and malformed byte. */
char *utf8_repair(const char *bytes, size_t length);

bool steers_terminal(uint32_t code); /* A control character or a direction override. */
/* For a terminal: control characters, direction overrides and malformed bytes become \n, \x1b, \u202e. */
char *text_escape(const char *text);
char *text_escape_lines(const char *text); /* The same, but line feeds and tabs stay. */

/* A list of owned strings. A zeroed one is empty; once added to, items ends in NULL, as execve wants. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_owned(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
char *strings_join(const struct strings *list, const char *separator);
void strings_free(struct strings *list);

#define scoped_strings SCOPED(strings_free) struct strings

/* The words as one shell command, quoted where a shell would read them otherwise. `words` ends in NULL. */
char *shell_quote(const char *const *words);
