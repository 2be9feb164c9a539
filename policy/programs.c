#include "policy/programs.h"

#include <string.h>

#include "policy/request.h"

/* The kernel names an executable by the file that its links lead to. */
static bool names(const char *pattern, const char *program)
{
    if (path_pattern_matches(pattern, program))
        return true;

    scoped_text real = strchr(pattern, '*') ? NULL : realpath(pattern, NULL);

    return text_equal(real, program);
}

bool programs_match(const struct strings *programs, const char *program)
{
    if (programs->count == 0 || program == PROGRAM_UNKNOWN)
        return programs->count == 0;

    /* git makes no connection itself: PREFIX/lib/git-core/git-remote-http does, for PREFIX/bin/git. */
    const char *prefix_end = strstr(program, "/git-core/git-remote-") ? strstr(program, "/lib") : NULL;
    scoped_text git = prefix_end ? text_format("%.*s/bin/git", (int)(prefix_end - program), program) : NULL;

    for (size_t i = 0; i < programs->count; i++)
        if (names(programs->items[i], program) || (git && names(programs->items[i], git)))
            return true;
    return false;
}
