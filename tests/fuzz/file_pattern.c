/* A pattern from files.hide, a line break, and a path. What a pattern matches, it matches all below. */
#include "tests/fuzz/fuzz.h"
#include "workspace/table/patterns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_text text = text_copy_part((const char *)data, size < 200 ? size : 200);
    SCOPED(patterns_free) struct patterns hide = {0};
    char *path = strchr(text, '\n');
    struct error err;

    if (!path)
        return 0;
    *path++ = '\0';
    if (!*path || patterns_add(&hide, &(struct strings){&text, 1}, &err) < 0)
        return 0;

    scoped_text below = text_format("%s/below", path);

    require(!hide.items->literal || patterns_match(&hide, hide.items->literal));
    require(!patterns_match(&hide, path) || patterns_match(&hide, below));
    /* The search has to find the topmost match. */
    if (!patterns_match(&hide, path) && patterns_match(&hide, below))
        require(patterns_search_for(&hide, "below") &&
                (patterns_search_in(&hide, path) || strings_contain(&hide.items->names, "**")));
    return 0;
}
