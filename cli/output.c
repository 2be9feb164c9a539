#include "cli/output.h"

#include <inttypes.h>
#include <stdio.h>

void print_json_line(cJSON *object)
{
    scoped_text line = json_print(object);

    puts(line);
    cJSON_Delete(object);
}
