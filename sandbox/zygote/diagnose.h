/* sandbox/zygote/diagnose.h: why a sandbox could not be built, and the cure. */
#pragma once

#include "common/error.h"

/* Call it before any namespace or filter is made, which would hide the causes. */
void diagnose_begin(void);
/* Adds the likely cause to a failure in building. */
void diagnose(struct error *err);
