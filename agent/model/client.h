/* agent/model/client.h: the endpoint, and the channel on which the supervisor serves sockets. Private.
 *
 * To the process:     model.setup   {provider, base_url, key?, key_variable?, certificates?, idle_seconds,
 *                                    retries, settings} comes first, with the process's own channel
 *                     model.socket  {id} with a socket, or {id, error}
 * To the supervisor:  model.dial    {id}
 */
#pragma once

#include "agent/model/draft.h"
#include "common/channel.h"

struct model_client {
    uv_loop_t *loop;
    struct channel *supervisor;
    cJSON *setup;
    const struct provider *provider;
    char *url;
    struct strings headers;
    int64_t serials;
    struct map requests; /* By their serial's bytes. */

    bool has_connected;
    struct lessons lessons;
    struct map measures; /* For prompt_was_cut. */
};

/* The answer to a request's model.dial. Takes the socket, which is -1 after an error. */
void model_request_connected(struct model_request *request, int socket, const char *error);

/* The two halves of model_client_open. After the first, no socket can be made to lead anywhere new. */
int model_pin_sockets(struct error *err);
int model_client_set_up(uv_loop_t *loop, int fd, struct model_client **ret, int *ret_channel,
                        struct error *err);
