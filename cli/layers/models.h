/* cli/layers/models.h: which model to ask, where, and with the key of which variable. It sees no key.
 *
 * Promises: a key goes only to its vendor, to the URL in that vendor's own variable, or to the endpoint for
 *           which the user named it; and never in clear over a network.
 */
#pragma once

#include "policy/policy.h"

/* Fills in the policy's two model setups, and agent.model from POSTERN_MODEL. `variables` holds NAME=VALUE.
 */
void models_settle(struct policy *policy, const struct strings *variables);
