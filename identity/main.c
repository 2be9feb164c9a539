/* postern-identity: serves one connection from git's stub, as identity/identity.h says. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/outside.h"
#include "identity/frame.h"
#include "identity/reader.h"
#include "identity/sign.h"
#include "identity/ssh.h"

enum {
    EXIT_FAILED = 255,
    LINGER_MS = 5000,
};

static int serve(struct job *job, const cJSON *order, struct error *err)
{
    scoped_message request = {0};

    if ((job->reader = reader_start(job->connection, err)) < 0 || job_hear_reader(job, &request, err) < 0)
        return error_result(err);
    json_get_strings(order, "writable", &job->writable);
    job->git_settings = outside_git_settings(json_text(order, "workspace"), &job->writable);
    return (text_equal(request.type, "sign") ? sign_serve : ssh_serve)(job, request.body, err);
}

static void report(int connection, int status, const struct error *err)
{
    scoped_text line = status < 0 ? line_for_user(err->text) : NULL;

    if (line)
        frame_send(connection, FRAME_ERRORS, line, strlen(line));
    frame_send(connection, FRAME_STATUS, &(unsigned char){status < 0 ? EXIT_FAILED : (unsigned char)status},
               1);
    /* Closing with input unread would reset the connection, and lose the report. */
    poll(&(struct pollfd){connection, POLLRDHUP}, 1, LINGER_MS);
}

int main(int argc, char **argv)
{
    static struct job job;
    scoped_message order = {0};
    struct error err;

    if (argc == 2 && text_equal(argv[1], SSH_PASS_SOCKET))
        return ssh_pass_socket();
    closefrom(HELPER_CHANNEL_FD + 1);
    fcntl(HELPER_CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    if (message_receive(&job.from_supervisor, HELPER_CHANNEL_FD, -1, &order, &err) < 0 || order.fd_count != 1)
        return EXIT_FAILED;
    job.connection = order.fds[0];
    setsockopt(job.connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    report(job.connection, serve(&job, order.body, &err), &err);
    return 0;
}
