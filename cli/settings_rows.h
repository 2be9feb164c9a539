/* cli/settings_rows.h: which of the user's own settings a session would get. */
#pragma once

#include "policy/describe.h"
#include "state/options.h"

/* Has postern-settings answer a request of this type. An answer with a digest is kept until what it was built
 * from changes. The caller owns *ret. */
int settings_query(const struct options *options, const char *type, cJSON **ret, struct error *err);

/* Asks postern-settings, so call it before becoming a reader. A failure is told, and gives no rows. The
 * caller owns the result. */
cJSON *settings_rows_fetch(const struct options *options);
void settings_rows_visit(const cJSON *rows, const struct policy *policy, policy_row_visitor *visit,
                         void *context);
