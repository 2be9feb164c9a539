#include "workspace/table/patterns.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "workspace/table/names.h"

enum {
    PATTERN_LEVELS_MAX = 60
};

static bool is_any_levels(const char *name)
{
    return text_equal(name, "**");
}

static void pattern_parse(struct pattern *pattern, const char *text)
{
    scoped_text copy = text_copy(text);
    scoped_strings names = {0};
    const char *slash = strchr(text, '/');
    char *rest = copy;

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (*name && !text_equal(name, "."))
            strings_add(&names, name);
    }
    /* All that is in a folder is taken as the folder itself, which needs one mount. */
    while (names.count > 1 && is_any_levels(names.items[names.count - 1]))
        pointer_drop(&names.items[--names.count]);
    if (names.count == 1 && is_any_levels(names.items[0]))
        names.items[0][1] = '\0';
    pattern->text = text_copy(text);
    if (!slash || !slash[1])
        strings_add(&pattern->names, "**");
    strings_add_all(&pattern->names, &names);
    pattern->literal = strings_join(&names, "/");
    if (strpbrk(pattern->literal, "*?[\\"))
        pointer_drop(&pattern->literal);
}

static void pattern_free(struct pattern *pattern)
{
    free(pattern->text);
    free(pattern->literal);
    strings_free(&pattern->names);
}

int patterns_add(struct patterns *patterns, const struct strings *texts, struct error *err)
{
    for (size_t i = 0; i < texts->count; i++) {
        struct pattern *pattern = ARRAY_APPEND(patterns->items, patterns->count);

        pattern_parse(pattern, texts->items[i]);
        if (!text_equal(pattern->literal, "") && !strings_contain(&pattern->names, "..") &&
            pattern->names.count <= PATTERN_LEVELS_MAX)
            continue;
        pattern_free(pattern);
        patterns->count--;
        return error_say(
            err, EINVAL,
            "the pattern \"%s\" must name something inside the workspace, at most %d levels deep",
            texts->items[i], PATTERN_LEVELS_MAX);
    }
    return 0;
}

int patterns_load(struct patterns *patterns, const cJSON *object, const char *key, struct error *err)
{
    scoped_strings texts = {0};

    json_get_strings(object, key, &texts);
    patterns_free(patterns);
    return patterns_add(patterns, &texts, err);
}

/* Matching keeps a set of positions in the pattern, one bit each, so it never backtracks. */
static uint64_t position(size_t index)
{
    return UINT64_C(1) << index;
}

static uint64_t with_skips(const struct pattern *pattern, uint64_t positions)
{
    for (size_t i = 0; i < pattern->names.count; i++) {
        if (positions & position(i) && is_any_levels(pattern->names.items[i]))
            positions |= position(i + 1);
    }
    return positions;
}

static uint64_t advance(const struct pattern *pattern, uint64_t positions, const char *name, bool searching)
{
    const bool passes_by = searching && (name_holds_dependencies(name) || text_equal(name, ".git"));
    uint64_t next = positions & position(pattern->names.count); /* A match holds for all below it. */

    for (size_t i = 0; i < pattern->names.count; i++) {
        if (!(positions & position(i)))
            continue;
        if (is_any_levels(pattern->names.items[i]))
            next |= passes_by ? 0 : position(i);
        else if (fnmatch(pattern->names.items[i], name, 0) == 0)
            next |= position(i + 1);
    }
    return with_skips(pattern, next);
}

static uint64_t follow(const struct pattern *pattern, const char *path, bool searching)
{
    scoped_text copy = text_copy(path);
    char *rest = *path ? copy : NULL;
    uint64_t positions = with_skips(pattern, position(0));

    for (const char *name; positions && (name = strsep(&rest, "/"));)
        positions = advance(pattern, positions, name, searching);
    return positions;
}

static bool is_match(const struct pattern *pattern, uint64_t positions)
{
    return positions & position(pattern->names.count);
}

bool patterns_match(const struct patterns *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (is_match(&patterns->items[i], follow(&patterns->items[i], path, false)))
            return true;
    }
    return false;
}

static bool patterns_name_exactly(const struct patterns *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (text_equal(patterns->items[i].literal, path))
            return true;
    }
    return false;
}

bool patterns_decide(const struct patterns *add, const struct patterns *except, const char *path,
                     bool built_in)
{
    if (patterns_match(except, path))
        return patterns_name_exactly(add, path);
    return built_in || patterns_match(add, path);
}

bool patterns_search_in(const struct patterns *patterns, const char *folder)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        const uint64_t positions = follow(pattern, folder, true);

        if (positions && !is_match(pattern, positions))
            return true;
    }
    return false;
}

bool patterns_search_for(const struct patterns *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct strings *names = &patterns->items[i].names;

        if (fnmatch(names->items[names->count - 1], name, 0) == 0)
            return true;
    }
    return false;
}

void patterns_free(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        pattern_free(&patterns->items[i]);
    free(patterns->items);
    *patterns = (struct patterns){0};
}
