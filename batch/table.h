/* batch/table.h: showing results to a person.
 *
 * Distrusts: their text, part of which a repository has written.
 */
#pragma once

#include "batch/results.h"

/* "NAME: failed (2), in 1.5 s", not yet escaped. The caller owns it. */
char *result_in_words(const cJSON *result);
/* Prints a row, or a JSON object, for each task, and tells the totals. Returns whether all are ok. */
bool table_print(const struct results *results, const cJSON *tasks, bool json);
