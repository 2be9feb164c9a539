/* sandbox/zygote/trials.h: `postern-sandbox try NAME [ARGUMENT]`, which `postern doctor` runs in a call. */
#pragma once

/* Tests one wall. Returns 0 if it held; else prints what got through, and returns 1. */
int trial_run(const char *name, const char *argument);
