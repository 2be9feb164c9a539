/* agent/csv/slots.h: the {column} slots of an instruction. Pure. */
#pragma once

#include "common/json.h"

/* Each slot's name, once. */
void slots_list(const char *instruction, struct strings *names);
