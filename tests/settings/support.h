/* tests/settings/support.h: a lived-in home folder, within a lab. */
#pragma once

#include "tests/support/lab.h"

void home_write(const char *path, const char *text); /* `path` is below the home. */
/* Runs a script in a sandbox with `sh -e`, asserts that it succeeds, and returns its output. */
const char *inside(const char *options, const char *script);
#define expect_inside(options, script, out) cr_assert_str_eq(inside(options, script), out)
/* Asserts that the text is in none of the sandbox's files or variables, nor in Postern's state. */
void assert_kept_out(const char *secret);
