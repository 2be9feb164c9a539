#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"

void error_record(struct error *err, enum error_form form, int code, const char *format, ...)
{
    char text[sizeof err->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (form != ERROR_AROUND_CAUSE)
        err->code = code > 0 ? code : EIO;

    const char *cause = form == ERROR_AROUND_CAUSE ? err->text : strerror(err->code);
    scoped_text whole = form == ERROR_AS_WRITTEN ? text_copy(text) : text_format("%s: %s", text, cause);
    const size_t length = strlen(whole);

    if (length < sizeof err->text)
        memcpy(err->text, whole, length + 1);
    else /* No room: the cause, at the end, matters more. */
        snprintf(err->text, sizeof err->text, "...%s", whole + length - (sizeof err->text - 4));
}

char *line_for_user(const char *text)
{
    scoped_text safe = text_escape(text);
    struct termios mode;
    const bool raw = tcgetattr(STDERR_FILENO, &mode) == 0 && !(mode.c_oflag & OPOST);

    return text_format("postern: %s%s", safe, raw ? "\r\n" : "\n");
}

void tell_user(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    scoped_text line = line_for_user(text);

    fd_write_all(STDERR_FILENO, line, strlen(line));
}
