/* common/error.h: errors that explain themselves.
 *
 * The failing call records its cause, callers add their purpose, and the top prints it once:
 * "load policy: open rules.json: Permission denied". Functions that take a struct error return
 * a negative errno on failure.
 */
#pragma once

#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

struct error {
    int code; /* A positive errno. */
    char text[1024];
};

enum error_form {
    ERROR_WITH_STRERROR,
    ERROR_AS_WRITTEN,
    ERROR_AROUND_CAUSE,
};

PRINTF_LIKE(4, 5)
void error_record(struct error *err, enum error_form form, int code, const char *format, ...);

static inline int error_result(const struct error *err)
{
    const int result = -err->code;

    return result < 0 ? result : -1; /* Tells the compiler that an error is never a success. */
}

/* Records "TEXT: strerror(code)". */
#define error_set(err, code, ...) \
    (error_record(err, ERROR_WITH_STRERROR, code, __VA_ARGS__), error_result(err))
/* Records TEXT alone, for causes that strerror would not explain. */
#define error_say(err, code, ...) (error_record(err, ERROR_AS_WRITTEN, code, __VA_ARGS__), error_result(err))
/* Puts "TEXT: " before the recorded cause. */
#define error_wrap(err, ...) (error_record(err, ERROR_AROUND_CAUSE, 0, __VA_ARGS__), error_result(err))

/* Prints "postern: TEXT" on stderr with control characters escaped. Line breaks in TEXT are escaped too. */
PRINTF_LIKE(1, 2) void tell_user(const char *format, ...);
char *line_for_user(const char *text); /* What tell_user would print. The caller owns it. */
