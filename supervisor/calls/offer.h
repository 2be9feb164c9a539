/* supervisor/calls/offer.h: asking the person at the terminal whether to let in what a call put in
 * quarantine. */
#pragma once

#include "supervisor/base/owner.h"

struct offer;

/* Returns NULL if nobody can be asked. Otherwise on_end runs once, from the loop. */
struct offer *offer_open(struct call *call, void (*on_end)(void *call));
void offer_withdraw(struct offer *offer); /* on_end follows soon. */
void offer_close(struct offer *offer);    /* Accepts NULL. A restore that has begun still finishes. */
