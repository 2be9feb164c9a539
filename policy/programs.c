#include "policy/programs.h"

#include <string.h>

#include "policy/request.h"

bool programs_match(const struct strings *programs, const char *program)
{
    /* git makes no connection itself: PREFIX/lib/git-core/git-remote-http does, for PREFIX/bin/git. */
    const char *prefix_end =
        program && strstr(program, "/git-core/git-remote-") ? strstr(program, "/lib") : NULL;
    scoped_text git = prefix_end ? text_format("%.*s/bin/git", (int)(prefix_end - program), program) : NULL;

    for (size_t i = 0; program && i < programs->count; i++)
        if (path_pattern_matches(programs->items[i], program) ||
            (git && path_pattern_matches(programs->items[i], git)))
            return true;
    return programs->count == 0;
}

void programs_resolve(struct strings *programs)
{
    for (size_t i = programs->count; i-- > 0;) {
        scoped_text real = realpath(programs->items[i], NULL);

        if (real && !strchr(real, '*') && !strings_contain(programs, real))
            strings_add(programs, real);
    }
}
