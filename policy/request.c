#include "policy/request.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"

enum {
    DECODINGS_MAX = 3 /* How many servers in a row might each decode a path. */
};

/* The byte that the %XX at `at` stands for, or -1. */
static int escaped_byte(const char *at)
{
    if (at[0] != '%' || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
        return -1;
    return (int)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
}

static bool is_unreserved(int byte)
{
    return byte > 0 && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
}

static int normalise_escapes(const char *path, struct buffer *into, struct error *err)
{
    for (const char *at = path; *at; at++) {
        const bool escaped = *at == '%';
        const int byte = escaped ? escaped_byte(at) : (unsigned char)*at;

        if (byte < 0)
            return error_say(err, EINVAL, "the path has a %% without two hexadecimal digits");
        if (!escaped && (byte <= ' ' || byte == 0x7f || byte == '#'))
            return error_say(err, EINVAL, "the path holds a space, a # or a control character");
        if (escaped ? is_unreserved(byte) : byte < 0x80 && byte != '\\')
            buffer_append(into, &(char){(char)byte}, 1);
        else
            buffer_printf(into, "%%%02X", (unsigned)byte);
        at += escaped ? 2 : 0;
    }
    return 0;
}

/* 1 for ".", 2 for "..", else 0. */
static size_t dot_count(const char *segment, size_t length)
{
    return length <= 2 && strspn(segment, ".") >= length ? length : 0;
}

static char *resolve_segments(const char *path)
{
    struct buffer resolved = {0};
    bool is_folder = false;

    for (const char *at = path; *at == '/';) {
        const size_t length = strcspn(++at, "/"), dots = dot_count(at, length);

        is_folder = length == 0 || dots > 0;
        if (dots == 2 && resolved.length > 0)
            buffer_truncate(&resolved,
                            (size_t)((char *)memrchr(resolved.data, '/', resolved.length) - resolved.data));
        else if (!is_folder)
            buffer_append(&resolved, at - 1, length + 1);
        at += length;
    }
    if (is_folder)
        buffer_add(&resolved, "/");
    return buffer_take(&resolved);
}

int request_path_normalise(const char *target, size_t length, char **ret, struct error *err)
{
    scoped_text path = text_copy_part(target, length);
    scoped_buffer plain = {0};

    if (strlen(path) != length || (path[0] != '/' && !text_equal(path, "*")))
        return error_say(err, EINVAL, "the path does not start with a slash, or holds a NUL");
    path[strcspn(path, "?")] = '\0';
    if (normalise_escapes(path, &plain, err) < 0)
        return error_result(err);
    *ret = path[0] == '/' ? resolve_segments(buffer_text(&plain)) : TAKE(path);
    return 0;
}

/* Returns whether anything changed. A star stays escaped, so that it never becomes a pattern's wildcard. */
static bool decode_in_place(char *path)
{
    char *to = path;
    const char *from = path;

    for (; *from; from++) {
        const int byte = escaped_byte(from);

        *to++ = byte > 0 && byte != '*' ? (char)byte : *from;
        from += byte > 0 && byte != '*' ? 2 : 0;
    }
    *to = '\0';
    return to != from;
}

char *request_path_loosen(const char *path)
{
    scoped_text decoded = text_copy(path);
    struct buffer loose = {0};

    for (int round = 0; round < DECODINGS_MAX && decode_in_place(decoded); round++)
        continue;
    for (char *at = decoded; *at; at++)
        *at = *at == '\\' ? '/' : *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at;
    for (char *rest = decoded, *segment; (segment = strsep(&rest, "/"));) {
        segment[strcspn(segment, ";")] = '\0';
        if (*segment)
            buffer_printf(&loose, "/%s", segment);
    }
    buffer_add(&loose, loose.length ? "" : "/");
    return buffer_take(&loose);
}

bool request_path_is_ambiguous(const char *path)
{
    scoped_text loose = request_path_loosen(path);

    for (const char *at = loose; *at; at = strchrnul(at + 1, '/'))
        if (dot_count(at + 1, strcspn(at + 1, "/?# \t")) > 0)
            return true;
    return strstr(loose, "%00") || decode_in_place(loose);
}

static bool ends_segment(char byte)
{
    return byte == '/' || byte == '\0';
}

/* Here and below, only the latest star is ever retried, which keeps the time polynomial. */
static bool segment_matches(const char *pattern, const char *segment)
{
    const char *after_star = NULL, *retry = NULL;

    while (!ends_segment(*segment)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = segment;
        } else if (*pattern == *segment) {
            pattern++;
            segment++;
        } else if (after_star) {
            pattern = after_star;
            segment = ++retry;
        } else {
            return false;
        }
    }
    return ends_segment(pattern[strspn(pattern, "*")]);
}

static const char *next_slash(const char *at)
{
    return strchrnul(at + 1, '/');
}

static bool is_double_star(const char *at)
{
    return text_starts_with(at, "/**") && ends_segment(at[3]);
}

bool path_pattern_matches(const char *pattern, const char *path)
{
    const char *after_stars = NULL, *retry = NULL;

    if (path[0] != '/')
        return false;
    while (*path) {
        if (is_double_star(pattern)) {
            after_stars = pattern = next_slash(pattern);
            retry = path;
        } else if (*pattern && segment_matches(pattern + 1, path + 1)) {
            pattern = next_slash(pattern);
            path = next_slash(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = retry = next_slash(retry);
        } else {
            return false;
        }
    }
    while (is_double_star(pattern))
        pattern = next_slash(pattern);
    return *pattern == '\0';
}
