#include "settings/collect/setting.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "common/file.h"
#include "settings/collect/host_files.h"
#include "settings/collect/logins.h"
#include "settings/collect/secrets.h"

enum action {
    JUDGE,    /* By its name and its look. */
    OWN_NAME, /* The same, but any short password may be under it, so only a harmless look passes. */
    KEEP,
    COMMAND, /* Its name is the user's choice, and says nothing. */
    LEAVE_OUT,
    NAMES_FILE,
    NAMES_AUTHORITY,
    NAMES_STORE, /* A folder that the tool writes. */
    HEADER,      /* NAME: SCHEME SECRET, of which the first two may be missing. */
    PAIR,        /* USER:PASSWORD, as it is or in base64. */
    BASE64_PASSWORD,
};

static const char PROXY[] = "a sandbox's connections go through Postern, which uses network.upstream_proxy";
static const char OUTSIDE[] = "your keys and logins stay outside";
static const char ELSEWHERE[] = "it is about files that a sandbox lacks";

/* The first row that matches TOOL:PATH holds. The patterns are those of ksh. */
static const struct rule {
    const char *pattern;
    enum action action;
    const char *reason;
} rules[] = {
    {"git:@(user.signingkey|safe.*|color.*)", KEEP},
    {"git:@(credential.*|core.sshcommand|core.askpass|gpg.*program|gpg.ssh.defaultkeycommand)", LEAVE_OUT,
     OUTSIDE},
    {"git:@(sendemail.smtp*|imap.*|http.*ssl@(cert|key)|http.*cookie*)", LEAVE_OUT, OUTSIDE},
    {"git:@(http.*proxy*|https.proxy|remote.*.proxy*|core.gitproxy)", LEAVE_OUT, PROXY},
    {"git:@(maintenance.repo|scalar.repo|gui.recentrepo|trace2.*)", LEAVE_OUT, ELSEWHERE},
    {"git:@(core.@(excludesfile|attributesfile|hookspath)|commit.template|init.templatedir|mailmap.file|"
     "blame.ignorerevsfile|diff.orderfile|gpg.ssh.@(allowedsignersfile|revocationfile))",
     NAMES_FILE},
    {"git:http.*sslca@(info|path)", NAMES_AUTHORITY},
    {"git:http.*extraheader", HEADER},
    {"git:@(alias.*|pager.*|pretty.*|trailer.*.key)", COMMAND},
    {"@(npm|pnpm|yarn):?(*:)_auth", PAIR},
    {"@(npm|pnpm|yarn):?(*:)_password", BASE64_PASSWORD},
    {"yarn:*npmauthident", PAIR},
    {"npm:@(prefix|globalconfig|userconfig)", LEAVE_OUT,
     "global installs go to ~/.local in the private home"},
    {"yarn:yarn?(-)path", NAMES_FILE},
    {"@(npm|pnpm):@(?(*:)@(cert|key)?(file)|*tokenhelper)", LEAVE_OUT, OUTSIDE},
    {"*:*@(client[-_]cert|client_ssl_*|https@(cert|key)filepath|.privatekey|.keystore*)", LEAVE_OUT, OUTSIDE},
    {"*:@(*cafile?(path)|*.cert|*cainfo|ssl_verify|verify_ssl|*_cert|*_ca_certs|*_ca_bundle|*ssl_cert_@(file|dir))",
     NAMES_AUTHORITY},
    {"gradle:systemprop.javax.net.ssl.truststore", NAMES_FILE},
    {"cargo:*credential-provider?(s)", COMMAND},
    {"cargo:alias.*", COMMAND},
    {"mise:env?(.*)", LEAVE_OUT, "variables may hold any secret"},
    {"go:go?(no)proxy", JUDGE},
    {"*:@(?(*[.:_-]|http|https|no)proxy|*.proxies|proxy_servers|systemprop.*proxy*)", LEAVE_OUT, PROXY},
    {"agent:*@(env_key|_env_var|env_http_headers.*)", COMMAND},
    {"*:*headers.@(property.value|*auth*|*key|*token)", HEADER},
    {"gradle:!(@(org.gradle|kotlin|android|systemprop.@(java|javax|jdk|sun|file|user|org.gradle)).*)",
     OWN_NAME},
    {"maven:*.properties.!(@(maven|project|java).*)", OWN_NAME},
    {"cargo:env.!(@(cc|cxx|ar|rust*|cargo*|*flags)?(.value))", OWN_NAME},
    {"*:*@(cache|[-_]dir|_dirs|store|folder|localrepository|gopath|gobin|tmpdir)", NAMES_STORE},
};

static const struct rule *find_rule(const struct setting *setting)
{
    static const struct rule fallback = {"*", JUDGE};
    scoped_text subject = text_format("%s:%s", setting->tool, setting->path);

    for (const struct rule *rule = rules; rule < rules + ARRAY_COUNT(rules); rule++)
        if (fnmatch(rule->pattern, subject, FNM_EXTMATCH) == 0)
            return rule;
    return &fallback;
}

char *text_lower(const char *text)
{
    char *lower = text_copy(text);

    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return lower;
}

/* A variable spells my-mirror as MY_MIRROR. */
static char *server_key(const char *tool, const char *name)
{
    scoped_text key = text_format("%s %s", tool, name);

    for (char *c = key; (c = strpbrk(c, "-."));)
        *c = '_';
    return text_lower(key);
}

void server_note(struct collection *all, const char *tool, const char *name, const char *url)
{
    scoped_text key = server_key(tool, name);

    free(map_put(&all->servers, key, text_copy(url)));
}

const char *server_find(const struct collection *all, const char *tool, const char *name)
{
    scoped_text key = server_key(tool, name);

    return map_get(&all->servers, key);
}

static char *leave_out(struct collection *all, const struct setting *setting, const char *why)
{
    report_left_out(all, setting->path, why);
    return NULL;
}

bool setting_is_refused(struct collection *all, const struct setting *setting)
{
    const struct rule *rule = find_rule(setting);

    if (rule->action == LEAVE_OUT)
        leave_out(all, setting, rule->reason);
    return rule->action == LEAVE_OUT;
}

/* Fills in ${NAME} as these tools would, since a sandbox lacks the variable. A file that a command can change
 * could ask for any secret that way, so it gets none. Adds the values of secret variables to `secrets`. */
static char *expand(struct collection *all, const struct setting *setting, struct strings *secrets)
{
    static const char *const tools[] = {"npm", "pnpm", "yarn", "bun", "maven", "conda", NULL};
    const bool has_bare = text_equal(setting->tool, "bun") || text_equal(setting->tool, "conda");
    const char *text = setting->value;
    struct buffer result = {0};
    regmatch_t found[5];
    regex_t reference;

    if (!strchr(text, '$') || !text_is_one_of(setting->tool, tools) || host_is_changing(all, all->origin) ||
        regcomp(&reference, "\\$(\\{env\\.|\\{)?([A-Za-z_][A-Za-z0-9_]*)((:?-[^}]*|\\?)?\\})?", REG_EXTENDED))
        return text_copy(text);
    for (; regexec(&reference, text, ARRAY_COUNT(found), found, 0) == 0; text += found[0].rm_eo) {
        scoped_text name = text_copy_part(text + found[2].rm_so, (size_t)(found[2].rm_eo - found[2].rm_so));
        scoped_text lower = text_lower(name);
        const bool has_braces = found[1].rm_so >= 0 && found[3].rm_so >= 0;
        const char *value = has_braces || has_bare ? collection_variable(all, name) : NULL;

        buffer_append(&result, text, (size_t)(value ? found[0].rm_so : found[0].rm_eo));
        buffer_add(&result, value ? value : "");
        if (value && name_is_secret(lower, value))
            strings_add(secrets, value);
    }
    regfree(&reference);
    buffer_add(&result, text);
    return buffer_take(&result);
}

static char *replace_pair(struct collection *all, const char *server, const char *value)
{
    const bool is_encoded = !strchr(value, ':');
    scoped_text user = is_encoded ? base64_decode(value) : text_copy(value);
    char *colon = user ? strchr(user, ':') : NULL;

    if (!colon)
        return login_add(all, server, value);
    *colon = '\0';

    scoped_text pair = login_add_pair(all, server, user, colon + 1);

    return pair && is_encoded ? base64_encode(pair) : TAKE(pair);
}

static char *replace_secret(struct collection *all, enum action action, const char *server, const char *value)
{
    if (action == PAIR)
        return replace_pair(all, server, value);

    const char *scheme = action == HEADER && strchr(value, ':') ? strchr(value, ':') + 1 : value;
    const char *secret = scheme + strspn(scheme, " ");

    for (const char *const *word = (const char *const[]){"bearer ", "basic ", "token ", NULL}; *word; word++)
        secret += strncasecmp(secret, *word, strlen(*word)) == 0 ? strlen(*word) : 0;

    scoped_text plain = action == BASE64_PASSWORD ? base64_decode(value) : text_copy(secret);
    scoped_text placeholder = plain ? login_add(all, server, plain) : NULL;

    return !placeholder                ? NULL
           : action == BASE64_PASSWORD ? base64_encode(placeholder)
                                       : text_format("%.*s%s", (int)(secret - value), value, placeholder);
}

static char *carry_secret(struct collection *all, const struct setting *setting, enum action action,
                          const char *value)
{
    if (strstr(value, "${") || (*value == '{' && text_ends_with(value, "}")))
        return leave_out(all, setting, "it is encrypted, or names a variable that is not set");

    char *replaced = replace_secret(all, action, setting->server, value);

    return replaced ? replaced
                    : leave_out(all, setting, "it may be a secret, and no HTTPS host is named for it");
}

/* A relative path, or a word such as `false`, is the tool's to make sense of. */
static char *carry_path(struct collection *all, const struct setting *setting, enum action action,
                        const char *value)
{
    const char *given = value + (text_starts_with(value, ":(optional)") ? strlen(":(optional)") : 0);
    scoped_text path = host_path(all, given);

    if (!path)
        return text_copy(value);
    if (action == NAMES_STORE && !path_is_within(path, all->job.home) && !path_holder(path, &all->changing))
        return leave_out(all, setting, "a sandbox keeps its caches in the private home");
    if (action == NAMES_AUTHORITY && !host_bring_authority(all, path))
        return leave_out(all, setting, "it names no certificate that can be read");
    if (action == NAMES_AUTHORITY && (text_equal(setting->tool, "git") || strstr(setting->path, "git_ssl")))
        json_set_flag(all->logins, "git_names_authority", true);
    /* Git's own settings are protected wherever they lie. */
    if (action == NAMES_FILE && (text_equal(setting->tool, "git") || !host_is_changing(all, all->origin)) &&
        host_bring(all, path))
        host_bring_linked(all, path);

    scoped_text inner = inner_path(all, path);

    /* Yarn would trust that file alone, and no variable can add the session's authority to it. */
    if (action == NAMES_AUTHORITY && text_equal(setting->tool, "yarn") &&
        text_equal(collection_variable(all, "NODE_EXTRA_CA_CERTS") ?: path, path)) {
        collection_set_variable(all, "NODE_EXTRA_CA_CERTS", inner);
        report_carried(all, setting->path, "as NODE_EXTRA_CA_CERTS");
        return NULL;
    }
    return text_equal(inner, path) ? text_copy(value)
                                   : text_format("%.*s%s", (int)(given - value), value, inner);
}

/* A flag, a small number, a version, a path, an address or a user's name. */
static bool looks_harmless(const char *name, const char *value)
{
    return fnmatch("@(true|false|[0-9]?([0-9])?([0-9])*(.+([0-9]))|?(~)/*|*://*)", value, FNM_EXTMATCH) ==
               0 ||
           fnmatch("*@(user?(name)|login|email)", name, FNM_EXTMATCH) == 0;
}

/* Without its mirror a tool would turn to the public registry, so the address stays, and leads nowhere. */
static char *leave_out_whole(struct collection *all, const struct setting *setting, const char *carried)
{
    const char *mark = strstr(carried, "://");

    leave_out(all, setting, "it holds a secret that no placeholder can stand for");
    if (all->agent_programs || fnmatch("?(sparse+)http?(s)://*", carried, FNM_EXTMATCH) != 0)
        return NULL;
    return text_format("%.*s://postern-left-out-a-secret.invalid/", (int)(mark - carried), carried);
}

char *setting_carry(struct collection *all, const struct setting *setting)
{
    const enum action listed = find_rule(setting)->action, action = listed == OWN_NAME ? JUDGE : listed;

    if (setting_is_refused(all, setting))
        return NULL;
    if (action == KEEP || !*setting->value)
        return text_copy(setting->value);

    scoped_strings secrets = {0};
    scoped_text value = expand(all, setting, &secrets);

    if (action >= HEADER || (action == JUDGE && !strstr(value, "://") &&
                             (name_is_secret(setting->name, value) || word_is_token(value))))
        return carry_secret(all, setting, action, value);
    if (listed == OWN_NAME && !looks_harmless(setting->name, value))
        return leave_out(all, setting, "its name doesn't say whether it is a secret");

    scoped_text carried = action >= NAMES_FILE && !strstr(value, "://")
                              ? carry_path(all, setting, action, value)
                              : logins_replace_in_urls(all, value);
    bool has_secret = carried && (text_holds_secret(carried) ||
                                  (action == JUDGE && !text_starts_with(value, "http") &&
                                   strstr(value, "://") && name_is_secret(setting->name, value)));

    for (size_t i = 0; carried && i < secrets.count; i++)
        has_secret |= strstr(carried, secrets.items[i]) != NULL;
    return has_secret ? leave_out_whole(all, setting, carried) : TAKE(carried);
}
