#include "supervisor/network/network.h"

#include <errno.h>
#include <fcntl.h>

#include "supervisor/network/credentials.h"

int network_open(struct live_policy *policy, struct approvals *approvals, struct network **ret,
                 struct error *err)
{
    struct network *network = NEW(struct network);

    *network = (struct network){policy, approvals, .credentials = cJSON_CreateArray()};
    approvals_on_withdrawal(approvals, connections_cut, network);
    if (credentials_open(network, err) < 0) {
        network_close(network);
        return error_result(err);
    }
    *ret = network;
    return 0;
}

void network_close(struct network *network)
{
    if (!network)
        return;
    proxy_process_stop(network);
    approvals_on_withdrawal(network->approvals, NULL, NULL);
    inspection_free(network->inspection);
    cJSON_Delete(network->credentials);
    cJSON_Delete(network->git_hosts);
    strings_free(&network->authorities);
    strings_free(&network->placeholders);
    map_free(&network->listeners, NULL); /* All three were emptied with their environments. */
    map_free(&network->connections, NULL);
    map_free(&network->drains, NULL);
    free(network);
}

int network_add_environment(struct network *network, struct environment *environment, struct error *err)
{
    const int capture = sandbox_capture_listener(environment->sandbox);
    const int copy = capture < 0 ? -1 : fcntl(capture, F_DUPFD_CLOEXEC, 0);

    if (capture >= 0 && copy < 0)
        return error_set(err, errno, "keep the capture listener");
    listeners_add(&(struct network_listener){network, .kind = LISTENER_CAPTURE, environment, .fd = copy});
    if (listeners_add_ports(network, environment, err) == 0)
        return 0;
    network_remove_environment(network, environment);
    return error_result(err);
}

static void remove_owner(struct network *network, const struct environment *environment,
                         const struct call *call)
{
    cJSON *forget = json_typed("forget");

    json_set_integer(forget, "environment", (int64_t)environment->serial);
    json_set_integer(forget, "call", call ? (int64_t)call->serial : 0);
    proxy_process_tell(network, forget, -1);
    listeners_remove(network, environment, call);
    connections_end(network, environment, call);
}

void network_remove_environment(struct network *network, struct environment *environment)
{
    remove_owner(network, environment, NULL);
}

void network_add_call(struct network *network, struct call *call, int proxy_listener, int dns_socket)
{
    listeners_add(&(struct network_listener){network, .kind = LISTENER_PROXY, call->environment, call,
                                             .fd = proxy_listener});
    listeners_add(
        &(struct network_listener){network, .kind = LISTENER_DNS, call->environment, call, .fd = dns_socket});
}

void network_remove_call(struct network *network, struct call *call)
{
    drains_cancel(network, call);
    remove_owner(network, call->environment, call);
}
