#include "workspace/git/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>

#define SONAME "libgit2.so." LIBGIT2_SOVERSION
#define LOOK_UP(name) found = found && (libgit2.name = dlsym(library, #name)) != NULL;

struct libgit2 libgit2;

int libgit2_load(struct error *err)
{
    static bool loaded;

    if (loaded)
        return 0;

    void *library = dlopen(SONAME, RTLD_LAZY);
    bool found = library != NULL;

    LIBGIT2_FUNCTIONS(LOOK_UP)
    if (!found)
        return error_say(err, ENOENT, "this needs libgit2: %s", dlerror());
    loaded = libgit2.git_libgit2_init() > 0;
    return loaded ? 0 : error_say(err, EIO, "%s did not start", SONAME);
}
