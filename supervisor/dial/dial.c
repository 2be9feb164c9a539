#include "supervisor/dial/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "common/fd.h"
#include "common/loop.h"

enum {
    DIAL_MS = 30 * 1000,
    HEAD_START_MS = 250, /* That an address has before the next is tried beside it (RFC 8305). */
    PROBE_AFTER_SECONDS = 60,
};

struct attempt {
    struct dial *dial;
    int socket;
    struct watch *watch;
};

struct dial {
    dial_handler *on_done;
    void *context;
    struct timer *end; /* The deadline, and the way to the handler. */
    struct error why;

    struct host host; /* Of the first hop. */
    uint16_t port;
    struct address *ret_peer;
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

static void stop_trying(struct dial *dial)
{
    for (size_t i = 0; i < dial->begun; i++)
        attempt_drop(&dial->attempts[i]);
    timer_close(TAKE(dial->next_attempt));
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    stop_trying(dial);
    attempt_drop(&dial->winner);
    lookup_cancel(dial->lookup);
    timer_close(dial->end);
    buffer_free(&dial->request);
    buffer_free(&dial->answer);
    free(dial);
}

static void on_end(void *context)
{
    struct dial *dial = context;
    dial_handler *on_done = dial->on_done;
    void *owner = dial->context;
    struct error why = dial->why;
    char endpoint[ENDPOINT_SIZE];
    const int socket = dial->succeeded ? fd_take(&dial->winner.socket) : -1;

    if (socket < 0 && dial->port != 0) {
        if (why.code == 0)
            error_record(&why, ERROR_AS_WRITTEN, ETIMEDOUT, "no answer in %d seconds", DIAL_MS / 1000);
        endpoint_format(&dial->host, dial->port, endpoint);
        error_record(&why, ERROR_AROUND_CAUSE, 0, "connect to %s%s",
                     dial->through_upstream ? "the upstream proxy " : "", endpoint);
    }
    dial_cancel(dial);
    on_done(owner, socket, socket < 0 ? &why : NULL);
}

static void finish(struct dial *dial, bool succeeded)
{
    dial->succeeded = succeeded;
    watch_close(TAKE(dial->winner.watch));
    timer_start(dial->end, 0);
}

static void on_upstream_ready(void *context, UNUSED int events)
{
    struct dial *dial = context;

    if (dial->request.length > 0) {
        const ssize_t sent =
            send(dial->winner.socket, dial->request.data, dial->request.length, MSG_NOSIGNAL);

        if (sent < 0 && errno != EAGAIN) {
            error_record(&dial->why, ERROR_WITH_STRERROR, errno, "send the request");
            finish(dial, false);
            return;
        }
        buffer_consume(&dial->request, sent > 0 ? (size_t)sent : 0);
        if (dial->request.length > 0)
            return;
        watch_set(dial->winner.watch, UV_READABLE);
    }

    const int result =
        dial->wants_tunnel ? upstream_read_answer(dial->winner.socket, &dial->answer, &dial->why) : 1;

    if (result != 0)
        finish(dial, result > 0);
}

static void win(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;

    dial->winner.socket = fd_take(&attempt->socket);
    dial->why.code = 0;
    if (dial->ret_peer)
        *dial->ret_peer = dial->addresses.items[attempt - dial->attempts];
    stop_trying(dial);
    if (dial->through_upstream)
        dial->winner.watch =
            watch_new(uv_default_loop(), dial->winner.socket, UV_WRITABLE, on_upstream_ready, dial);
    else
        finish(dial, true);
}

static void try_next(void *context);

static void lose(struct attempt *attempt, int code)
{
    struct dial *dial = attempt->dial;

    attempt_drop(attempt);
    /* That the machine lacks IPv6 says less than why the IPv4 address failed. */
    if (dial->why.code == 0 || (code != ENETUNREACH && code != EAFNOSUPPORT && code != EADDRNOTAVAIL))
        error_record(&dial->why, ERROR_AS_WRITTEN, code, "%s", strerror(code));
    if (++dial->failed == dial->addresses.count)
        finish(dial, false);
    else if (dial->next_attempt)
        timer_start(dial->next_attempt, 0);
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
static int begin_connecting(struct dial *dial, const struct address *address)
{
    struct sockaddr_storage to;
    const socklen_t size = address_to_socket(address, dial->port, &to);
    scoped_fd fd = socket(to.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&to, size) < 0 && errno != EINPROGRESS))
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* A client's own keep-alive probes end at the proxy. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
    return fd_take(&fd);
}

static void try_next(void *context)
{
    struct dial *dial = context;

    if (dial->begun == dial->addresses.count)
        return;

    struct attempt *attempt = &dial->attempts[dial->begun];
    const int socket = begin_connecting(dial, &dial->addresses.items[dial->begun++]);
    struct pollfd state = {.fd = socket, .events = POLLOUT};

    *attempt = (struct attempt){dial, socket < 0 ? -1 : socket};
    if (dial->next_attempt)
        timer_start(dial->next_attempt, HEAD_START_MS);
    if (socket < 0)
        lose(attempt, -socket);
    else if (poll(&state, 1, 0) == 1 && state.revents == POLLOUT) /* A server on this machine has answered. */
        win(attempt);
    else
        attempt->watch = watch_new(uv_default_loop(), socket, UV_WRITABLE, on_attempt_over, attempt);
}

static void on_found(void *context, const struct addresses *found, const struct error *why)
{
    struct dial *dial = context;

    dial->lookup = NULL;
    if (!found) {
        dial->why = *why;
        finish(dial, false);
        return;
    }
    dial->addresses = *found;
    if (found->count > 1)
        dial->next_attempt = timer_new(uv_default_loop(), try_next, dial);
    try_next(dial);
}

static struct dial *dial_new(dial_handler *on_done, void *context)
{
    struct dial *dial = NEW(struct dial);

    dial->on_done = on_done;
    dial->context = context;
    dial->winner.socket = -1;
    dial->end = timer_new(uv_default_loop(), on_end, dial);
    timer_start(dial->end, DIAL_MS);
    return dial;
}

static void plan_upstream(struct dial *dial, const struct dial_plan *plan)
{
    char endpoint[ENDPOINT_SIZE];

    endpoint_format(plan->host, plan->port, endpoint);
    dial->host = plan->upstream->host;
    dial->port = plan->upstream->port;
    dial->through_upstream = true;
    dial->wants_tunnel = !plan->method;
    if (dial->wants_tunnel)
        upstream_write_connect(plan->upstream, endpoint, &dial->request);
    else
        upstream_write_request(plan->upstream, endpoint, plan->method, plan->target, plan->minor_version,
                               &dial->request);
}

struct dial *dial_start(const struct dial_plan *plan, dial_handler *on_done, void *context)
{
    struct dial *dial = dial_new(on_done, context);
    struct addresses known;

    dial->host = *plan->host;
    dial->port = plan->port;
    dial->ret_peer = plan->ret_peer;
    if (plan->upstream)
        plan_upstream(dial, plan);
    if (plan->addresses && !plan->upstream)
        known = *plan->addresses;
    else
        dial->lookup = lookup_start(&dial->host, on_found, dial, &known);
    if (!dial->lookup)
        on_found(dial, &known, NULL);
    return dial;
}

struct dial *dial_endpoint(const struct policy *policy, const char *host, uint16_t port,
                           dial_handler *on_done, void *context)
{
    struct host parsed;
    struct dial_plan plan = {&parsed, port};
    struct error err;

    if (host_parse(host, strlen(host), &parsed, &err) >= 0 &&
        upstream_choose(policy, &parsed, port, false, &plan.upstream, &err) == 0)
        return dial_start(&plan, on_done, context);

    struct dial *dial = dial_new(on_done, context);

    dial->why = err;
    finish(dial, false);
    return dial;
}
