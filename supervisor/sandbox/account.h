/* supervisor/sandbox/account.h: who commands appear to be, and where their home is. */
#pragma once

#include <sys/types.h>

#include "sandbox/plan.h"

struct account {
    enum identity_kind kind;
    uid_t uid; /* As commands see them. */
    gid_t gid;
    char *name;
    char *home; /* The private home takes the real one's path, so that ~ means the same on both sides. */
    struct strings real_homes;
};

/* `user` is --user, or NULL. A process has only one, so the first answer is kept. NULL after a failure. */
const struct account *account_find(const char *user, struct error *err);
