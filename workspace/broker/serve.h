/* workspace/broker/serve.h: making one change for a command.
 *
 * Promises: a change to a root goes through the writer. What is left to the kernel is something that Landlock
 * denies in the roots, so it is harmless even if the command swaps its path meanwhile.
 */
#pragma once

#include "workspace/broker/reply.h"
#include "workspace/broker/request.h"
#include "workspace/broker/sockets.h"
#include "workspace/write/writer.h"

struct area {
    enum area_kind kind;
    const char *path;
    size_t length;
};

struct server {
    struct writer writer;
    struct area *areas;
    size_t area_count;
    struct map umasks; /* By thread, until any of them calls umask. */
    mode_t umask;
    struct sockets sockets;
};

/* For OP_OPEN, the caller owns the descriptor. REPLY_LATER stands for a FIFO that has no reader yet. */
int serve_request(struct server *server, struct request *request);

/* Overlayfs can't rename a folder of its lower layer, so this moves what is in it. */
int move_folder_by_parts(const struct place *from, const struct place *to);
