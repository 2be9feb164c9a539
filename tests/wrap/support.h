/* tests/wrap/support.h: a lab in which tests/wrap/vendors.py stands in for the agents' makers. */
#pragma once

#include "tests/support/lab.h"

#define ANTHROPIC_KEY "sk-ant-api03-marker-0123456789abcdefghij"

void vendors_start(void);
void home_write(const char *path, const char *text); /* `path` is below the home. */
void path_add(const char *folder);
/* Puts the agents of `make peers` on PATH, or skips the test. */
void need_agent(const char *name);
