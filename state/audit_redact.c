#include "state/audit_redact.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD UPPER "abcdefghijklmnopqrstuvwxyz0123456789_-"
#define QUOTING "'\"\\"
#define ADDRESS_ENDS " \t\r\n`'\"|<>("
#define OPERATORS ";|&<>()"
#define ONE_OF(word, patterns) (fnmatch("@(" patterns ")", word, FNM_EXTMATCH | FNM_CASEFOLD) == 0)

enum {
    NAME_MAX_LENGTH = 64,
    TOKEN_MIN = 20,
    VARIABLE_MIN = 8, /* A shorter value would be found in ordinary words. */
    VALUE_MIN = 4,
    VALUE_MIN_IN_NAME = 12, /* A password such as "postgres" is a host's name too. */
    LOOK_AHEAD_MAX = 256,
};

static struct strings known;

struct scan {
    const char *password_flag; /* The short flag with which the current program takes a password. */
    char quote; /* One that was opened after that program's name, so that a ; in it ends no command. */
    bool in_cookie, after_set;
    bool awaits_value; /* The text ended after a flag, so the next one is its value. */
};

struct span {
    const char *start, *end;
};

static bool is_secret_name(const char *name)
{
    static const char *const endings[] = {
        "password",   "passwd",      "passphrase", "secret", "token",  "auth",      "signature",
        "credential", "credentials", "_key",       "-key",   "apikey", "accesskey", "secretkey",
        "privatekey", "_key_base",   "pass",       "_pwd",   "_pat",   "-bearer",   "-cookie"};
    const size_t length = strlen(name);

    for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
        const size_t ending = strlen(endings[i]);

        if (length >= ending && tolower((unsigned char)name[length - ending]) == *endings[i] &&
            strcasecmp(name + length - ending, endings[i]) == 0)
            return !ONE_OF(name, "--key|*bypass|*askpass");
    }
    if (*name != '-' && strchr(name, '_') &&
        (strcasestr(name, "password_") || strcasestr(name, "secret_") || strcasestr(name, "token_") ||
         strcasestr(name, "api_key_")))
        return !ONE_OF(name, "*_@(file|path|dir|url|uri|endpoint|id|name|env|type|length|limit|count|ttl)");
    return text_is_one_of(name, (const char *const[]){"sig", "KEY", "Pwd", NULL});
}

void audit_know_secret(const char *value)
{
    if (value && strlen(value) >= VALUE_MIN && !strstr(REDACTED, value) && !strings_contain(&known, value))
        strings_add(&known, value);
}

void audit_know_variable(const char *setting)
{
    const char *value = strchrnul(setting, '=');
    scoped_text name = text_copy_part(setting, (size_t)(value - setting));

    if (strlen(value) > VARIABLE_MIN && is_secret_name(name) && (value[1] != '/' || access(value + 1, F_OK)))
        audit_know_secret(value + 1);
}

/* Past what separates two words of a command, which may go on in the next line. */
static const char *skip_gap(const char *at)
{
    while (*at == ' ' || *at == '\t' || (*at == '\\' && (at[1] == '\n' || at[1] == ' ')))
        at += 1 + (*at == '\\');
    return at;
}

static bool is_variable(const char *at)
{
    const char *after = at + 1 + strspn(at + 1, UPPER "_{}");

    return !isalnum((unsigned char)*after) && !text_starts_with(after, ":-");
}

/* `closers` end a value whose quote was opened earlier, or are NULL. */
static struct span value_at(const char *at, const char *closers)
{
    at += text_starts_with(at, "$'");

    const char *start = at + strspn(at, QUOTING), *end = start;
    const char quote[] = {start > at && start[-1] != '\\' ? start[-1] : '\0', '\0'};
    const char *escaped = start == at ? " " OPERATORS : start == at + 1 && *at == '"' ? " \"" : " ";
    const char *first_operator = NULL;
    bool has_space = false;

    if (strchr(" \t;", *start) || (*start == '$' && *quote != '\'' && is_variable(start)))
        return (struct span){0};
    if (!(closers = *quote ? quote : closers))
        closers = " \t'\"" OPERATORS;
    for (; *end && !strchr(closers, *end) && !strchr("`\r\n", *end) && !text_starts_with(end, "$("); end++) {
        if (!first_operator && strchr(OPERATORS, *end))
            first_operator = end;
        has_space |= *end == ' ' || *end == '\t';
        end += *end == '\\' && end[1] && (end[1] == '\\' || strchr(escaped, end[1]));
        if (first_operator && (has_space || end - first_operator > LOOK_AHEAD_MAX))
            return (struct span){start, first_operator};
    }
    return (struct span){start, end - (end > start && end[-1] == '\\')};
}

/* What stands between the scheme and the last @ of an address's authority. Where what follows a colon is no
 * port, it is a password, and may hold a slash. */
static struct span user_information(const char *scheme, const char *start)
{
    const char *colon = start + strcspn(start, ":[@/" ADDRESS_ENDS);
    const char *at = memrchr(start, '@', strcspn(start, "/" ADDRESS_ENDS));

    if (!at && *colon == ':' && !strchr("/$", colon[1 + strspn(colon + 1, "0123456789")]))
        at = memchr(colon, '@', 1 + strcspn(colon + 1, ":" ADDRESS_ENDS));

    const bool is_login_name = at && strstr(scheme, "ssh") && colon >= at;

    return (struct span){start, at && !is_login_name ? at : start};
}

/* NAME=VALUE, NAME = VALUE, NAME: VALUE and "NAME": "VALUE". `before` is the character before the name. */
static struct span assigned_value(struct scan *scan, const char *name, char before, const char *after)
{
    const bool is_quoted = before == '\'' || before == '"';
    const char *sign = after + (is_quoted ? strspn(after, QUOTING) : 0);

    sign += *sign == ' ';
    if ((*sign != ':' && *sign != '=') || sign[1] == *sign)
        return (struct span){0};

    const char *value = sign + 1 + (*sign == ':' || sign[-1] == ' ' ? strspn(sign + 1, " ") : 0);

    if (strlen(name) >= strlen("authorization") && ONE_OF(name, "*authorization"))
        return value_at(value, *sign == ':' ? "'\"" : NULL);
    scan->in_cookie |= strcasecmp(name, "cookie") == 0 || strcasecmp(name, "set-cookie") == 0;
    if (!(scan->in_cookie || is_secret_name(name) ||
          (text_equal(name, "key") && (before == '?' || before == '&'))) ||
        (*sign == ':' && value == sign + 1 && !is_quoted && !text_equal(name, "pass")))
        return (struct span){0};
    return value_at(value, is_quoted && *name == '-' ? (char[]){before, '\0'} : NULL);
}

static struct span secret_at(struct scan *scan, const char *word, size_t length, char before)
{
    const char *after = word + length, *next = skip_gap(after);
    const bool follows_set = scan->after_set;
    char name[NAME_MAX_LENGTH + 1] = "";

    memcpy(name, word, length < NAME_MAX_LENGTH ? length : NAME_MAX_LENGTH);
    scan->after_set = text_equal(name, "set") || text_equal(name, "setenv");
    if (text_starts_with(after, "://"))
        return user_information(name, after + 3);
    if (length >= TOKEN_MIN && (strpbrk(name, "0123456789") || strpbrk(name, UPPER)) &&
        ONE_OF(
            name,
            "gh[pousr]_*|github_pat_*|glpat-*|sk-*|[sr]k_live_*|xox?-*|A[KS]IA!(*_*)|AIza*|eyJ*|pypi-Ag*|@(hf|npm)_!(*_*)"))
        return (struct span){word, word + strspn(word, WORD ".")};
    if (text_equal(name, "KEY-----") && before == ' ' && (*after == '\n' || *after == '\\'))
        return (struct span){after + (*after == '\n'), after + strspn(after, WORD "+/=\\\n")};
    if (text_is_one_of(name, (const char *const[]){"mysql", "mysqldump", "mariadb", "mongosh", "twine",
                                                   "sshpass", "login", NULL}))
        scan->password_flag = "-p";
    else if (text_equal(name, "curl") || text_equal(name, "redis-cli"))
        scan->password_flag = *name == 'c' ? "-u" : "-a";
    else if (text_equal(name, "ssh") && before == ' ')
        scan->password_flag = NULL;

    const bool is_short = scan->password_flag && text_starts_with(name, scan->password_flag);
    const bool is_user =
        text_equal(scan->password_flag, "-u") && *name == '-' && ONE_OF(name, "-*-user|--user|-+([fiklsv])u");

    if ((is_short && (length > 2 || (*after && *after != ' '))) || (is_user && *after == '='))
        return value_at(is_short ? word + 2 : after + 1, NULL);
    if ((next > after || !*after) && !(*next && strchr("-=:", *next)) &&
        (is_short || is_user || text_equal(name, "Bearer") ||
         ((*name == '-' || follows_set) && !text_starts_with(name, "--no-") && is_secret_name(name)))) {
        scan->awaits_value = !*after;
        return value_at(next, NULL);
    }
    return assigned_value(scan, name, before, after);
}

static void replace(cJSON *text, struct buffer *changed, const char *rest)
{
    if (!changed->data)
        return;
    buffer_add(changed, rest);
    free(text->valuestring);
    text->valuestring = buffer_take(changed);
}

static void redact_known(cJSON *text, size_t length_min)
{
    for (char **secret = known.items; secret && *secret; secret++) {
        struct buffer changed = {0};
        const char *kept = text->valuestring, *at;

        for (; strlen(*secret) >= length_min && (at = strstr(kept, *secret)); kept = at + strlen(*secret))
            buffer_printf(&changed, "%.*s" REDACTED, (int)(at - kept), kept);
        replace(text, &changed, kept);
    }
}

static void redact_shapes(struct scan *scan, cJSON *text)
{
    struct buffer changed = {0};
    const char *kept = text->valuestring, *at = kept;

    if (scan->awaits_value && *at != '-') {
        buffer_add(&changed, REDACTED);
        at = kept += strlen(kept);
    }
    scan->awaits_value = false;
    while (*at) {
        const size_t length = strspn(at, WORD);
        const struct span secret =
            length ? secret_at(scan, at, length, at > text->valuestring ? at[-1] : '\0') : (struct span){0};

        scan->in_cookie &= !strchr("'\"\n", *at);
        if (!scan->password_flag || *at == scan->quote)
            scan->quote = '\0';
        else if (!scan->quote && strchr("'\"", *at))
            scan->quote = *at;
        else if (!scan->quote && (strchr(";|\n", *at) || text_starts_with(at, "&&")))
            scan->password_flag = NULL;
        if (secret.end > secret.start) {
            buffer_append(&changed, kept, (size_t)(secret.start - kept));
            buffer_add(&changed, REDACTED);
            kept = secret.end;
        }
        at = kept > at ? kept : at + (length ? length : text_starts_with(at, "\\\n") ? 2 : 1);
    }
    replace(text, &changed, kept);
}

static void redact_value(struct scan *scan, cJSON *value, bool is_name)
{
    /* These hold names, which no choice of a file's name or a variable's value may take off the record. */
    static const char *const names[] = {"time",     "session", "event",     "prev",        "environment",
                                        "call",     "by",      "decision",  "outcome",     "kind",
                                        "user",     "host",    "workspace", "program",     "created",
                                        "modified", "deleted", "renamed",   "quarantined", NULL};

    if (cJSON_IsString(value))
        redact_known(value, is_name ? VALUE_MIN_IN_NAME : 0);
    if (cJSON_IsString(value) && !is_name)
        redact_shapes(scan, value);
    for (cJSON *child = value->child; child; child = child->next) {
        if (child->string || !cJSON_IsString(child))
            *scan = (struct scan){.awaits_value = child->string && cJSON_IsString(child) &&
                                                  is_secret_name(child->string)};
        redact_value(scan, child, child->string ? text_is_one_of(child->string, names) : is_name);
    }
}

void audit_redact(cJSON *value)
{
    static bool knows_variables;

    for (char **setting = environ; !knows_variables && *setting; setting++)
        audit_know_variable(*setting);
    knows_variables = true;
    if (value)
        redact_value(&(struct scan){0}, value, false);
}
