/* workspace/process/confine.h: the walls that postern-workspace puts around itself. */
#pragma once

#include "common/confine.h"

/* Leaves it only the system calls for files: it can make no socket, and start or signal no process. */
int confine_system_calls(struct error *err);
/* The same, with the calls that reach a command's memory and sockets. */
int confine_broker(struct error *err);
