#include "workspace/table/redact.h"

#include <string.h>
#include <strings.h>

static const char NOTICE[] = "# Postern left the secrets out of this file; --unhide shows them.\n";

static bool has_any(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

/* In a web URL the user's name is often a token. In an ssh URL, a name without a password is no secret. */
static char *without_logins(const char *text)
{
    struct buffer result = {0};

    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *login = mark + strlen("://");
        const char *at = memrchr(login, '@', strcspn(login, "/ \t\n\"'"));
        const bool is_ssh = mark - text >= 3 && strncasecmp(mark - 3, "ssh", 3) == 0;

        buffer_append(&result, text, (size_t)(login - text));
        text = at && (!is_ssh || memchr(login, ':', (size_t)(at - login))) ? at + 1 : login;
    }
    buffer_add(&result, text);
    return buffer_take(&result);
}

static bool has_login(const char *text)
{
    scoped_text plain = without_logins(text);

    return !text_equal(plain, text);
}

char *redact_setting(const struct git_setting *setting)
{
    static const char *const names[] = {"extraheader", "token",  "password", "smtppass",
                                        "secret",      "apikey", NULL};
    static const char *const values[] = {"password=", "authorization:", NULL};

    if (has_any(strrchr(setting->key, '.'), names) || text_ends_with(setting->key, ".pass") ||
        has_any(setting->value, values) || has_login(setting->subsection))
        return NULL;
    return without_logins(setting->value);
}

/* The text is written anew, since comments may hold an old token. */
bool redact_git_config(const struct buffer *text, struct buffer *ret)
{
    scoped_git_config config = {0};
    scoped_buffer result = {0};
    const struct git_setting *previous = NULL;
    bool has_secret = has_login(buffer_text(text));

    git_config_parse(buffer_text(text), text->length, &config);
    buffer_add(&result, NOTICE);
    for (const struct git_setting *setting = config.settings; setting < config.settings + config.count;
         setting++) {
        scoped_text value = redact_setting(setting);

        has_secret |= !text_equal(value, setting->value);
        if (value) {
            git_setting_print(&result, setting, value, previous);
            previous = setting;
        }
    }
    if (has_secret)
        buffer_add(ret, result.data);
    return has_secret;
}

/* A value that only names a variable is no secret. */
static bool is_secret_line(const char *line)
{
    static const char *const names[] = {"_auth", "_password", "npmauth", "key=", "key =", NULL};
    const char *variable = strstr(line, "${"), *after = variable ? strchr(variable, '}') : NULL;
    const char *before = variable;

    while (before && before > line && strchr(" \t\"'", before[-1]))
        before--;
    return has_any(line, names) &&
           !(after && before > line && strchr("=:", before[-1]) && !strchr(variable, ':') &&
             !memchr(line, '=', (size_t)(before - 1 - line)) && !after[1 + strspn(after + 1, " \t\r\"'")]);
}

/* In YAML, a value goes on in the lines that are indented further. A file in UTF-16 is left out whole. */
bool redact_package_settings(const struct buffer *text, struct buffer *ret)
{
    scoped_text lines = utf8_repair(buffer_text(text), text->length);
    scoped_buffer result = {0};
    bool has_secret = memchr(buffer_text(text), '\0', text->length);
    size_t secret_depth = SIZE_MAX;

    buffer_add(&result, NOTICE);
    for (char *rest = has_secret ? NULL : lines, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        const size_t depth = strspn(line, " \t\r");

        if (line[depth] && depth <= secret_depth)
            secret_depth = is_secret_line(line) ? depth : SIZE_MAX;

        scoped_text plain = line[depth] && secret_depth != SIZE_MAX ? NULL : without_logins(line);

        has_secret |= !text_equal(plain, line);
        if (plain)
            buffer_printf(&result, "%s\n", plain + (text_starts_with(plain, "\xef\xbb\xbf") ? 3 : 0));
    }
    if (has_secret)
        buffer_add(ret, result.data);
    return has_secret;
}
