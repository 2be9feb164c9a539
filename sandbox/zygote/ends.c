#include "sandbox/zygote/ends.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox/zygote/network.h"

enum {
    DNS_PORT = 53
};

/* The init leads the terminal's session. The command's group then has a parent that can resume it, without
 * which the kernel would ignore Ctrl-Z. */
static int open_terminal(const struct call_plan *plan, struct ends *ends, struct error *err)
{
    const struct winsize window = {.ws_row = (unsigned short)plan->rows,
                                   .ws_col = (unsigned short)plan->columns};
    const int master = ends->outer[END_TERMINAL] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (master < 0 || unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &window) < 0 ||
        (ends->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(ends->terminal, TIOCSCTTY, 0) < 0)
        return error_set(err, errno, "make a terminal");
    return 0;
}

static int open_stream(const struct call_plan *plan, int fd, struct ends *ends, struct error *err)
{
    int pair[2];

    if (plan->on_terminal & (1U << fd)) {
        ends->inner[fd] = ends->terminal;
    } else if (fd == STDERR_FILENO && plan->merge_output) {
        ends->inner[fd] = ends->inner[STDOUT_FILENO];
    } else {
        if (pipe2(pair, O_CLOEXEC) < 0)
            return error_set(err, errno, "make a pipe");
        ends->inner[fd] = pair[fd != STDIN_FILENO];
        ends->outer[END_STDIN + fd] = pair[fd == STDIN_FILENO];
    }
    return 0;
}

static int open_channel(struct ends *ends, struct error *err)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");
    ends->inner[3] = pair[0];
    ends->outer[END_CHANNEL] = pair[1];
    return 0;
}

static void add_variable_if_unset(struct strings *variables, const char *name, const char *value)
{
    scoped_text prefix = text_format("%s=", name);

    for (size_t i = 0; i < variables->count; i++)
        if (text_starts_with(variables->items[i], prefix))
            return;
    strings_add_owned(variables, text_format("%s%s", prefix, value));
}

/* ALL_PROXY says http too: some clients refuse to start when it names SOCKS, though the port speaks both. */
static int open_proxy(struct call_plan *plan, struct ends *ends, struct error *err)
{
    static const char *const names[] = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
                                        "http_proxy", "https_proxy", "all_proxy"};
    static const char own[] = "localhost,127.0.0.1,::1,0.0.0.0";
    uint16_t port = 0;

    if ((ends->outer[END_PROXY] = loopback_bind(SOCK_STREAM, INADDR_LOOPBACK, &port, err)) < 0)
        return error_wrap(err, "open the proxy's port");

    scoped_text url = text_format("http://127.0.0.1:%u", port);

    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        add_variable_if_unset(&plan->variables, names[i], url);
    add_variable_if_unset(&plan->variables, "NO_PROXY", own);
    add_variable_if_unset(&plan->variables, "no_proxy", own);
    return 0;
}

static int open_identity_port(struct call_plan *plan, struct ends *ends, struct error *err)
{
    uint16_t port = 0;

    if ((ends->outer[END_IDENTITY] = loopback_bind(SOCK_STREAM, INADDR_LOOPBACK, &port, err)) < 0)
        return error_wrap(err, "open the port for git's stub");
    strings_add_owned(&plan->variables, text_format("POSTERN_GIT_PORT=%u", port));
    return 0;
}

int ends_open(struct call_plan *plan, struct ends *ret, struct error *err)
{
    uint16_t dns_port = DNS_PORT;

    memset(ret, -1, sizeof *ret);
    if (plan->on_terminal && open_terminal(plan, ret, err) < 0)
        return error_result(err);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (open_stream(plan, fd, ret, err) < 0)
            return error_result(err);
    if ((plan->with_channel && open_channel(ret, err) < 0) ||
        (plan->with_proxy && (open_proxy(plan, ret, err) < 0 || open_identity_port(plan, ret, err) < 0)))
        return error_result(err);
    if (plan->dns_address &&
        (ret->outer[END_DNS] = loopback_bind(SOCK_DGRAM, (in_addr_t)plan->dns_address, &dns_port, err)) < 0)
        return error_wrap(err, "open the DNS port");
    return 0;
}
