#include "hook/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/outside.h"

/* ---- Its answer */

static int read_verdict(const cJSON *object, struct hook_verdict *ret, struct error *err)
{
    const cJSON *scope = json_get(object, "scope"), *reason = json_get(object, "reason");

    if (!review_verdict_parse(json_text(object, "decision"), &ret->verdict) ||
        ret->verdict == REVIEW_UNAVAILABLE)
        return error_say(err, EINVAL, "\"decision\" must be \"allow\", \"deny\" or \"pass\"");
    if (scope && !cJSON_IsNull(scope) &&
        (!ask_scope_parse(json_text(object, "scope"), &ret->scope) || ret->scope == SCOPE_ALWAYS))
        return error_say(err, EINVAL, "\"scope\" must be \"once\" or \"session\"");
    if (reason && !cJSON_IsNull(reason) && !cJSON_IsString(reason))
        return error_say(err, EINVAL, "\"reason\" must be a string");
    answer_copy_text(ret->reason, sizeof ret->reason, json_text(object, "reason"));
    return 0;
}

int hook_verdict_parse(const char *text, size_t length, struct hook_verdict *ret, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct hook_verdict verdict = {.verdict = REVIEW_PASS};
    scoped_json object = NULL;
    size_t start = length >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;

    while (start < length && text[start] && strchr(" \t\r\n", text[start]))
        start++;
    if (start < length && (json_parse(text + start, length - start, &object, err) < 0 ||
                           read_verdict(object, &verdict, err) < 0))
        return error_wrap(err, "its output is not a verdict");
    *ret = verdict;
    return 0;
}

/* ---- Running it */

struct hook_process {
    pid_t pid;
    int pipes[2];
    struct buffer printed[2]; /* From stdout and stderr. */
};

static int start(struct hook_process *process, const struct strings *command, const struct strings *writable,
                 const char *input, struct error *err)
{
    /* A file, so that a hook that never reads its input holds nobody up. */
    scoped_fd in = memfd_create("hook-input", MFD_CLOEXEC);
    int out[2] = {-1, -1}, errors[2] = {-1, -1};
    int result;

    if (in < 0 || fd_write_all(in, input, strlen(input)) < 0 || lseek(in, 0, SEEK_SET) < 0 ||
        pipe2(out, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0 || fd_set_nonblocking(out[0]) < 0 ||
        fd_set_nonblocking(errors[0]) < 0)
        result = error_set(err, errno, "prepare its input and output");
    else
        result = process->pid = outside_start(command, writable, (int[]){in, out[1], errors[1]}, err);
    process->pipes[0] = out[0];
    process->pipes[1] = errors[0];
    fd_drop(&out[1]);
    fd_drop(&errors[1]);
    return result;
}

static int collect(struct hook_process *process, struct error *err)
{
    for (size_t i = 0; i < ARRAY_COUNT(process->pipes); i++) {
        struct buffer *printed = &process->printed[i];
        ssize_t got = -1;

        while (process->pipes[i] >= 0 &&
               (got = read(process->pipes[i], buffer_reserve(printed, PIPE_BUF), PIPE_BUF)) > 0) {
            buffer_commit(printed, (size_t)got);
            if (printed->length > HOOK_OUTPUT_MAX)
                return error_say(err, EFBIG, "it printed more than %d KiB", HOOK_OUTPUT_MAX / 1024);
        }
        if (got == 0)
            fd_drop(&process->pipes[i]);
    }
    return 0;
}

/* Waits for its exit and not for the end of its output, which a child of its own might keep open. */
static int wait_for_exit(struct hook_process *process, uint64_t seconds, int lifeline, struct error *err)
{
    scoped_fd exited = (int)syscall(SYS_pidfd_open, process->pid, 0);
    const uint64_t deadline = clock_steady_ms() + seconds * 1000;

    if (exited < 0)
        return error_set(err, errno, "watch it");
    for (uint64_t now; (now = clock_steady_ms()) < deadline;) {
        struct pollfd fds[] = {
            {exited, POLLIN}, {lifeline, 0}, {process->pipes[0], POLLIN}, {process->pipes[1], POLLIN}};

        poll(fds, ARRAY_COUNT(fds), deadline - now < INT_MAX ? (int)(deadline - now) : INT_MAX);
        if (fds[1].revents)
            return error_say(err, ECANCELED, "it was cancelled");
        if (collect(process, err) < 0)
            return error_result(err);
        if (fds[0].revents)
            return 0;
    }
    return error_say(err, ETIMEDOUT, "it gave no answer in %" PRIu64 " s", seconds);
}

static int check_status(const struct hook_process *process, struct error *err)
{
    const struct buffer *printed = &process->printed[1];
    size_t end = printed->length;
    int status;

    if (waitpid(process->pid, &status, 0) < 0)
        return error_set(err, errno, "wait for it");
    if (WIFSIGNALED(status))
        return error_say(err, ECHILD, "it was ended by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) == 0)
        return 0;
    while (end > 0 && printed->data[end - 1] == '\n')
        end--;

    scoped_text errors = utf8_repair(buffer_text(printed), end);
    const char *last_break = strrchr(errors, '\n');

    return error_say(err, ECHILD, "it exited with status %d%s%s", WEXITSTATUS(status), end ? ": " : "",
                     last_break ? last_break + 1 : errors);
}

static int run(struct hook_process *process, const struct policy_hook *hook, const char *input,
               const struct strings *writable, int lifeline, struct error *err)
{
    if (start(process, &hook->command, writable, input, err) < 0)
        return error_result(err);

    const int result = wait_for_exit(process, hook->timeout_seconds, lifeline, err);

    kill(-process->pid, SIGKILL); /* Before it is reaped, so the number can't be another group's. */
    return result < 0 ? result : check_status(process, err);
}

struct hook_verdict hook_run(const struct policy_hook *hook, const char *input,
                             const struct strings *writable, int lifeline)
{
    struct hook_process process = {.pipes = {-1, -1}};
    struct hook_verdict verdict = {.verdict = REVIEW_UNAVAILABLE};
    struct error err;

    if (run(&process, hook, input, writable, lifeline, &err) < 0 ||
        hook_verdict_parse(buffer_text(&process.printed[0]), process.printed[0].length, &verdict, &err) < 0) {
        error_record(&err, ERROR_AROUND_CAUSE, 0, "the hook %s failed", hook->command.items[0]);
        answer_copy_text(verdict.reason, sizeof verdict.reason, err.text);
    }
    for (size_t i = 0; i < ARRAY_COUNT(process.pipes); i++) {
        fd_drop(&process.pipes[i]);
        buffer_free(&process.printed[i]);
    }
    return verdict;
}
