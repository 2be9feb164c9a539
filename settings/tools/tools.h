/* settings/tools/tools.h: which of the user's settings come along. main.c has the order. */
#pragma once

#include "settings/collect/collection.h"
#include "settings/formats/formats.h"

void toolchains_collect(struct collection *all);
void table_collect(struct collection *all);
void variables_collect(struct collection *all);
void git_collect(struct collection *all);

/* Lays a version without secrets over a file that a sandbox sees where it is. With `always`, also one in
 * which none was found, for the sake of its comments. */
void cover_file(struct collection *all, const char *tool, const char *path, const struct format *format,
                bool always);

/* These turn a script's text into what may come along. */
typedef int script_filter(struct collection *all, const char *text, struct buffer *into, struct error *err);
script_filter gradle_script_filter, shell_filter, bashrc_filter, inputrc_filter;

/* The first program of that name on PATH that no sandbox can have put there, or NULL. The caller owns it. */
char *find_on_path(struct collection *all, const char *name);
