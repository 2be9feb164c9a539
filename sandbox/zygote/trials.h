/* sandbox/zygote/trials.h: `postern-sandbox try NAME [ARGUMENT]`, which `postern doctor` runs inside a call.
 */
#pragma once

/* Pushes at one wall. Returns 0 if it held; else prints what got through, and returns 1. */
int trial_run(const char *name, const char *argument);
