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

/* `user` is --user, or NULL. Free the account even after a failure. */
int account_find(const char *user, struct account *ret, struct error *err);
char *account_home(const char *user); /* Only the home, which the caller owns. */
void account_free(struct account *account);
