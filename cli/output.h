/* cli/output.h: what the commands print alike. */
#pragma once

#include "common/json.h"

void print_json_line(cJSON *object); /* To stdout. Takes the object. */
