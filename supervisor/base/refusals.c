#include "supervisor/base/refusals.h"

enum {
    REFUSALS_MAX = 20
};

struct refusal {
    char *reason, *cure;
    size_t times;
};

static void refusal_free(void *pointer)
{
    struct refusal *refusal = pointer;

    free(refusal->reason);
    free(refusal->cure);
    free(refusal);
}

void refusals_add(struct refusals *refusals, const char *subject, const char *reason, const char *cure)
{
    struct refusal *refusal = map_get(&refusals->by_subject, subject);

    if (!refusal && refusals->by_subject.count == REFUSALS_MAX) {
        refusals->left_out++;
        return;
    }
    if (!refusal) {
        refusal = NEW(struct refusal);
        *refusal =
            (struct refusal){.reason = text_copy(reason ? reason : "not allowed"), .cure = text_copy(cure)};
        map_put(&refusals->by_subject, subject, refusal);
    }
    refusal->times++;
}

void refusals_drain(struct refusals *refusals, struct strings *lines)
{
    MAP_FOREACH(entry, &refusals->by_subject) {
        const struct refusal *refusal = entry->value;
        scoped_text times = refusal->times > 1 ? text_format(" (%zu times)", refusal->times) : text_copy("");

        strings_add_owned(lines, text_format("refused %s%s: %s%s%s", entry->key, times, refusal->reason,
                                             refusal->cure ? "; to allow it: " : "",
                                             refusal->cure ? refusal->cure : ""));
    }
    if (refusals->left_out > 0)
        strings_add_owned(
            lines, text_format("refused %zu more; `postern audit show --last --decision deny` lists them",
                               refusals->left_out));
    map_free(&refusals->by_subject, refusal_free);
    refusals->left_out = 0;
}
