/* common/landlock.h: the kernel's wall around files, which holds even if a mount is wrong. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct landlock {
    uint64_t rights; /* Those that this kernel can withhold. With none, the calls below do nothing. */
    int ruleset;
};

/* What a rule allows beyond reading. */
enum landlock_access {
    LANDLOCK_WRITE = 1 << 0,
    LANDLOCK_SOCKETS = 1 << 1,
};

uint64_t landlock_probe(void);
bool landlock_guards_sockets(uint64_t rights);
bool landlock_guards_truncation(uint64_t rights);

int landlock_begin(uint64_t rights, struct landlock *ret, struct error *err);
/* The rule holds at and below `place`, in other mounts too. */
int landlock_allow(const struct landlock *landlock, int place, unsigned access, struct error *err);
int landlock_allow_listing(const struct landlock *landlock, int folder, struct error *err);
int landlock_enforce(struct landlock *landlock, struct error *err);
