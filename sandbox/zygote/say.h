/* sandbox/zygote/say.h: sending the messages of sandbox/plan.h. */
#pragma once

#include "common/json.h"

/* Sends a message, and takes its body. */
int plan_say(int socket, cJSON *body, const int *fds, size_t fd_count, struct error *err);
void plan_say_failed(int socket, const struct error *why, int status);
