/* The proxy's process: started on the first packet, and after its death again once anything waits for it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/helper.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/network/credentials.h"

enum {
    RETRY_MS = 5000,
    /* The proxy has two descriptors for each connection. These are for its listeners and pipes, and for
     * clients that are about to be refused. */
    SPARE_DESCRIPTORS = 640,
};

static size_t raise_connection_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    const size_t room = limit.rlim_cur > 2 * SPARE_DESCRIPTORS ? (limit.rlim_cur - SPARE_DESCRIPTORS) / 2
                                                               : limit.rlim_cur / 4;

    return room < NETPROXY_CONNECTIONS_MAX ? room : NETPROXY_CONNECTIONS_MAX;
}

void proxy_process_stop(struct network *network)
{
    if (!network->proxy)
        return;
    channel_close(TAKE(network->proxy));
    kill(network->process, SIGKILL);
    helper_release(network->process);
}

static void report_failure(struct network *network, const struct error *why)
{
    network->retry_at = clock_steady_ms() + RETRY_MS;
    inspection_release_files(network->inspection, NULL);
    notice("the proxy could not start, so there is no network: %s", why->text);
}

static void on_proxy_end(void *context, const struct error *why)
{
    struct network *network = context;

    proxy_process_stop(network);
    if (network->proxy_is_ready && why->code == ECONNRESET) /* One that broke a rule would do so again. */
        notice("the proxy was lost, and open connections with it (%s); the next one starts another",
               why->text);
    else
        report_failure(network, why);
    connections_end(network, NULL, NULL);
    drains_end_all(network);
    if (!inspection_is_awaited(network->inspection) || !proxy_process_ensure(network))
        listeners_assign(network);
}

static int on_ready(void *context, struct message *message, UNUSED struct error *err)
{
    struct network *network = context;

    if (json_text(message->body, "authority"))
        inspection_release_files(network->inspection, json_text(message->body, "authority"));
    network->proxy_is_ready = true;
    channel_set_state(network->proxy, STATE_READY);
    return 0;
}

static int on_failed(UNUSED void *context, struct message *message, struct error *err)
{
    return error_say(err, EIO, "%s", json_text(message->body, "text"));
}

bool proxy_process_ensure(struct network *network)
{
    static const struct channel_route routes[] = {
        {"ready", on_ready},
        {"failed", on_failed},
        {"open", connections_on_open},
        {"request", connections_on_request},
        {"misnamed", connections_on_misnamed},
        {"renewed", connections_on_renewed},
        {"close", connections_on_close},
        {"drained", drains_on_drained},
        {0},
    };
    static const char *const variables[] = {BUNDLE_VARIABLES, "GIT_SSL_CAINFO", NULL};
    struct error err;
    int files[2];

    if (network->proxy || clock_steady_ms() < network->retry_at)
        return network->proxy != NULL;
    network->connection_limit = raise_connection_limit();

    const char *system_bundle = inspection_system_bundle();
    scoped_text more = strings_join(&network->authorities, "\n");
    scoped_text roots = text_format("%s\n%s", system_bundle ? system_bundle : "", more);
    const char *const argv[] = {NETPROXY_PROGRAM, roots, NULL};
    const int socket = helper_start(&(struct helper_spec){argv, variables}, &network->process, &err);

    if (socket < 0) {
        report_failure(network, &err);
        return false;
    }
    network->proxy = boundary_open(&proxy_boundary, socket, routes, on_proxy_end, network);
    network->proxy_is_ready = false;
    dial_prepare(&err); /* The two load side by side. */

    cJSON *trust = json_typed("trust");
    const size_t file_count = network->inspection ? inspection_greet(network->inspection, trust, files) : 0;

    channel_send_fds(network->proxy, trust, files, file_count);
    listeners_assign(network);
    return true;
}

bool proxy_process_tell(struct network *network, cJSON *message, int fd)
{
    const int copy = fd < 0 || !network->proxy ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (!network->proxy || (fd >= 0 && copy < 0)) {
        cJSON_Delete(message);
        return false;
    }
    return channel_send_fds(network->proxy, message, &copy, copy >= 0) == 0;
}
