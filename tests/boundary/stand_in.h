/* tests/boundary/stand_in.h: a copy of Postern in which one helper is hostile, and the messages for it to
 * send. */
#pragma once

#include "tests/boundary/all.h"
#include "tests/support/lab.h"

#define HOSTILE "$LAB/tree/bin/postern"

/* Puts tests/probes/stand_in.c in the helper's place. The real one becomes $LAB/tree/libexec/postern/real. */
PRINTF_LIKE(2, 3) void stand_in(const char *helper, const char *script_format, ...);

/* It ended by itself, no host and no ask was allowed, and nothing was written outside. */
void assert_nothing_gained(struct outcome outcome, const char *script);

enum flaw {
    FLAW_NONE,
    FLAW_FIELD_MISSING,
    FLAW_WRONG_TYPES,
    FLAW_FIELD_TOO_MANY,
    FLAW_LONG_NAMES,
    FLAW_DESCRIPTOR_TOO_MANY,
    FLAW_COUNT,
};

/* A message for the rule. Its body is NULL if the rule leaves no room for that flaw. */
struct message message_with(const struct message_rule *rule, enum flaw flaw);
const char *line_for(struct message message); /* Of a stand-in's script. */

/* Lines that break the framing itself. Ends in NULL. */
extern const char *const broken_frames[];
