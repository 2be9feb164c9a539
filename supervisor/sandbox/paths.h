/* supervisor/sandbox/paths.h: which of the host's paths a view may hold.
 *
 * Distrusts: links in whatever a sandbox can write, since an earlier call may have aimed them elsewhere.
 */
#pragma once

#include "supervisor/sandbox/account.h"

struct off_limits {
    const struct strings *homes; /* What is inside a home may be given, but not the whole. */
    struct strings private_paths;
};

void off_limits_init(struct off_limits *limits, const struct account *account,
                     const struct strings *private_paths);
/* Refuses a real path that would bring in a home, /run, the kernel's files or Postern's own. */
int off_limits_check(const struct off_limits *limits, const char *real, struct error *err);

/* The real path, which the caller owns, unless a link in one of the `writable` folders leads out of it. */
int path_resolve(const char *path, const struct strings *writable, char **ret, struct error *err);
