/* supervisor/session/offer.h: asking the person at the terminal whether to let in what a call put in
 * quarantine. */
#pragma once

#include "supervisor/session/call.h"

struct offer;

/* Returns NULL if nobody can be asked. Otherwise on_end runs once, from the loop. */
struct offer *offer_open(struct call *call, void (*on_end)(void *context), void *context);
void offer_withdraw(struct offer *offer); /* on_end follows soon. */
void offer_close(struct offer *offer);    /* Accepts NULL. */
