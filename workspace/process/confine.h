/* workspace/process/confine.h: the walls that postern-workspace puts around itself. */
#pragma once

#include "common/text.h"

/* Leaves it only the system calls for files: it can make no socket, and start or signal no process. */
int confine_system_calls(struct error *err);
/* Leaves it only these paths, where the kernel has Landlock. Those that don't exist are left out. */
int confine_files(const struct strings *readable, const struct strings *writable, struct error *err);
