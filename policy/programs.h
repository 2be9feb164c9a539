/* policy/programs.h: the `programs` of network rules and credentials. */
#pragma once

#include "common/text.h"

/* A program is the path of an executable, as the sandbox sees it, or one of these. */
#define PROGRAM_UNKNOWN NULL /* No allow for some programs is for it, and every such deny is. */
#define PROGRAM_OTHER ""     /* One that no list names. */

/* An empty list matches every program, an unknown one too. It follows the links among the patterns, which is
 * the one look that this folder takes at the disk. */
bool programs_match(const struct strings *programs, const char *program);
