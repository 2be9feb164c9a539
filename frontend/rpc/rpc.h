/* frontend/rpc/rpc.h: JSON-RPC 2.0, one message a line, over pipes, sockets, files or a terminal.
 *
 * Distrusts: every byte from the peer. A malformed or oversized line gets an error, and the next is served.
 * Promises:  the loop never waits for the peer. Handlers run from the loop, never from inside these calls.
 */
#pragma once

#include <uv.h>

#include "common/json.h"

enum {
    RPC_LINE_MAX = 16 * 1024 * 1024,
};

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_FAILED = -32000, /* The request was understood, and could not be carried out. */
};

struct rpc;
struct rpc_request;

struct rpc_method {
    const char *name; /* "*" takes every method that no earlier row has. */
    /* Borrows params, which is an object, empty if the peer gave none. Settle the request once, now or later,
     * with rpc_reply, rpc_refuse or rpc_forget. That holds for a notification too, whose reply goes nowhere.
     */
    void (*handle)(void *context, struct rpc_request *request, const cJSON *params);
};

struct rpc_spec {
    int input, output;                /* Borrowed. */
    const struct rpc_method *methods; /* Ends with a zeroed row, and outlives the server. */
    /* Called once: the input has ended, or the peer no longer takes output. No handler runs afterwards, but
     * open requests can still be settled. May be NULL. */
    void (*on_end)(void *context);
    void *context;
    bool repairs_text; /* NUL and broken characters in a message become U+FFFD, and are no error. */
    bool is_impatient; /* rpc_close drops what the peer has not taken. */
};

struct rpc *rpc_open(uv_loop_t *loop, const struct rpc_spec *spec);
/* Stops reading input, or starts again. A new server reads. */
void rpc_listen(struct rpc *rpc, bool listening);
/* For a relay: `rpc` stops reading while the peer of `outlet` is far behind. NULL ends that. */
void rpc_pace_by(struct rpc *rpc, struct rpc *outlet);
/* Drops what the peer has not taken and all later messages, so that the caller can close the descriptor. */
void rpc_end_output(struct rpc *rpc);
bool rpc_has_ended(const struct rpc *rpc);
/* Waits until the peer has taken what is queued (see write_queue_close), and frees open requests and
 * questions. Not from a handler. Accepts NULL. */
void rpc_close(struct rpc *rpc);

/* ---- Requests from the peer. The four that settle one also free it. */

const cJSON *rpc_request_id(const struct rpc_request *request); /* NULL for a notification. */
const char *rpc_request_method(const struct rpc_request *request);
bool rpc_request_was_repaired(const struct rpc_request *request);
void rpc_reply(struct rpc_request *request, cJSON *result); /* Takes result; NULL stands for {}. */
PRINTF_LIKE(3, 4) void rpc_refuse(struct rpc_request *request, enum rpc_code code, const char *format, ...);
void rpc_refuse_with(struct rpc_request *request, cJSON *error); /* Takes a whole error object. */
void rpc_forget(struct rpc_request *request); /* No reply, as for a request that the peer withdrew. */

/* ---- Messages to the peer. Each takes params, which may be NULL. */

void rpc_notify(struct rpc *rpc, const char *method, cJSON *params);

/* Borrows its arguments, of which exactly one is set. When the input ends, open questions get an error. */
typedef void rpc_answer_handler(void *context, const cJSON *result, const cJSON *error);

/* Returns the question's id, which is never 0. */
int64_t rpc_ask(struct rpc *rpc, const char *method, cJSON *params, rpc_answer_handler *on_answer,
                void *context);
/* The handler will not run, and a late answer is ignored. An id that is not open is ignored too. */
void rpc_withdraw(struct rpc *rpc, int64_t id);
