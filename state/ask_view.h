/* state/ask_view.h: an ask in words, from the object that `postern approvals list --json` prints.
 *
 * Distrusts: every text in it. What these return is escaped, and belongs to the caller.
 */
#pragma once

#include "common/json.h"

/* One short line: "cdn.example.com:443", "git push origin main", "read /data". */
char *view_subject(const cJSON *view);
/* A question, and then a labelled line for each fact. Nothing is left out. */
char *view_describe(const cJSON *view);

/* A JSON string of the start of `text`, for where it is only background. NULL gives NULL. */
cJSON *view_shortened(const char *text);
