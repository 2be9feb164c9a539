/* common/write_queue.h: writing to a descriptor that other programs share, without waiting for its reader.
 *
 * Promises: the descriptor is left as it was found, so a shell or an stderr that shares it still blocks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/json.h"
#include "common/loop.h"

enum write_queue_news {
    WRITE_QUEUE_DRAINED, /* What had to wait has gone out. */
    WRITE_QUEUE_BROKEN,  /* The reader has gone or has stopped reading. Later bytes are dropped. */
};

struct write_queue;

/* Borrows fd. on_news runs from the loop, and may be NULL. */
struct write_queue *write_queue_open(uv_loop_t *loop, int fd,
                                     void (*on_news)(void *context, enum write_queue_news news),
                                     void *context);
void write_queue_write(struct write_queue *write_queue, const void *bytes, size_t length);
void write_queue_write_json(struct write_queue *write_queue, const cJSON *value); /* As one line. */
void write_queue_hold(struct write_queue *write_queue, bool held); /* While it is held, bytes only queue. */
size_t write_queue_backlog(const struct write_queue *write_queue);
/* Waits for the reader to take the rest, unless it takes nothing for patience_ms (negative: no bound).
 * Returns whether every byte went out. Accepts NULL. */
bool write_queue_close(struct write_queue *write_queue, int patience_ms);

/* watch_new, but a blocking descriptor stays so: read it once for each event. */
struct watch *watch_shared(uv_loop_t *loop, int fd, int events, watch_handler *on_ready, void *context);
/* A copy of a descriptor, which the caller owns, with flags of its own where that can be had. -1 on failure.
 */
int shared_copy_for_writing(int fd);
