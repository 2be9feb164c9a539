#include "identity/stub/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/fd.h"
#include "identity/frame.h"

static int connect_outside(struct error *err)
{
    uint64_t port = 0;

    if (!text_to_number(getenv("POSTERN_GIT_PORT") ?: "", UINT16_MAX, &port))
        return error_say(err, ENOENT, "POSTERN_GIT_PORT is not set, so git can't reach your keys");

    const struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    scoped_fd peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connect(peer, (const struct sockaddr *)&address, sizeof address) < 0)
        return error_set(err, errno, "reach the supervisor");
    setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd_take(&peer);
}

static _Noreturn void send_input(int socket, void (*send_first)(int socket))
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* Git waits for the end of the output. */
    if (send_first)
        send_first(socket);
    while (frame_forward(STDIN_FILENO, socket, FRAME_DATA))
        continue;
    _exit(!frame_send(socket, FRAME_DATA, NULL, 0));
}

int stub_relay(const cJSON *request, void (*send_first)(int socket), struct error *err)
{
    scoped_fd socket = connect_outside(err);
    scoped_text text = json_print(request);
    scoped_buffer frame = {0};

    if (socket < 0)
        return socket;

    const pid_t sender = frame_send(socket, FRAME_REQUEST, text, strlen(text)) ? fork() : -1;

    if (sender < 0)
        return error_set(err, errno, "send the request");
    if (sender == 0)
        send_input(socket, send_first);
    for (enum frame_kind kind; (kind = frame_receive(socket, &frame));) {
        if (kind == FRAME_STATUS)
            return (unsigned char)frame.data[0];
        fd_write_all(kind == FRAME_DATA ? STDOUT_FILENO : STDERR_FILENO, frame.data, frame.length);
    }
    return error_say(err, ECONNRESET, "the supervisor hung up");
}

int stub_become(const char *program, char **argv, struct error *err)
{
    argv[0] = (char *)program;
    execvp(program, argv);
    return error_set(err, errno, "run %s", program);
}
