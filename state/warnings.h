/* state/warnings.h: a policy's warnings, for the user. */
#pragma once

#include "policy/file/diagnostics.h"

/* Prints them, or the first few of many, on stderr. */
void diagnostics_warn(const struct diagnostics *diagnostics);
