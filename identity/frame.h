/* identity/frame.h: what passes between the stub and postern-identity: a kind, a length, and that many bytes.
 *
 * The stub sends a request, then any commits, then data. It gets data and errors, and last a status.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

enum frame_kind {
    FRAME_NONE,    /* The peer has gone, or sent a frame past the limit. */
    FRAME_REQUEST, /* JSON: ssh {service, host, user, port, path, version_2} or sign {by_ssh, key}. */
    FRAME_COMMIT,  /* Evidence that a push only adds to a branch. */
    FRAME_DATA,    /* The program's input or output. An empty one ends the input. */
    FRAME_ERRORS,
    FRAME_STATUS, /* One byte. */
};

enum {
    FRAME_BYTES_MAX = 16 * 1024 * 1024
};

bool frame_send(int socket, enum frame_kind kind, const void *bytes, size_t length);
/* Replaces what `into` held. */
enum frame_kind frame_receive(int socket, struct buffer *into);
/* Reads `from` once, and sends that. Returns false at its end, or if the peer has gone. */
bool frame_forward(int from, int socket, enum frame_kind kind);
