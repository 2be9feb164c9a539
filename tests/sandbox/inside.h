/* tests/sandbox/inside.h: running scripts in a sandbox, within a lab. */
#pragma once

#include "tests/support/lab.h"

#define WITHOUT "$BUILD/tests/probes/without "

/* `postern run OPTIONS -- sh -c SCRIPT`, as a shell command. */
const char *sandboxed(const char *options, const char *script);
/* Asserts that the script succeeds in a sandbox, and prints `out`. */
void expect_inside(const char *options, const char *script, const char *out);
/* Asserts that the sandbox starts, that the script fails in it, and that it then succeeds outside. */
void expect_wall(const char *options, const char *script);
/* Asserts that the command, which runs `touch ran` in a sandbox, ends in 125 with `reason` and without the
 * file. */
void expect_refusal(const char *postern_run, const char *reason);
/* Writes a policy, and returns the option that names it. */
const char *with_policy(const char *json);
