/* supervisor/model/sockets.h: the supervisor's end of a model process's link (see agent/model/client.h).
 *
 * Distrusts: the process. All that it can do here is ask for a bounded number of sockets to one endpoint.
 */
#pragma once

#include "common/channel.h"
#include "policy/policy.h"
#include "supervisor/model/settings.h"

struct model_link;

/* The first message for the process, which the caller owns. Fails if SSL_CERT_FILE can't be read. */
int model_link_setup(const struct model_settings *settings, cJSON **ret, struct error *err);

/* Takes `socket`, `setup`, and `channel`, which goes to the process. */
struct model_link *model_link_open(const struct policy *policy, const char *host, uint16_t port, int socket,
                                   cJSON *setup, int channel, channel_end_handler *on_end, void *context);
void model_link_close(struct model_link *link); /* Accepts NULL. */
