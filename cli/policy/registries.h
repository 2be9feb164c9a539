/* cli/policy/registries.h: asking the user's package managers where they fetch from.
 *
 * Distrusts: the workspace. The tools run elsewhere, and neither PATH nor any other variable leads them into
 *            it.
 */
#pragma once

#include "policy/host.h"

struct registry {
    const char *tool;
    struct host host;
    uint16_t port;
    bool private; /* It has a private address now. */
};

struct registries {
    struct registry *items; /* The caller owns it. No host and port twice. */
    size_t count;
};

/* A tool that is missing, fails or hangs adds nothing. */
void registries_find(const char *workspace, struct registries *ret);
