/* identity/stub/relay.h: standing in for a program that runs outside. */
#pragma once

#include "common/json.h"

/* Sends the request and standard input, and gives back that program's output and status. `send_first` may be
 * NULL; otherwise it can read the start of the input itself. */
int stub_relay(const cJSON *request, void (*send_first)(int socket), struct error *err);
/* Runs the sandbox's own program with the stub's arguments. Returns only if that fails. */
int stub_become(const char *program, char **argv, struct error *err);
