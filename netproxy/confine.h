/* netproxy/confine.h: the proxy gives up everything but its channel before it reads a sandbox's bytes. */
#pragma once

#include "common/error.h"

/* Leaves the process with an empty root folder, an empty network, no capabilities, a short list of system
 * calls and, where the machine has one to spare, another user than root. It dies with its parent. */
int proxy_confine(struct error *err);
