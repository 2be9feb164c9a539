/* Settings that are programs, and so can't be read as a tree. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "settings/collect/host_files.h"
#include "settings/collect/logins.h"
#include "settings/collect/secrets.h"
#include "settings/collect/setting.h"
#include "settings/tools/tools.h"

/* Any word of an alias may be a password, as in `mysql -pWORD`, so only those for programs that take none
 * pass. */
static bool is_plain_alias(const char *line)
{
    static const char plain[] =
        "*([ \t])alias +([A-Za-z0-9_.-])[= ]?([\"'])@(ls|eza|exa|tree|cd|pushd|popd|cp|mv|rm|mkdir|du|df|cat|bat|batcat|"
        "less|?([ef])grep|rg|fd|fdfind|find|diff|clear|git|tig|make|cargo|go|npm|pnpm|yarn|python?(3)|pip?(3)|pytest|uv|"
        "vi|vim|nvim|nano|emacs|hx)?( *([A-Za-z0-9 ./=~_-]))?([\"'])*( )";
    scoped_text words = text_lower(line);
    size_t quotes = 0;

    for (const char *c = line; (c = strpbrk(c, "\"'")); c++)
        quotes++;
    return quotes % 2 == 0 && fnmatch(plain, line, FNM_EXTMATCH) == 0 && !text_holds_secret(line) &&
           !name_is_secret(words, "?");
}

/* An alias often stands under a condition that doesn't come along, as in: if eza is installed, ls is eza. */
static bool has_its_program(struct collection *all, const char *alias)
{
    const char *after_name = strstr(alias, "alias ") + strlen("alias ");

    after_name = strpbrk(after_name + strspn(after_name, " "), "= ");
    after_name += strspn(after_name, "= \"'");

    scoped_text program = text_copy_part(after_name, strcspn(after_name, " \"'"));
    scoped_text found = find_on_path(all, program);

    return found || text_is_one_of(program, (const char *[]){"cd", "pushd", "popd", NULL});
}

/* A shell's start-up file runs what a sandbox lacks, and its exports may hold any secret. */
int shell_filter(struct collection *all, const char *text, struct buffer *into, UNUSED struct error *err)
{
    static const char kept[] =
        "*([ \t])@(set -o @(vi|emacs)|bindkey -[ve]|bind '\"*([!'])\":*( )+([a-z-])'|bind 'set +([a-z -])'|"
        "fish_@(vi|default|hybrid)_key_bindings|?(export )KEYTIMEOUT=+([0-9]))*([ \t])?(#*)";
    scoped_text copy = text_copy(text);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (strlen(line) < 200 &&
            (fnmatch(kept, line, FNM_EXTMATCH) == 0 || (is_plain_alias(line) && has_its_program(all, line))))
            buffer_printf(into, "%.*s\n", (int)strcspn(line, strchr(line, '\'') ? "" : "#"), line);
    return 0;
}

/* Debian's .bashrc reads this second file, by a line that doesn't come along. */
int bashrc_filter(struct collection *all, const char *text, struct buffer *into, struct error *err)
{
    scoped_text path = host_path(all, "~/.bash_aliases");
    scoped_buffer aliases = {0};

    shell_filter(all, text, into, err);
    return strstr(text, ".bash_aliases") && host_read_text(all, path, &aliases, err) > 0
               ? shell_filter(all, buffer_text(&aliases), into, err)
               : 0;
}

int inputrc_filter(struct collection *all, const char *text, struct buffer *into, UNUSED struct error *err)
{
    scoped_text copy = text_copy(text);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *word = line + strspn(line, " \t");
        scoped_text included =
            text_starts_with(word, "$include ") ? host_path(all, strrchr(word, ' ') + 1) : NULL;

        if (included && !host_is_changing(all, all->origin))
            host_bring(all, included);
        if (text_holds_secret(line))
            report_left_out(all, "a macro", "it holds a secret");
        else if (*word && *word != '#')
            buffer_printf(into, "%s\n", line);
    }
    return 0;
}

/* ---- Gradle's init scripts, in Groovy or Kotlin, are where its mirrors are set. */

struct gradle_scan {
    struct collection *all;
    const char *text;
    char *word;     /* The last name in this statement, in lower case. */
    bool is_secret; /* The statement gives a password or a token. */
    char *server;   /* The address in the block that is open. */
    int depth, server_depth;
};

static const char *end_of_literal(const char *start)
{
    const char quote[] = {*start, *start, *start, '\0'};

    if (text_starts_with(start, quote))
        return strstr(start + 3, quote) ? strstr(start + 3, quote) + 3 : NULL;
    for (const char *c = start + 1; *c && *c != '\n'; c += *c == '\\' && c[1] ? 2 : 1)
        if (*c == *start)
            return c + 1;
    return NULL;
}

static void take_literal(struct gradle_scan *scan, const char *start, const char *end, struct buffer *into)
{
    const int quotes = end - start >= 6 && start[1] == *start && start[2] == *start ? 3 : 1;
    scoped_text value = text_copy_part(start + quotes, (size_t)(end - start - 2 * quotes));
    const bool is_lookup = scan->word && fnmatch("@(getenv|*property|environmentvariable|env|properties)",
                                                 scan->word, FNM_EXTMATCH) == 0;
    const char *name = scan->is_secret && !is_lookup ? "password" : "text";
    scoped_text carried =
        setting_carry(scan->all, &(struct setting){"groovy", name, name, value, scan->server});

    if (strstr(value, "://")) {
        free(scan->server);
        scan->server = text_copy(value);
        scan->server_depth = scan->depth;
    }
    /* What follows a property's name is its value, or its default. */
    scoped_text lower = text_lower(value);

    scan->is_secret |= is_lookup && name_is_secret(lower, "?");
    pointer_drop(&scan->word);
    buffer_printf(into, "%.*s%s%.*s", quotes, start, carried ? carried : "", quotes, start);
}

/* `password = other` hides a secret under any name, if the script itself sets that one. */
static bool is_set_here(const char *text, const char *name)
{
    scoped_text pattern = text_format("*[!A-Za-z0-9_]%s*([ \t:A-Za-z])=*([ \t])[\"']*", name);

    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static int take_name(struct gradle_scan *scan, const char *start, size_t length, struct error *err)
{
    scoped_text name = text_copy_part(start, length);

    free(scan->word);
    scan->word = text_lower(name);

    const bool is_secret = (name_is_secret(scan->word, "?") && !strstr(scan->word, "credentials")) ||
                           text_equal(scan->word, "value");

    if (scan->is_secret && !is_secret && is_set_here(scan->text, name))
        return error_say(err, EINVAL, "a password in it comes from the variable %s", name);
    scan->is_secret |= is_secret;
    return 0;
}

static void take_mark(struct gradle_scan *scan, char mark, char last)
{
    scan->depth += (mark == '{') - (mark == '}');
    if (strchr("{};", mark) || (mark == '\n' && !strchr("=(,+", last)))
        scan->is_secret = false;
    if (scan->depth < scan->server_depth || (mark == '{' && text_equal(scan->word, "maven")) ||
        (mark == '}' && scan->depth == scan->server_depth && scan->depth < 2))
        pointer_drop(&scan->server);
}

int gradle_script_filter(struct collection *all, const char *text, struct buffer *into, struct error *err)
{
    struct gradle_scan scan = {all, text};
    int result = 0;
    char last = ';';

    for (const char *at = text, *end; at && *at && result == 0; at = end) {
        for (end = at; isalnum((unsigned char)*end) || *end == '_';)
            end++;
        if (end > at) {
            result = take_name(&scan, at, (size_t)(end - at), err);
            buffer_append(into, at, (size_t)(end - at));
        } else if (text_starts_with(at, "//")) {
            end = strchrnul(at, '\n');
            continue;
        } else if (text_starts_with(at, "/*") || *at == '"' || *at == '\'') {
            end = *at != '/' ? end_of_literal(at) : strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : NULL;
            if (!end)
                result = error_say(err, EINVAL, "a text or a comment in it has no end");
            else if (*at != '/')
                take_literal(&scan, at, end, into);
        } else {
            take_mark(&scan, *at, last);
            buffer_append(into, end++, 1);
        }
        last = isspace((unsigned char)*at) ? last : *at;
    }
    free(scan.word);
    free(scan.server);
    return result;
}
