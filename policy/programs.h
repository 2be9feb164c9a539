/* policy/programs.h: the `programs` of network rules and credentials. */
#pragma once

#include "common/text.h"

/* A program is the path of an executable, as the sandbox sees it, or one of these. */
#define PROGRAM_UNKNOWN NULL /* No allow for some programs is for it, and every such deny is. */
#define PROGRAM_OTHER ""     /* One that no list names. */

/* An empty list matches every program, an unknown one too. */
bool programs_match(const struct strings *programs, const char *program);
/* Adds the files that the list's links lead to, since that is how the kernel names an executable. */
void programs_resolve(struct strings *programs);
