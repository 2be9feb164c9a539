/* sandbox/zygote/broker.h: starting a call's write broker, and making the mounts that it asks for.
 *
 * Distrusts: the broker, which reads what commands choose. It can have only a file of the quarantine mounted,
 *            and only on a file in one of its call's roots.
 */
#pragma once

#include "sandbox/zygote/zygote.h"

/* Whether a broker could serve a call's seccomp listener here. Returns NULL if so, and else the reason. */
const char *broker_find_obstacle(void);
/* `pending` is as in common/broker.h. `listener` is borrowed, and negative for a recovery. */
int broker_start(struct zygote *zygote, struct zygote_call *call, int listener, const char *pending,
                 struct error *err);
/* Answers one request. Fails only if the zygote can't go on. */
int broker_serve_mount(struct zygote *zygote, struct zygote_call *call, struct error *err);
