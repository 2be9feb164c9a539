#include "supervisor/dial/dial.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/helper.h"
#include "netproxy/netproxy.h"
#include "supervisor/boundary/boundary.h"

enum {
    FOUND_FOR_MS = 5000,
    OWN_FOR_MS = 1000,
};

struct found {
    struct addresses addresses;
    uint64_t until;
};

static struct channel *helper;
static int64_t last_job;
static struct map jobs;   /* Of struct dial, by number. */
static struct map recent; /* Of struct found, by name. The oldest comes first. */

static void finish(struct dial *dial, const struct dial_result *result)
{
    map_delete(&jobs, &dial->job, sizeof dial->job);
    dial->job = 0;
    dial->on_done(dial->context, result);
}

/* Unlike getpeername, this still answers once a server has reset the connection. It takes no spare room. */
static bool read_peer(int socket, struct address *ret)
{
    struct sockaddr_in6 peer;

    return (getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &peer, &(socklen_t){sizeof peer}) == 0 ||
            getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &peer, &(socklen_t){sizeof(struct sockaddr_in)}) ==
                0) &&
           address_from_socket((struct sockaddr *)&peer, ret);
}

static int on_done(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    const int64_t job = json_integer(message->body, "job", 0);
    const char *name = json_text(message->body, "name");
    struct dial *dial = map_find(&jobs, &job, sizeof job);
    struct dial_result result = {NULL, -1, addresses_read(message->body)};

    if (!dial)
        return 0;
    if (message->fd_count > 0) {
        result.socket = fd_take(&message->fds[0]);
        result.addresses.count = read_peer(result.socket, result.addresses.items);
    } else if (name && result.addresses.count > 0) {
        struct found *found = NEW(struct found);

        *found = (struct found){result.addresses, clock_steady_ms() + FOUND_FOR_MS};
        free(map_put(&recent, name, found));
    } else {
        result.failure = json_text_or(message->body, "failure", "no cause was given");
    }
    finish(dial, &result);
    return 0;
}

/* A handler may begin another job, and so start another helper. */
static void on_helper_end(UNUSED void *context, const struct error *why)
{
    scoped_text failure = text_format(DIAL_PROGRAM ": %s", why->text);
    const int64_t last_lost = last_job;

    channel_close(TAKE(helper));
    while (jobs.first && ((struct dial *)jobs.first->value)->job <= last_lost)
        finish(jobs.first->value, &(struct dial_result){failure, -1});
}

bool dial_prepare(struct error *err)
{
    static const struct channel_route routes[] = {{"done", on_done}, {0}};
    static const char *const variables[] = {"RES_OPTIONS=", "LOCALDOMAIN=", "HOSTALIASES=", NULL};
    const struct helper_spec spec = {(const char *const[]){DIAL_PROGRAM, NULL}, variables};
    const int started = helper ? -1 : helper_start(&spec, NULL, err);

    if (started >= 0)
        helper = boundary_open(&dial_boundary, started, routes, on_helper_end, NULL);
    return helper != NULL;
}

/* Takes `job` and `socket`, which may be -1. */
static void begin(struct dial *dial, cJSON *job, const char *host, uint16_t port, int socket)
{
    struct error err;

    if (!dial_prepare(&err)) {
        cJSON_Delete(job);
        fd_drop(&socket);
        finish(dial, &(struct dial_result){err.text, -1});
        return;
    }
    dial->job = ++last_job;
    map_store(&jobs, &dial->job, sizeof dial->job, dial);
    json_set_integer(job, "job", dial->job);
    json_set_text(job, "host", host);
    json_set_integer(job, "port", port);
    channel_send_fds(helper, job, &socket, socket >= 0);
}

void dial_cancel(struct dial *dial)
{
    if (dial->job && map_delete(&jobs, &dial->job, sizeof dial->job) && helper) {
        cJSON *cancel = json_typed("cancel");

        json_set_integer(cancel, "job", dial->job);
        channel_send(helper, cancel);
    }
    dial->job = 0;
}

void dial_look_up(struct dial *dial, const struct host *host)
{
    while (recent.first && ((struct found *)recent.first->value)->until <= clock_steady_ms())
        free(map_remove(&recent, recent.first->key));

    const struct found *found = map_get(&recent, host->text);

    if (host->is_address)
        finish(dial, &(struct dial_result){NULL, -1, {1, {host->address}}});
    else if (found)
        finish(dial, &(struct dial_result){NULL, -1, found->addresses});
    else
        begin(dial, json_typed("look_up"), host->text, 0, -1);
}

void dial_records(struct dial *dial, const char *name)
{
    begin(dial, json_typed("records"), name, 0, -1);
}

/* The first handshake sets out from here, and the helper gets it only if there is something to wait for. */
void dial_addresses(struct dial *dial, const struct host *host, uint16_t port,
                    const struct addresses *addresses)
{
    struct sockaddr_storage to;
    const socklen_t size = address_to_socket(&addresses->items[0], port, &to);
    struct pollfd first = {socket(to.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), POLLOUT};

    setsockopt(first.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(first.fd, (struct sockaddr *)&to, size) < 0 && errno != EINPROGRESS)
        fd_drop(&first.fd);
    if (poll(&first, 1, 0) == 1 && first.revents == POLLOUT) {
        finish(dial, &(struct dial_result){NULL, first.fd, {1, {addresses->items[0]}}});
        return;
    }

    cJSON *job = json_typed("connect");

    addresses_write(addresses, job);
    begin(dial, job, host->text, port, first.fd);
}

void dial_name(struct dial *dial, const struct host *host, uint16_t port, const struct upstream *upstream,
               cJSON *request)
{
    cJSON *job = json_typed("connect");

    json_set(job, "request", request);
    if (upstream) {
        json_set_text(job, "upstream", upstream->host.text);
        json_set_integer(job, "upstream_port", upstream->port);
        json_set_text(job, "authorization", upstream->authorization);
        json_set_text(job, "fault", upstream->fault);
    }
    begin(dial, job, host->text, port, -1);
}

const struct upstream *upstream_for(const struct policy *policy, const struct host *host, uint16_t port,
                                    bool plain_http)
{
    const struct upstream *upstream = &policy->upstream.by_use[plain_http || port == 80 ? UPSTREAM_HTTP
                                                               : port == 443            ? UPSTREAM_HTTPS
                                                                                        : UPSTREAM_OTHER];
    bool is_direct = (!upstream->port && !upstream->fault[0]) || host_is_localhost(host);

    for (size_t i = 0; i < policy->upstream.exempt_count && !is_direct; i++)
        is_direct = pattern_matches(&policy->upstream.exempt[i], host, port);
    return is_direct ? NULL : upstream;
}

bool address_is_own(const struct address *address)
{
    static struct ifaddrs *interfaces;
    static uint64_t known_until;
    const struct address unwrapped = address_unwrap(address);

    if (clock_steady_ms() >= known_until) {
        freeifaddrs(TAKE(interfaces));
        if (getifaddrs(&interfaces) < 0)
            return true;
        known_until = clock_steady_ms() + OWN_FOR_MS;
    }
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        struct address own;

        if (each->ifa_addr && address_from_socket(each->ifa_addr, &own) &&
            (address_equal(&own, address) || address_equal(&own, &unwrapped)))
            return true;
    }
    return false;
}
