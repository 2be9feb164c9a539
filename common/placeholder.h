/* common/placeholder.h: what a sandbox has in place of a credential. */
#pragma once

/* Every placeholder holds this, and then PLACEHOLDER_DIGITS hexadecimal digits. */
#define PLACEHOLDER_START "postern-placeholder-"
/* What git in a sandbox is told when it asks for a login. GitHub wants this user with some of its tokens. */
#define GIT_USER "x-access-token"
#define GIT_PLACEHOLDER PLACEHOLDER_START "00000000000000000000000000000000"

enum {
    PLACEHOLDER_DIGITS = 32
};
