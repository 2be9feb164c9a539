/* frontend/acp/relay/files.h: an agent's requests to read and write files, served in the sandbox. */
#pragma once

#include "frontend/rpc/rpc.h"

struct files;

struct files *files_open(void);
void files_meet_agent(struct files *files, const char *name); /* As it names itself, or NULL. */
void files_read(struct files *files, struct rpc_request *request, const cJSON *params);
void files_write(struct files *files, struct rpc_request *request, const cJSON *params);
void files_close(struct files *files); /* Ends what runs, and leaves its requests open. Accepts NULL. */
