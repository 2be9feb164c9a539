/* agent/runtime/skills.h: what a skill's header says of it. Pure.
 *
 * Distrusts: the text, which may be a repository's.
 */
#pragma once

#include "common/json.h"

/* Sets "name" and "description" of {"path", "text"}, where the text starts a SKILL.md. Returns 0 for a skill
 * that says it is not for a model to choose, and otherwise 1. */
int skill_read_header(cJSON *skill, struct error *err);
