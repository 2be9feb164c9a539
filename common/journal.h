/* common/journal.h: append-only files of lines, which survive a writer that is killed at any moment.
 *
 * A line counts once its newline is written. One writer at a time holds the file's lock.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

struct journal {
    int fd;
    off_t size;
    off_t torn_bytes; /* How much of an unfinished last line journal_open cut off. */
    bool damaged;     /* A failed append could not be undone, so nothing more may follow it. */
};

/* Creates the file (mode 0600) or opens it, locks it, and cuts off a torn last line.
 * Fails with -EWOULDBLOCK if another writer has it. */
int journal_open(int dir, const char *name, struct journal *ret, struct error *err);
/* Appends the line and a newline, wholly or not at all. */
int journal_append(struct journal *journal, const char *line, size_t length, struct error *err);
int journal_sync(struct journal *journal, struct error *err);
/* Appends the last line, without its newline, to `into`: nothing if the journal is empty. */
int journal_last_line(const struct journal *journal, struct buffer *into, struct error *err);
void journal_close(struct journal *journal);

/* Whether a writer holds the journal that `fd` was opened on. Asking disturbs nobody. */
bool journal_has_writer(int fd);
