#include "identity/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/helper.h"
#include "common/outside.h"
#include "identity/frame.h"

enum {
    REFS_SHOWN_BYTES = 300
};

int job_ask(struct job *job, cJSON *question, int *ret_socket, struct error *err)
{
    scoped_json sent = question;
    scoped_message reply = {0};

    if (message_send(HELPER_CHANNEL_FD, sent, NULL, 0, err) < 0 ||
        message_receive(&job->from_supervisor, HELPER_CHANNEL_FD, -1, &reply, err) < 0)
        return error_result(err);
    if (json_text(reply.body, "error"))
        return error_say(err, EPERM, "%s", json_text(reply.body, "error"));
    if (ret_socket)
        *ret_socket = fd_take(&reply.fds[0]);
    return 0;
}

int job_ask_use(struct job *job, const char *use, const char *remote, const char *subject, const cJSON *refs,
                struct error *err)
{
    cJSON *question = json_typed("use");

    json_set_text(question, "use", use);
    json_set_text(question, "remote", remote);
    json_set_text(question, "subject", subject);
    json_set(question, "refs", json_copy(refs));
    if (job_ask(job, question, NULL, err) == 0)
        return 0;

    scoped_buffer what = {0};
    const cJSON *ref;

    cJSON_ArrayForEach(ref, refs)
        if (what.length < REFS_SHOWN_BYTES)
            buffer_printf(&what, ", %s %s", json_text_or(ref, "name", ""), json_text_or(ref, "change", ""));
    return error_wrap(err, "%s %s%s", use, remote ? remote : "with your key", buffer_text(&what));
}

int job_hear_reader(struct job *job, struct message *ret, struct error *err)
{
    if (message_receive(&job->from_reader, job->reader, -1, ret, err) < 0)
        return error_result(err);
    return text_equal(ret->type, "failed") ? error_say(err, EINVAL, "%s", json_text_or(ret->body, "text", ""))
                                           : 0;
}

static int let_reader_go(const struct job *job, const int *fds, size_t fd_count, struct error *err)
{
    scoped_json go = json_typed("go");

    return message_send(job->reader, go, fds, fd_count, err);
}

/* Returns 0 when the reader has ended. */
static int judge_push(struct job *job, const char *remote, struct error *err)
{
    scoped_message push = {0};

    if (job_hear_reader(job, &push, err) < 0)
        return err->code == ECONNRESET ? 0 : error_result(err);
    if (!remote)
        return error_say(err, EPROTO, "this is no push");
    if (job_ask_use(job, "push", remote, NULL, json_get(push.body, "refs"), err) < 0 ||
        let_reader_go(job, NULL, 0, err) < 0)
        return error_result(err);
    return 1;
}

/* What the program leaves running, such as gpg's agent, may keep its output open. So its exit ends this, once
 * nothing is left to read. */
static int relay_output(struct job *job, pid_t pid, int output, int errors, const char *remote,
                        struct error *err)
{
    enum {
        OUTPUT,
        ERRORS,
        READER,
        SUPERVISOR,
        STUB,
        EXIT,
        COUNT
    };
    scoped_fd exited = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd fds[COUNT] = {{output, POLLIN},
                                {errors, POLLIN},
                                {job->reader, POLLIN},
                                {HELPER_CHANNEL_FD, POLLIN},
                                {job->connection, POLLRDHUP},
                                {exited, POLLIN}};

    while (exited >= 0 && poll(fds, COUNT, -1) > 0 && !fds[SUPERVISOR].revents && !fds[STUB].revents) {
        const int judged = fds[READER].revents ? judge_push(job, remote, err) : 1;

        if (judged < 0)
            return judged;
        if (judged == 0)
            fds[READER].fd = -1;
        if (fds[EXIT].revents && !fds[OUTPUT].revents && !fds[ERRORS].revents)
            return 0;
        for (int i = OUTPUT; i <= ERRORS; i++)
            if (fds[i].revents &&
                !frame_forward(fds[i].fd, job->connection, i == OUTPUT ? FRAME_DATA : FRAME_ERRORS))
                fds[i].fd = -1;
    }
    return error_say(err, ECANCELED, "the call has ended");
}

int job_run(struct job *job, const struct strings *command, const char *remote, int handed, struct error *err)
{
    int input[2], output[2], errors[2], status = 0;

    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errors) < 0 ||
        (handed >= 0 && message_write(errors[0], "", 1, &handed, 1) < 0))
        return error_set(err, errno, "make the streams of %s", command->items[0]);

    const pid_t pid = outside_start(command, &job->writable, (int[]){input[0], output[1], errors[1]}, err);

    if (pid < 0)
        return error_wrap(err, "run %s", command->items[0]);

    int result = let_reader_go(job, &input[1], 1, err);

    close(input[0]);
    close(input[1]);
    close(output[1]);
    close(errors[1]);
    if (result == 0)
        result = relay_output(job, pid, output[0], errors[0], remote, err);
    if (result < 0)
        kill(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    return result < 0 ? result : WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
