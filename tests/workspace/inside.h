/* tests/workspace/inside.h: scripts that run in a sandbox, under `postern run`. */
#pragma once

#include "tests/support/lab.h"

/* Asserts that the sandbox started, whatever becomes of the script. */
struct outcome inside(const char *script);
struct outcome inside_with(const char *options, const char *script);
/* Asserts status 0 too, and returns stdout. */
const char *inside_must(const char *script);
/* Asserts that the script fails in a sandbox, and that it then works without one. */
void assert_walled(const char *script);

/* Asserts status 0, and that the call quarantined nothing. Returns stdout. */
const char *assert_passes(const char *script);
/* Asserts that the script works, that the host's `path` stays as it was, and that restoring changes it. The
 * workspace is then as it was before the script. */
void assert_quarantined(const char *script, const char *path);

/* Returns once the script runs. It can wait for the test with `read`. `pid` is the supervisor's. */
struct process *inside_start(const char *options, const char *script);

/* Sets the `files` keys of the user's policy. */
void set_files_policy(const char *keys);
int quarantine_count(void);
/* Mounts a new ext4, made with these options, or skips the test. */
void mount_ext4(const char *options, const char *folder);

void assert_text(const char *text, const char *expected);
