#include "workspace/store/summary.h"

#include <string.h>

#include "workspace/files/paths.h"

enum {
    PATHS_IN_RECORD_MAX = 100
};

const char *path_shown(const char *path, const char *workspace)
{
    const char *below = path_below(path, workspace);

    return !below ? path : *below ? below : ".";
}

bool path_is_inside_git(const char *path)
{
    return strstr(path, "/.git/");
}

static int by_path(const void *a, const void *b)
{
    const struct summary_row *first = a, *second = b;
    const int order = strcmp(first->path, second->path);

    return order ? order : text_equal(second->change, "deleted") - text_equal(first->change, "deleted");
}

static bool is_new_file(const struct change *change)
{
    return !change->before.mode && stamp_is_file(&change->after);
}

/* `gone` has the deleted files by their content, and loses those that turn out to be renamed. */
static void add_row(struct history *history, const struct change *change, struct map *gone,
                    struct summary *ret)
{
    const mode_t before = change->before.mode, after = change->after.mode;
    const void *content =
        gone->count && is_new_file(change) ? history_content(history, &change->after) : NULL;
    const struct change *origin = content ? map_delete(gone, &content, sizeof content) : NULL;
    const bool is_known = !change->after_unknown && !change->foreign;

    *ARRAY_APPEND(ret->rows, ret->count) = (struct summary_row){.path = change->path,
                                                                .from = origin ? origin->path : NULL,
                                                                .change = origin               ? "renamed"
                                                                          : !before            ? "created"
                                                                          : !after && is_known ? "deleted"
                                                                                               : "modified",
                                                                .source = change};
}

static bool is_gone_file(const struct change *change)
{
    return stamp_is_file(&change->before) && !change->after.mode && !change->after_unknown &&
           !change->foreign;
}

static void add_rows(struct history *history, const struct map *changes, struct summary *ret)
{
    SCOPED(pointer_drop) struct change **real = must_allocate(changes->count + 1, sizeof(void *));
    scoped_set parents = {0};
    scoped_set gone = {0};
    size_t count = 0;
    bool has_new_file = false;

    MAP_FOREACH(entry, changes) {
        struct change *change = entry->value;

        if (change->path[0] != '/' || !change_is_real(history, change))
            continue;
        real[count++] = change;
        has_new_file |= is_new_file(change);
        map_store(&parents, change->path, (size_t)(path_name(change->path) - change->path) - 1, change);
    }
    for (size_t i = 0; i < count && has_new_file; i++) {
        const void *content = is_gone_file(real[i]) ? history_content(history, &real[i]->before) : NULL;

        if (content)
            map_store(&gone, &content, sizeof content, real[i]);
    }
    for (size_t i = 0; i < count; i++)
        if ((real[i]->before.mode && real[i]->after.mode) || !map_get(&parents, real[i]->path))
            add_row(history, real[i], &gone, ret);
}

void summary_make(struct history *history, const struct map *changes, struct summary *ret)
{
    scoped_set renamed = {0};
    size_t kept = 0;

    add_rows(history, changes, ret);
    for (size_t i = 0; i < ret->count; i++)
        if (ret->rows[i].from)
            set_add(&renamed, ret->rows[i].from);
    for (size_t i = 0; i < ret->count; i++)
        if (!map_get(&renamed, ret->rows[i].path))
            ret->rows[kept++] = ret->rows[i];
    ret->count = kept;
    if (kept > 0)
        qsort(ret->rows, kept, sizeof *ret->rows, by_path);
}

void summary_to_fields(const struct summary *summary, const char *workspace, cJSON *fields)
{
    static const char *const kinds[] = {"created", "modified", "deleted", "renamed", "quarantined"};

    for (size_t kind = 0; kind < ARRAY_COUNT(kinds); kind++) {
        scoped_strings paths = {0};
        size_t count = 0;

        for (int inside_git = 0; inside_git <= 1; inside_git++)
            for (const struct summary_row *row = summary->rows; row < summary->rows + summary->count; row++)
                if (text_equal(row->change, kinds[kind]) && path_is_inside_git(row->path) == inside_git &&
                    ++count <= PATHS_IN_RECORD_MAX)
                    strings_add(&paths, path_shown(row->path, workspace));
        if (count > 0)
            json_set_strings(fields, kinds[kind], &paths);
        if (count > paths.count) {
            scoped_text key = text_format("%s_count", kinds[kind]);

            json_set_integer(fields, key, (int64_t)count);
        }
    }
}

void summary_free(struct summary *summary)
{
    free(summary->rows);
    *summary = (struct summary){0};
}
