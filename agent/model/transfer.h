/* agent/model/transfer.h: one HTTP POST by libcurl, on the event loop, over a socket that is connected. */
#pragma once

#include <uv.h>

#include "common/buffer.h"
#include "common/text.h"

struct transfer;

/* Everything is borrowed until transfer_close. */
struct transfer_spec {
    const char *url;
    const struct strings *headers;
    const char *body;
    const char *certificates; /* The authorities to trust, as PEM; NULL for the system's. */
    /* Bytes have arrived, or the transfer has ended. It may close the transfer. */
    void (*on_progress)(void *context);
    void *context;
};

struct transfer_state {
    long status;            /* 0 until it is known. */
    struct buffer received; /* The owner takes from it what it has read. */
    bool ended;
    const char *fault; /* Why it ended early, or NULL. */
    bool fault_is_transient;
};

/* Takes the socket. */
struct transfer *transfer_start(uv_loop_t *loop, int socket, const struct transfer_spec *spec);
struct transfer_state *transfer_state(struct transfer *transfer);
/* A header of the response, which the caller owns; NULL if it or the transfer is absent. */
char *transfer_header(const struct transfer *transfer, const char *name);
void transfer_close(struct transfer *transfer); /* Accepts NULL. */
