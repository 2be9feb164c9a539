/* common/flags.h: reading a command's flags from a table. */
#pragma once

#include <stdbool.h>

#include "common/text.h"

/* Exactly one of on, value and values is set. A table ends with a zeroed row. */
struct flag {
    const char *name; /* With its dashes: "--json", "-o". */
    bool *on;
    const char **value;     /* Points into argv. The last one wins. */
    struct strings *values; /* Repeatable. */
};

struct flag_syntax {
    const char *help;                      /* Printed for --help, after which the process exits with 0. */
    const struct flag *flags, *more_flags; /* Either may be NULL. */
    size_t most_words;                     /* How many words may stand beside the flags. */
    bool words_end_flags; /* The first word starts a command line that is not ours to read. */
};

/* Takes --name VALUE and --name=VALUE; "--" ends the flags. argv[0] is skipped. */
int flags_parse(const struct flag_syntax *syntax, int argc, char **argv, struct strings *ret_words,
                struct error *err);

/* Tells the user the error, and returns `status`. */
int command_fail(int status, const struct error *err);
/* Whether to colour what goes to fd: a terminal, and no NO_COLOR. */
bool wants_colour(int fd);
