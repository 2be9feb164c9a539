/* cli/audit/check/lines.h: a log's lines, each with its SHA-256, in memory that is bounded by the longest. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/digest.h"
#include "common/json.h"

struct hashed_line {
    const char *text;
    size_t length;
    char hash[DIGEST_SIZE];
};

typedef bool line_handler(void *context, const struct hashed_line *line); /* False stops the reading. */

/* Hands over each whole line, with a NUL for its newline. Returns how many bytes follow the last one, or
 * -EMSGSIZE at a line past AUDIT_LINE_MAX. */
int lines_read(int fd, line_handler *on_line, void *context, struct error *err);

/* NULL if the log has none that can be read. The caller owns it. */
cJSON *log_first_record(const char *path);
