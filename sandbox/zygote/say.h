/* sandbox/zygote/say.h: sending the messages of sandbox/plan.h. */
#pragma once

#include "common/json.h"

/* What lets an init's messages pass its own filter: see filters.h. */
extern uint64_t say_key;

/* Sends a message, and takes its body. */
int plan_say(int socket, cJSON *body, const int *fds, size_t fd_count, struct error *err);
void plan_say_failed(int socket, const struct error *why, int status);
