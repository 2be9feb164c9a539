/* netproxy/dial/upstream.h: speaking to the company's proxy.
 *
 * Promises: its password is in the request alone, and in no failure's text.
 */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* For a `connect` job: a whole CONNECT request, or the start of the job's plain request, which is to be the
 * last of its connection. */
void upstream_write(const cJSON *job, const char *endpoint, struct buffer *out);
/* Takes the answer to a CONNECT off a socket, and not a byte more; `answer` keeps what has come so far.
 * Returns 1 once the tunnel stands, and 0 while more is to come. */
int upstream_read_answer(int socket, struct buffer *answer, struct error *err);
