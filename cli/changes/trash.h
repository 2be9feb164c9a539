/* cli/changes/trash.h: what `clean` and `audit prune` share. A folder is first renamed into STATE/trash, so
 * that nobody ever sees half of one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "common/error.h"

int trash_move(int dir, const char *path, struct error *err);
int trash_empty(struct error *err);

int days_parse(const char *text, uint64_t *ret, struct error *err); /* The value of --older-than. */
bool is_older(time_t last_used, uint64_t days);
