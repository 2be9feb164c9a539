#include "settings/collect/secrets.h"

#include <regex.h>
#include <string.h>

#include "common/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define KNOWN_TOKEN \
    "(gh[pousr]_|github_pat_|gl[a-z]{2,4}-|npm_|pypi-|xox[a-z]-|sk-|hf_|akia|aiza|eyj)[a-z0-9_-]*[0-9][a-z0-9_-]{7}"

struct pattern {
    const char *text;
    regex_t compiled;
    bool is_compiled;
};

static bool matches(struct pattern *pattern, const char *text)
{
    if (!pattern->is_compiled &&
        regcomp(&pattern->compiled, pattern->text, REG_EXTENDED | REG_ICASE | REG_NOSUB))
        abort();
    pattern->is_compiled = true;
    return regexec(&pattern->compiled, text, 0, NULL, 0) == 0;
}

bool name_is_secret(const char *name, const char *value)
{
    static struct pattern password = {"passw|passphrase|secret|(pass|pwd|[._-]pw|[._-]pin)$"};
    static struct pattern token = {"token|credential|cookie|bearer|authorization|authident|"
                                   "(key|keys|key[._-]?id|auth|creds|otp|[._-]pat)$"};
    static struct pattern flag = {"^(true|false|yes|no|on|off|null)?$"};
    static struct pattern count = {"^[0-9_]{1,7}$"};

    return !matches(&flag, value) &&
           (matches(&password, name) || (matches(&token, name) && !matches(&count, value)));
}

static bool looks_random(const char *word, size_t length)
{
    scoped_text copy = text_copy_part(word, length);

    return length >= 16 && strpbrk(copy, DIGITS) && strpbrk(copy, LOWER) && strpbrk(copy, UPPER);
}

bool word_is_token(const char *text)
{
    static struct pattern known = {"^" KNOWN_TOKEN "[a-z0-9._=-]*$"};
    static struct pattern hexadecimal = {"^([0-9a-f]{32,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$"};

    return matches(&known, text) || matches(&hexadecimal, text) ||
           (*text != '/' && !text[strspn(text, DIGITS LOWER UPPER "+/=_-")] && strlen(text) >= 20 &&
            looks_random(text, strlen(text)));
}

/* Some services put the token in the address, between two slashes. */
static bool has_token_in_path(const char *text)
{
    for (const char *url = text; (url = strstr(url, "://"));) {
        const char *end = url + strcspn(url, " \t\n\"',|");

        for (url += strlen("://"); url < end; url++) {
            const size_t length = strspn(url + 1, DIGITS LOWER UPPER);

            if (*url == '/' && strchr("/ \n", url[1 + length]) && looks_random(url + 1, length))
                return true;
        }
    }
    return false;
}

bool text_holds_secret(const char *text)
{
    static struct pattern inside = {
        "(^|[^a-z0-9_])" KNOWN_TOKEN "|"
        "(passw(or)?d|[;&?]pwd|passphrase|token|secret|(api|access|private)[_-]?key|[?&](key|sig|auth))[\"']?[=:] ?[\"']?[^$\"' ]|"
        "--(password|token|api-key) +[\"']?[^$\"' -]|authorization: *[a-z]+ +[^$ ]|(-u|--user) +[\"']?[^ :]+:[^$ ]|"
        "://[^ ]*/t/[^/ ]+/|-----BEGIN [A-Z ]*PRIVATE KEY"};
    scoped_text plain = text_copy(text);

    for (char *mark = plain; (mark = strstr(mark, "postern-placeholder-"));)
        *mark = '$';
    return matches(&inside, plain) || has_token_in_path(plain);
}

bool holds_private_key(const char *text)
{
    for (const char *line = text; *line; line = strchrnul(line, '\n')) {
        line += strspn(line, " \t\r\n\xef\xbb\xbf");

        const size_t length = strcspn(line, "\n");

        if ((text_starts_with(line, "-----BEGIN ") &&
             memmem(line, length, "PRIVATE KEY", strlen("PRIVATE KEY"))) ||
            memmem(line, length, "PRIVATE KEY-----\\n", strlen("PRIVATE KEY-----\\n")))
            return true;
    }
    return false;
}
