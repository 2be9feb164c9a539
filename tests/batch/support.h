/* tests/batch/support.h: a lab with a repository to clone, at ./shop, which has README and .gitignore. */
#pragma once

#include "tests/support/lab.h"

void batch_enter(void);
void batch_enter_as_root(void);
/* results/NAME/result.json, which must be there. */
cJSON *result_of(const char *name);
