/* workspace/table/names.h: the names that mark a secret, a git folder or a folder of dependencies. Pure. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

enum secret_kind {
    SECRET_NONE,
    SECRET_WHOLE,    /* All of the file. */
    SECRET_IF_KEY,   /* All of it, if it holds a private key and not just a certificate. */
    SECRET_SETTINGS, /* Some lines of a package manager's settings. */
};

enum secret_kind name_secret_kind(const char *name);
bool name_holds_dependencies(const char *name);
bool name_is_dot_git(const char *name);

/* The path as the most lenient file system would compare it: in lower case, and without the dots and spaces
 * that end a name. It has as many slashes as the path. The caller owns it. */
char *path_fold(const char *path);
