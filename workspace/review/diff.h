/* workspace/review/diff.h: a change as a unified diff, in git's dialect.
 *
 * Distrusts: the names and the content, which a sandbox wrote.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/error.h"

struct diff_style {
    FILE *output;
    bool raw;         /* Content goes out byte for byte. */
    bool on_terminal; /* Carriage returns and invisible characters are escaped too. */
    bool colour;
    size_t escaped_lines, unshown_files; /* These count up. The files are binary or too large. */
};

struct file_diff {
    const char *path, *from;        /* `from` is the old path of a file that was only renamed, or NULL. */
    mode_t before_mode, after_mode; /* 0 for no file. */
    int before, after;              /* Handles. */
};

/* Prints nothing for a folder or a special file. */
int diff_print(const struct file_diff *diff, struct diff_style *style, struct error *err);
