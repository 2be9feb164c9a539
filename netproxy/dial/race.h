/* netproxy/dial/race.h: connecting to whichever of a host's addresses answers first (RFC 8305). */
#pragma once

#include "common/json.h"

struct race;

/* Runs once, from the loop, within a bounded time; the race is gone by then. The handler owns `socket`. After
 * a failure that is -1, and `why` names the host and the cause. */
typedef void race_handler(void *context, int socket, const struct error *why);

/* For a `connect` job. Takes `first`, which is already connecting to the first address, or is -1. */
struct race *race_start(const cJSON *job, int first, race_handler *on_done, void *context);
void race_cancel(struct race *race); /* The handler will not run. Accepts NULL. */
