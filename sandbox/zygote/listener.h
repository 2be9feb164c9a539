/* sandbox/zygote/listener.h: a call's seccomp listener, in its init, until a broker is needed.
 *
 * Distrusts: the commands' memory. Letting a call continue is harmless, since Landlock denies it the roots.
 */
#pragma once

#include <stdbool.h>

#include "common/activity.h"
#include "common/error.h"

struct listener {
    int fd; /* Negative once it is the broker's, or where there is none. */
    int zygote;
    struct activity *activity;
    bool has_broker, shares_processor;
};

/* Starts the broker, and returns once that has shown the quarantine. */
int listener_start_broker(struct listener *listener, struct error *err);
/* Takes one notification, and starts the broker if that is one which needs it. */
int listener_serve(struct listener *listener, struct error *err);
/* Taking turns on the caller's processor saves waking another, twice for each call. */
void listener_share_processor(struct listener *listener, bool shares);
