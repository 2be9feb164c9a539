#include "cli/layers/compare.h"

#include "policy/describe.h"

enum {
    CHANGES_LISTED = 100
};

static void collect_row(void *context, const struct policy_row *row)
{
    scoped_text value = policy_row_text(row);
    scoped_text line = text_format("%s %s", row->key, value);

    map_put(context, line, context);
}

/* Lists the rows of `rows` that `others` lacks, and returns their number. */
static size_t list_missing(const struct map *rows, const struct map *others, struct strings *list)
{
    size_t count = 0;

    MAP_FOREACH(entry, rows)
        if (!map_get(others, entry->key) && ++count <= CHANGES_LISTED)
            strings_add(list, entry->key);
    return count;
}

/* Returns the number of changes. */
static size_t compare(void (*visit)(const struct policy *, policy_row_visitor *, void *),
                      const struct policy *before, const struct policy *after, struct strings *added,
                      struct strings *removed)
{
    struct map old_rows = {0}, new_rows = {0};

    visit(before, collect_row, &old_rows);
    visit(after, collect_row, &new_rows);

    const size_t count =
        list_missing(&new_rows, &old_rows, added) + list_missing(&old_rows, &new_rows, removed);

    map_free(&old_rows, NULL);
    map_free(&new_rows, NULL);
    return count;
}

void policy_compare(const struct policy *before, struct policy_result *result)
{
    scoped_strings unlisted = {0};

    result->changes.rules = compare(policy_visit_network, before, result->policy, &result->changes.added,
                                    &result->changes.removed);
    result->changes.others = compare(policy_visit_rest, before, result->policy, &unlisted, &unlisted);
}
