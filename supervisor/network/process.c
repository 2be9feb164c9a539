/* The proxy's process: started on the first packet, and again on the first one after it has died. */
#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "supervisor/network/connection.h"

enum {
    RETRY_MS = 5000,
    START_MS = 30 * 1000,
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

static void free_process(uv_handle_t *handle)
{
    free(handle);
}

static void on_exit_of_proxy(uv_process_t *process, UNUSED int64_t status, UNUSED int signal)
{
    struct network *network = process->data;

    network->process = NULL;
    uv_close((uv_handle_t *)process, free_process);
}

static void end_process(struct network *network)
{
    uv_process_t *process = TAKE(network->process);

    if (!process)
        return;
    uv_process_kill(process, SIGKILL);
    waitpid(process->pid, NULL, 0);
    uv_close((uv_handle_t *)process, free_process);
}

void proxy_process_stop(struct network *network)
{
    channel_close(TAKE(network->proxy));
    end_process(network);
}

/* Returns the supervisor's end of the channel. */
static int spawn(struct network *network, struct error *err)
{
    scoped_text path = libexec_path(network->inspection ? NETPROXY_TLS_PROGRAM : NETPROXY_PROGRAM);
    int ends[2];

    network->connection_limit = raise_connection_limit();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "make the proxy's channel");

    scoped_fd ours = ends[0];
    scoped_fd theirs = ends[1];
    uv_stdio_container_t stdio[] = {
#ifdef __SANITIZE_ADDRESS__ /* For its reports. Otherwise the proxy has no business with the terminal. */
        [2] = {UV_INHERIT_FD, .data.fd = 2},
#endif
        [NETPROXY_CHANNEL_FD] = {UV_INHERIT_FD, .data.fd = theirs},
    };
    const uv_process_options_t options = {
        .exit_cb = on_exit_of_proxy,
        .file = path,
        .args = (char *[]){path, NULL},
        .env = (char *[]){NULL},
        .cwd = "/",
        .flags = UV_PROCESS_DETACHED, /* Out of reach of the terminal's signals. */
        .stdio_count = ARRAY_COUNT(stdio),
        .stdio = stdio,
    };
    uv_process_t *process = NEW(uv_process_t);
    const int result = uv_spawn(network->session->loop, process, &options);

    if (result < 0) {
        uv_close((uv_handle_t *)process, free_process);
        return error_set(err, -result, "start %s", path);
    }
    process->data = network;
    network->process = process;
    network->proxy_is_ready = false;
    return fd_take(&ours);
}

static void report_failure(struct network *network, const struct error *why)
{
    network->retry_at = clock_steady_ms() + RETRY_MS;
    session_notice(network->session, "the proxy could not start, so there is no network: %s", why->text);
}

static void on_proxy_end(void *context, const struct error *why)
{
    struct network *network = context;

    proxy_process_stop(network);
    if (network->proxy_is_ready)
        session_notice(network->session,
                       "the proxy was lost, and open connections with it (%s); the next one starts another",
                       why->text);
    else
        report_failure(network, why);
    connections_end(network, NULL, NULL);
    listeners_take_back(network);
}

static int on_ready(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    struct network *network = context;

    network->proxy_is_ready = true;
    return 0;
}

static int on_failed(UNUSED void *context, struct message *message, struct error *err)
{
    return error_say(err, EIO, "%s", json_text_or(message->body, "text", ""));
}

static void open_channel(struct network *network, int socket)
{
    static const struct channel_route routes[] = {
        {"ready", on_ready},
        {"failed", on_failed},
        {"open", connections_on_open},
        {"request", connections_on_request},
        {"misnamed", connections_on_misnamed},
        {"close", connections_on_close},
        {"drained", drains_on_drained},
        {0},
    };

    network->proxy = channel_open(network->session->loop, socket, routes, on_proxy_end, network);
}

bool proxy_process_ensure(struct network *network)
{
    struct error err;

    if (network->proxy || clock_steady_ms() < network->retry_at)
        return network->proxy != NULL;

    const int socket = spawn(network, &err);

    if (socket < 0) {
        report_failure(network, &err);
        return false;
    }
    open_channel(network, socket);
    if (network->inspection) {
        int java_store;
        cJSON *greeting = inspection_greeting(network->inspection, &java_store);

        proxy_process_tell(network, greeting, java_store);
    }
    listeners_hand_over(network);
    return true;
}

int proxy_process_start_and_wait(struct network *network, struct error *err)
{
    const int spawned = spawn(network, err);

    if (spawned < 0)
        return spawned;

    int java_store;
    scoped_fd socket = spawned;
    scoped_json greeting = inspection_greeting(network->inspection, &java_store);
    scoped_message ready = {0};
    SCOPED(message_reader_free) struct message_reader reader = {0};

    if (message_send(socket, greeting, &java_store, 1, err) < 0 ||
        message_receive(&reader, socket, START_MS, &ready, err) < 0 ||
        (text_equal(ready.type, "failed") && on_failed(network, &ready, err) < 0) ||
        inspection_take_authority(network->inspection, ready.body, err) < 0)
        return error_wrap(err, "start the proxy");
    network->proxy_is_ready = true;
    open_channel(network, fd_take(&socket));
    return 0;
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
