#include "settings/collect/logins.h"

#include <ctype.h>
#include <resolv.h>
#include <string.h>
#include <strings.h>

#include "settings/collect/secrets.h"

enum {
    LOGINS_MAX = 256
};

char *placeholder_for(const struct collection *all, const char *subject)
{
    scoped_text whole = text_format("%s\n%s", all->job.workspace, subject);
    char digest[DIGEST_SIZE];

    digest_hex(whole, strlen(whole), digest);
    return text_format("postern-placeholder-%.32s", digest);
}

void logins_add_credential(struct collection *all, cJSON *credential)
{
    if (!json_get(all->logins, "credentials"))
        json_set(all->logins, "credentials", cJSON_CreateArray());
    cJSON_AddItemToArray(json_get(all->logins, "credentials"), credential);
}

char *login_host(const char *url)
{
    url += url && strncasecmp(url, "sparse+", 7) == 0 ? 7 : 0;
    url += url && strncasecmp(url, "https:", 6) == 0 ? 6 : 0;
    if (!url || !text_starts_with(url, "//"))
        return NULL;

    scoped_text authority = text_copy_part(url + 2, strcspn(url + 2, "/?# \t\n\"',|"));
    char *name = strrchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    char *port = name;
    uint64_t number = 443;

    for (; isalnum((unsigned char)*port) || *port == '.' || *port == '-'; port++)
        *port = (char)tolower(*port);
    /* npm writes //HOST:_authToken too. */
    if (port == name || (*port && *port != ':') ||
        (*port && isdigit((unsigned char)port[1]) && (number = strtoul(port + 1, NULL, 10)) > UINT16_MAX))
        return NULL;
    *port = '\0';
    return text_equal(name, "localhost") || number == 0 ? NULL : text_format("%s:%u", name, (unsigned)number);
}

char *login_add(struct collection *all, const char *url, const char *secret)
{
    scoped_text host = login_host(url);
    scoped_text placeholder = NULL;

    if (!host || strpbrk(secret, "\r\n") || secret[utf8_valid_length(secret, strlen(secret))] ||
        all->secrets.count >= LOGINS_MAX)
        return NULL;
    all->edits++;
    for (unsigned number = 0; !placeholder || map_get(&all->secrets, placeholder); number++) {
        scoped_text subject = text_format("%s\n%s\n%u", all->origin, host, number);

        free(placeholder);
        placeholder = placeholder_for(all, subject);
        if (text_equal(map_get(&all->secrets, placeholder), secret))
            return TAKE(placeholder);
    }
    map_put(&all->secrets, placeholder, text_copy(secret));

    scoped_text origin = path_for_user(all, all->origin);
    scoped_text name = text_format("the login in %s", origin);
    scoped_text what = text_format("login for %s", host);
    cJSON *credential = cJSON_CreateObject();

    json_set_text(credential, "name", name);
    json_set_text(credential, "placeholder", placeholder);
    json_set_strings(credential, "hosts", &(struct strings){&host, 1});
    json_set_flag(credential, "read_only", !all->agent_programs);
    json_set_flag(credential, "ask", !all->agent_programs);
    if (all->agent_programs)
        json_set_strings(credential, "programs", all->agent_programs);
    logins_add_credential(all, credential);
    report_carried(all, what,
                   all->agent_programs ? "as a placeholder, for the agent's own programs"
                                       : "as a placeholder, for reading; its first use is asked about");
    return TAKE(placeholder);
}

char *login_add_pair(struct collection *all, const char *url, const char *user, const char *password)
{
    const bool has_password = *password && !text_equal(password, "x-oauth-basic");
    scoped_text first = !has_password || word_is_token(user) ? login_add(all, url, user) : text_copy(user);
    scoped_text second = has_password ? login_add(all, url, password) : text_copy(password);

    return first && second ? text_format("%s:%s", first, second) : NULL;
}

static void percent_decode(char *text)
{
    char *to = text;

    for (; *text; text++, to++) {
        const bool is_escape =
            *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);

        *to = is_escape ? (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16) : *text;
        text += is_escape ? 2 : 0;
    }
    *to = '\0';
}

/* Appends what takes the place of `length` bytes of login and the @ after them. */
static void replace_login(struct collection *all, const char *scheme, const char *login, size_t length,
                          struct buffer *into)
{
    scoped_text user = text_copy_part(login, length);
    char *colon = strchrnul(user, ':'), *password = colon + (*colon != '\0');
    const bool has_colon = *colon;
    scoped_text url = text_format("%s://%s", scheme, login + length + 1);

    *colon = '\0';
    /* Over ssh a name alone is no secret. On the web it is often a token. */
    if (!has_colon && !word_is_token(user) && (text_ends_with(scheme, "ssh") || text_equal(user, "git"))) {
        buffer_printf(into, "%s@", user);
        return;
    }

    scoped_text written_user = text_copy(user);

    percent_decode(user);
    percent_decode(password);

    scoped_text pair = login_add_pair(all, url, user, password);

    if (!pair)
        report_left_out(all, "a login in an address", "it can only be sent over HTTPS, to a named host");
    else if (text_starts_with(pair, "postern-placeholder-"))
        buffer_printf(into, "%.*s@", (int)strlen(pair) - !has_colon, pair);
    else
        buffer_printf(into, "%s%s@", written_user, pair + strlen(user));
}

char *logins_replace_in_urls(struct collection *all, const char *text)
{
    struct buffer result = {0};

    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *start = mark, *login = mark + strlen("://");
        const char *at = memrchr(login, '@', strcspn(login, "/ \t\n\""));

        while (start > text && isalpha((unsigned char)start[-1]))
            start--;

        scoped_text scheme = text_copy_part(start, (size_t)(mark - start));

        /* People leave a password's slash unescaped. A colon that no port follows gives it away. */
        const char *colon = memchr(login, ':', strcspn(login, "/[ \t\n\""));

        if (!at && colon && !strchr("/,|' \t\n\"", colon[1 + strspn(colon + 1, "0123456789")]))
            at = memchr(login, '@', strcspn(login, " \t\n\""));
        buffer_append(&result, text, (size_t)(login - text));
        if (at)
            replace_login(all, scheme, login, (size_t)(at - login), &result);
        text = at ? at + 1 : login;
    }
    buffer_add(&result, text);
    return buffer_take(&result);
}

char *base64_encode(const char *text)
{
    const size_t size = strlen(text) * 2 + 5;
    char *encoded = must_allocate(size, 1);

    b64_ntop((const unsigned char *)text, strlen(text), encoded, size);
    return encoded;
}

char *base64_decode(const char *text)
{
    scoped_text decoded = must_allocate(strlen(text) + 2, 1);
    const int length = b64_pton(text, (unsigned char *)decoded, strlen(text) + 1);

    return length > 0 && strlen(decoded) == (size_t)length ? TAKE(decoded) : NULL;
}
