#include "workspace/table/content.h"

#include <string.h>

#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/git/config.h"
#include "workspace/table/names.h"

static bool has_word(const char *words, const char *word, size_t length)
{
    scoped_text padded = text_format(" %.*s ", (int)length, word);

    return strstr(words, padded);
}

static bool is_harmless_step(const char *line)
{
    static const char commands[] = " pick p reword r edit e squash s fixup f break b drop d label l reset t "
                                   "merge m update-ref u revert noop ";

    line += strspn(line, " \t");
    return !*line || *line == '#' || *line == '\r' || has_word(commands, line, strcspn(line, " \t\r"));
}

/* The user's own `exec` lines stay as the steps before them are done. */
static bool todo_passes(const char *before, char *after)
{
    scoped_text known = text_copy(before);
    scoped_set lines = {0};

    for (char *rest = known, *line; (line = strsep(&rest, "\n"));)
        set_add(&lines, line);
    for (char *line; (line = strsep(&after, "\n"));)
        if (!is_harmless_step(line) && !map_get(&lines, line))
            return false;
    return true;
}

/* Any other strategy is a program called git-merge-NAME. */
static bool is_own_strategy(const char *name)
{
    return has_word(" ort recursive resolve octopus ours subtree ", name, strcspn(name, "\n"));
}

static bool sequencer_options_pass(const struct buffer *text)
{
    scoped_git_config config = {0};

    git_config_parse(buffer_text(text), text->length, &config);
    for (const struct git_setting *setting = config.settings; setting < config.settings + config.count;
         setting++)
        if (!text_starts_with(setting->key, "options.") ||
            (text_equal(setting->key, "options.strategy") && !is_own_strategy(setting->value)))
            return false;
    return !config.malformed;
}

/* Older versions of git hand these words to a shell, and all hand them to another git command. */
static bool words_pass(const char *name, char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 \n'\"_.,/=@+-%";
    static const char options[] =
        " -- -q -S --whitespace --ignore-whitespace --ignore-space-change --reject ";

    if (text[strspn(text, plain)] || strstr(text, ".."))
        return false;
    for (char *word; !text_equal(name, "strategy_opts") && (word = strsep(&text, " \n"));) {
        word += strspn(word, "'\"");
        if (*word == '-' && !strchr("SCp", word[1]) && !has_word(options, word, strcspn(word, "='\"")))
            return false;
    }
    return true;
}

static bool options_pass(const char *path, const struct buffer *text)
{
    scoped_text name = path_fold(path_name(path));
    scoped_text copy = text_copy(buffer_text(text));

    if (text_equal(name, "opts"))
        return sequencer_options_pass(text);
    if (text_equal(name, "strategy"))
        return is_own_strategy(copy) && !strpbrk(copy, " \t") && strcspn(copy, "\n") + 1 >= text->length;
    return words_pass(name, copy);
}

/* A name after which ".." follows could be made a link later. */
static bool climbs_only_at_first(const char *pointer)
{
    while (text_starts_with(pointer, "../"))
        pointer += strlen("../");
    return !strstr(pointer, "/..");
}

static bool leads_into_dot_git(const struct table *table, const char *target)
{
    scoped_text folder = text_copy(target);

    do {
        if (!roots_find(table->roots, folder))
            return false;
        if (text_equal(path_name(folder), ".git") || text_equal(folder, table->outside_git) ||
            (text_equal(path_name(folder), "worktrees") && path_below(folder, table->workspace) &&
             text_equal(path_below(folder, table->workspace), "worktrees")))
            return true;
    } while (path_climb(folder));
    return false;
}

/* A repository may ship a bare one whose settings nobody has judged, but git checks out no `.git`. */
static bool pointer_passes(const struct table *table, enum rule rule, const char *path,
                           const struct buffer *text)
{
    scoped_text pointer = git_pointer_parse(text, rule == RULE_DOT_GIT ? "gitdir: " : "");
    scoped_text folder = path_parent(path);
    scoped_text target = pointer && climbs_only_at_first(pointer) ? path_normalise(folder, pointer) : NULL;

    if (rule == RULE_COMMONDIR)
        return text_equal(pointer, "../..");
    if (!target || rule == RULE_DOT_GIT)
        return target && leads_into_dot_git(table, target);
    /* `git worktree repair` writes the file that this names. One in the sandbox's /tmp is just pruned. */
    return text_equal(path_name(target), ".git") &&
           (roots_find(table->roots, target) || text_starts_with(target, "/tmp/"));
}

bool content_passes(const struct table *table, enum rule rule, const char *path, const struct buffer *before,
                    const struct buffer *after)
{
    const char *bytes = buffer_text(after);
    scoped_text text = text_copy(bytes);

    if (rule == RULE_PATHS)
        return !memmem(bytes, after->length, "..", 2) && !memmem(bytes, after->length, "\t/", 2);
    if (strlen(text) != after->length)
        return false;
    if (rule == RULE_TODO)
        return todo_passes(buffer_text(before), text);
    return rule == RULE_OPTIONS ? options_pass(path, after) : pointer_passes(table, rule, path, after);
}
