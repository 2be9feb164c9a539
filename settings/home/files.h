/* settings/home/files.h: the list of files that a private home gets. */
#pragma once

#include "settings/settings.h"

enum home_file_kind {
    HOME_FILE = 'f',
    HOME_PROGRAM = 'x',
    HOME_LINK = 'l',
};

struct home_file {
    char kind;
    bool is_agents;
    char digest[DIGEST_SIZE]; /* Of the content, which for a link is its target. */
    char *path;               /* Below the home. */
    struct buffer content;
};

/* A list is one of these after the other. */
void home_file_carry(struct carrier *carrier, struct home_file *file);
