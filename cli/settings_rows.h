/* cli/settings_rows.h: which of the user's own settings a session would get, for `policy show`. */
#pragma once

#include "policy/describe.h"
#include "state/options.h"

/* Asks postern-settings, so call it before becoming a reader. A failure is told, and gives no rows. The
 * caller owns the result. */
cJSON *settings_rows_fetch(const struct options *options);
void settings_rows_visit(const cJSON *rows, policy_row_visitor *visit, void *context);
