/* frontend/tools/schema.h: holds a tool's arguments to the schema that the model was shown. */
#pragma once

#include "common/json.h"

/* A null stands for an argument that was left out, as many models write it. */
int schema_check(const char *tool, const cJSON *arguments, struct error *err);
