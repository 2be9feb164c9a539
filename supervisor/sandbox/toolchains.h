/* supervisor/sandbox/toolchains.h: where developers keep compilers and interpreters outside the system's
 * folders.
 */
#pragma once

#include "supervisor/sandbox/paths.h"

struct toolchains {
    struct mount_list folders; /* `target` as the user's settings name it, `source` as it really is. */
    struct strings secrets;    /* Real paths of files in them that may hold a token. */
};

/* The table's toolchains and the folders on PATH. Nobody asked for these by name, so any that can't be given
 * is left out. */
void toolchains_find(const struct off_limits *limits, const char *home, const char *workspace,
                     struct toolchains *ret);
void toolchains_free(struct toolchains *found);
/* Whether this variable tells a tool where its toolchain is. */
bool toolchains_use_variable(const char *name);
