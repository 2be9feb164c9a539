/* sandbox/tool/walk.h: a bounded look through the current folder, the nearest entries first. */
#pragma once

#include <stdbool.h>

/* `folder` is empty or ends in a slash. Returns whether to go on. */
typedef bool walk_visitor(void *context, const char *folder, const char *name, bool is_folder);

/* Stops after 20,000 names. It enters no link, no node_modules and no folder that begins with a dot. */
void walk_nearest_first(walk_visitor *visit, void *context);
