/* agent/control/requests.h: the one table of what the supervisor may send (agent/agent.h). */
#pragma once

#include "agent/model/model.h"

/* Takes the socket, and serves the supervisor on it until it closes. Whatever still runs is then dropped
 * without a record, so the journal looks as it would after a crash. */
void agent_serve(uv_loop_t *loop, struct model_client *models, int socket);
