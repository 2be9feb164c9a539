/* Resolving a path by its words alone, for file.h. */
#include <string.h>

#include "common/file.h"

char *path_normalise(const char *base, const char *path)
{
    scoped_text names = path_join(path[0] == '/' ? "" : base, path);
    char *result = must_allocate(strlen(names) + 2, 1), *end = result, *rest = names;

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, "..") && end > result)
            *(end = strrchr(result, '/')) = '\0';
        else if (*name && !text_equal(name, ".") && !text_equal(name, ".."))
            end = stpcpy(stpcpy(end, "/"), name);
    }
    if (end == result)
        stpcpy(result, "/");
    return result;
}
