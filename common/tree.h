/* common/tree.h: removing a folder that a sandbox has written. */
#pragma once

#include "common/error.h"

/* Removes it whatever its depth and modes, and follows no link. One that is absent is no error. */
int tree_remove(int dir, const char *name, struct error *err);
