/* common/line_reader.h: reading a file of lines that may still grow. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Reads lines in memory that is bounded by the longest. Set fd and limit, and zero the rest. */
struct line_reader {
    int fd;
    size_t limit;
    struct buffer bytes;
    size_t taken, searched;
};

/* Returns 1 and the next whole line, with a NUL for its newline, valid until the next call; 0 when there is
 * no more for now; -EMSGSIZE for a line past the limit. A growing file can be read on after a 0. */
int line_reader_next(struct line_reader *reader, char **ret_line, size_t *ret_length, struct error *err);
/* After a 0: how many bytes follow the last newline. */
size_t line_reader_leftover(const struct line_reader *reader);
void line_reader_free(struct line_reader *reader); /* Leaves fd open. */
