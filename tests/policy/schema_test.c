#include "tests/policy/helpers.h"

TestSuite(schema, .init = lab_enter, .fini = lab_leave);

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The parser lists an object's keys when it meets one that is like none of them. */
static void note_keys(const char *policy, struct map *key_sets)
{
    static const char lead[] = "the keys here are ";
    const char *listed = strstr(diagnostics_text(draft_under(policy, NULL, NULL), DIAGNOSTIC_FAULT), lead);
    scoped_strings keys = {0};

    if (!listed)
        return;
    for (char *rest = keep(text_copy(listed + strlen(lead))), *key; (key = strsep(&rest, ", \n"));)
        if (*key)
            strings_add(&keys, key);
    if (keys.count)
        qsort(keys.items, keys.count, sizeof *keys.items, compare_texts);
    map_put(key_sets, keep(strings_join(&keys, " ")), key_sets);
}

Test(schema, agrees_with_the_parser_on_every_key_and_type)
{
    char *cases =
        keep(text_copy(lab_must("/usr/bin/python3 $SOURCE/tests/policy/schema_cases.py "
                                "$SOURCE/packaging/policy.schema.json $SOURCE/tests/policy/every-key.json")));
    struct map key_sets = {0};
    size_t compared = 0;

    for (char *line; (line = strsep(&cases, "\n")) && *line; compared++) {
        const char *kind = strsep(&line, " ");

        if (text_equal(kind, "probe")) {
            note_keys(line, &key_sets);
        } else if (text_equal(kind, "keys")) {
            cr_assert(map_remove(&key_sets, line), "only the schema has an object with the keys %s", line);
        } else {
            const char *faults = diagnostics_text(draft_under(line, NULL, NULL), DIAGNOSTIC_FAULT);

            cr_assert_eq(*faults == '\0', text_equal(kind, "valid"), "the schema says %s: %s%s", kind, faults,
                         line);
        }
    }
    cr_assert_gt(compared, 800);
    cr_assert_eq(key_sets.count, 0, "only the parser has an object with the keys %s", key_sets.first->key);
    map_free(&key_sets, NULL);
}
