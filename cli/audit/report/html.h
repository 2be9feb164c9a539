/* cli/audit/report/html.h: the pieces of the page. Every text from a log goes through html_text, and only
 * ever between tags. So no text can end a comment either. */
#pragma once

#include "cli/audit/read/tally.h"
#include "cli/audit/read/words.h"

/* `before` and `after` are markup. `text` may be NULL. The second frees it. */
void html_text(struct buffer *page, const char *before, const char *text, const char *after);
void html_owned(struct buffer *page, const char *before, char *text, const char *after);
void html_optional(struct buffer *page, const char *before, const char *text,
                   const char *after); /* All or nothing. */
void html_result(struct buffer *page, const char *result);
const char *html_class(enum tone tone);

#define HOST_HEADS "<th>Host<th>Allowed<th>Denied<th class=number>Sent<th class=number>Received"
#define ASK_HEADS "<th>Opened<th>Asked for<th>Command<th>Reviews<th>Answer<th class=number>Waited"
void html_host_row(struct buffer *page, const struct host_tally *host);
void html_ask_row(struct buffer *page, const struct ask_story *story, bool with_session);
