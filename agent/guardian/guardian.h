/* agent/guardian/guardian.h: postern-agent as the guardian, a model that reviews what policy did not allow.
 *
 * Distrusts: the evidence, which a repository may have written, and the model's reply.
 */
#pragma once

#include "agent/model/model.h"

/* Takes the socket, and serves the supervisor on it until it closes. */
void guardian_serve(uv_loop_t *loop, struct model_client *client, int socket);
