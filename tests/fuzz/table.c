/* Paths, one a line, and a file's content. No spelling, and no path before it, changes a path's verdict. */
#include <ctype.h>

#include "common/file.h"
#include "tests/fuzz/fuzz.h"
#include "workspace/git/config.h"
#include "workspace/table/content.h"

static enum rule judge_afresh(const struct roots *roots, const char *path, mode_t type)
{
    SCOPED(table_free) struct table table = {roots};

    return table_judge(&table, path, type).rule;
}

static void check_path(struct table *table, const char *path, mode_t type)
{
    const enum rule rule = table_judge(table, path, type).rule;
    scoped_text upper = text_copy(path);

    for (char *letter = upper + strlen("/w"); *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    require(rule == judge_afresh(table->roots, path, type));
    require(rule_is_plain(rule) == rule_is_plain(judge_afresh(table->roots, upper, type)));
    if (text_starts_with(path, "/w/.vscode/") || text_ends_with(path, "/.git/hooks/pre-commit") ||
        text_ends_with(path, "/.git/config") || (S_ISLNK(type) && strstr(path, "/.git/")))
        require(!rule_is_plain(rule));
}

static void check_content(const struct table *table, enum rule rule, const char *path,
                          const struct buffer *text)
{
    if (rule < RULE_TODO || rule > RULE_COMMONDIR ||
        !content_passes(table, rule, path, &(struct buffer){0}, text))
        return;

    scoped_text lines = text_format("\n%s", buffer_text(text));
    scoped_text pointer = git_pointer_parse(text, "gitdir: ");
    scoped_text folder = path_parent(path);
    scoped_text target = pointer ? path_normalise(folder, pointer) : NULL;

    require(rule != RULE_TODO || (!strstr(lines, "\nexec") && !strstr(lines, "\nx")));
    require(rule != RULE_DOT_GIT || path_is_within(target, "/w"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const mode_t types[] = {S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
    SCOPED(roots_free) struct roots roots = {0};
    SCOPED(table_free) struct table table = {&roots, text_copy("/w")};
    scoped_buffer paths = {0};
    scoped_buffer content = {0};

    roots_add(&roots, "/w", -1, -1, -1);
    split_input(data, size < 512 ? size : 512, &paths, &content);
    for (char *rest = paths.data, *line; (line = strsep(&rest, "\n"));) {
        scoped_text path = path_normalise("/w", line);

        if (!path_is_within(path, "/w"))
            continue;
        check_path(&table, path, types[size % ARRAY_COUNT(types)]);
        check_content(&table, table_judge(&table, path, S_IFREG).rule, path, &content);
    }
    return 0;
}
