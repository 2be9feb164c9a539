#include "netproxy/dial/race.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/fd.h"
#include "common/loop.h"
#include "netproxy/dial/resolver.h"
#include "netproxy/dial/upstream.h"

enum {
    DIAL_MS = 30 * 1000,
    HEAD_START_MS = 250, /* That an address has before the next is tried beside it (RFC 8305). */
    PROBE_AFTER_SECONDS = 60,
};

struct attempt {
    struct race *race;
    int socket;
    struct watch *watch;
};

struct race {
    race_handler *on_done;
    void *context;
    struct timer *end; /* The deadline, and the way to the handler. */
    struct error why;

    struct host host; /* Of the first hop. */
    uint16_t port;
    int first; /* Until it is the first attempt. */
    struct lookup *lookup;
    struct addresses addresses;
    struct attempt attempts[ADDRESSES_MAX];
    size_t begun, failed;
    struct timer *next_attempt;

    bool through_upstream, wants_tunnel;
    struct buffer request, answer;
    struct attempt winner;
    bool succeeded;
};

static void attempt_drop(struct attempt *attempt)
{
    watch_close(TAKE(attempt->watch));
    fd_drop(&attempt->socket);
}

static void stop_trying(struct race *race)
{
    for (size_t i = 0; i < race->begun; i++)
        attempt_drop(&race->attempts[i]);
    timer_close(TAKE(race->next_attempt));
}

void race_cancel(struct race *race)
{
    if (!race)
        return;
    stop_trying(race);
    attempt_drop(&race->winner);
    fd_drop(&race->first);
    lookup_cancel(race->lookup);
    timer_close(race->end);
    buffer_free(&race->request);
    buffer_free(&race->answer);
    free(race);
}

static void on_end(void *context)
{
    struct race *race = context;
    race_handler *on_done = race->on_done;
    void *owner = race->context;
    struct error why = race->why;
    char endpoint[ENDPOINT_SIZE];
    const int socket = race->succeeded ? fd_take(&race->winner.socket) : -1;

    if (socket < 0 && race->port != 0) {
        if (why.code == 0)
            error_record(&why, ERROR_AS_WRITTEN, ETIMEDOUT, "no answer in %d seconds", DIAL_MS / 1000);
        endpoint_format(&race->host, race->port, endpoint);
        error_record(&why, ERROR_AROUND_CAUSE, 0, "connect to %s%s",
                     race->through_upstream ? "the upstream proxy " : "", endpoint);
    }
    race_cancel(race);
    on_done(owner, socket, socket < 0 ? &why : NULL);
}

static void finish(struct race *race, bool succeeded)
{
    race->succeeded = succeeded;
    watch_close(TAKE(race->winner.watch));
    timer_start(race->end, 0);
}

static void on_upstream_ready(void *context, UNUSED int events)
{
    struct race *race = context;

    if (race->request.length > 0) {
        const ssize_t sent =
            send(race->winner.socket, race->request.data, race->request.length, MSG_NOSIGNAL);

        if (sent < 0 && errno != EAGAIN) {
            error_record(&race->why, ERROR_WITH_STRERROR, errno, "send the request");
            finish(race, false);
            return;
        }
        buffer_consume(&race->request, sent > 0 ? (size_t)sent : 0);
        if (race->request.length > 0)
            return;
        watch_set(race->winner.watch, UV_READABLE);
    }

    const int result =
        race->wants_tunnel ? upstream_read_answer(race->winner.socket, &race->answer, &race->why) : 1;

    if (result != 0)
        finish(race, result > 0);
}

static void win(struct attempt *attempt)
{
    struct race *race = attempt->race;

    race->winner.socket = fd_take(&attempt->socket);
    race->why.code = 0;
    setsockopt(race->winner.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* A client's own keep-alive probes end at the proxy. */
    setsockopt(race->winner.socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(race->winner.socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
    stop_trying(race);
    if (race->through_upstream)
        race->winner.watch =
            watch_new(uv_default_loop(), race->winner.socket, UV_WRITABLE, on_upstream_ready, race);
    else
        finish(race, true);
}

static void try_next(void *context);

static void lose(struct attempt *attempt, int code)
{
    struct race *race = attempt->race;

    attempt_drop(attempt);
    /* That the machine lacks IPv6 says less than why the IPv4 address failed. */
    if (race->why.code == 0 || (code != ENETUNREACH && code != EAFNOSUPPORT && code != EADDRNOTAVAIL))
        error_record(&race->why, ERROR_AS_WRITTEN, code, "%s", strerror(code));
    if (++race->failed == race->addresses.count)
        finish(race, false);
    else if (race->next_attempt)
        timer_start(race->next_attempt, 0);
}

static void on_attempt_over(void *context, UNUSED int events)
{
    struct attempt *attempt = context;
    int code = 0;

    if (getsockopt(attempt->socket, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code}) < 0)
        code = errno;
    if (code == 0)
        win(attempt);
    else
        lose(attempt, code);
}

/* Returns a socket that has begun to connect, or a negative errno. */
static int begin_connecting(struct race *race, const struct address *address)
{
    struct sockaddr_storage to;
    const socklen_t size = address_to_socket(address, race->port, &to);
    scoped_fd fd = socket(to.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&to, size) < 0 && errno != EINPROGRESS))
        return -errno;
    return fd_take(&fd);
}

static void try_next(void *context)
{
    struct race *race = context;

    if (race->begun == race->addresses.count)
        return;

    struct attempt *attempt = &race->attempts[race->begun];
    const struct address *address = &race->addresses.items[race->begun++];
    const int socket = race->first >= 0 ? fd_take(&race->first) : begin_connecting(race, address);

    *attempt = (struct attempt){race, socket < 0 ? -1 : socket};
    if (race->next_attempt)
        timer_start(race->next_attempt, HEAD_START_MS);
    if (socket < 0)
        lose(attempt, -socket);
    else
        attempt->watch = watch_new(uv_default_loop(), socket, UV_WRITABLE, on_attempt_over, attempt);
}

static void on_found(void *context, const struct addresses *found, const struct error *why)
{
    struct race *race = context;

    race->lookup = NULL;
    if (!found) {
        race->why = *why;
        finish(race, false);
        return;
    }
    race->addresses = *found;
    if (found->count > 1)
        race->next_attempt = timer_new(uv_default_loop(), try_next, race);
    try_next(race);
}

static int read_hop(struct race *race, const cJSON *job, const char *host_key, const char *port_key)
{
    const char *host = json_text_or(job, host_key, "");

    if (host_parse(host, strlen(host), &race->host, &race->why) < 0)
        return error_result(&race->why);
    race->port = (uint16_t)json_integer(job, port_key, 0);
    return 0;
}

static int read_job(struct race *race, const cJSON *job)
{
    char endpoint[ENDPOINT_SIZE];

    if (*json_text_or(job, "fault", ""))
        return error_say(&race->why, EINVAL, "%s", json_text(job, "fault"));
    if (read_hop(race, job, "host", "port") < 0)
        return error_result(&race->why);
    if (!json_text(job, "upstream"))
        return 0;
    endpoint_format(&race->host, race->port, endpoint);
    upstream_write(job, endpoint, &race->request);
    race->through_upstream = true;
    race->wants_tunnel = !json_get(job, "request");
    return read_hop(race, job, "upstream", "upstream_port");
}

struct race *race_start(const cJSON *job, int first, race_handler *on_done, void *context)
{
    struct race *race = NEW(struct race);
    const struct addresses checked = addresses_read(job);

    *race = (struct race){on_done, context, timer_new(uv_default_loop(), on_end, race), .first = first,
                          .winner.socket = -1};
    timer_start(race->end, DIAL_MS);
    if (read_job(race, job) < 0)
        finish(race, false);
    else if (json_get(job, "addresses"))
        on_found(race, &checked, NULL);
    else
        race->lookup = lookup_start(&race->host, on_found, race);
    return race;
}
