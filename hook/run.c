#include "hook/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"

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

/* ---- Keeping it out of a sandbox's reach */

enum {
    LINKS_MAX = 40, /* As many as the kernel follows. */
    SHEBANG_SIZE = 256,
};

/* Where the link at `path` points, as an absolute path, or NULL if it is no link. */
static char *link_target(const char *path)
{
    char target[PATH_MAX] = "";

    if (readlink(path, target, sizeof target - 1) < 0)
        return NULL;
    return target[0] == '/' ? text_copy(target)
                            : text_format("%.*s/%s", (int)(strrchr(path, '/') - path), path, target);
}

/* Whether an absolute path ends in, or leads through, a folder where a sandbox could put something else. */
static bool is_exposed(const char *path, const struct strings *writable)
{
    scoped_strings ways = {0}; /* The path, and the target of each link on it. */

    strings_add(&ways, path);
    for (size_t way = 0; way < ways.count && way <= LINKS_MAX; way++) {
        scoped_text part = text_copy(ways.items[way]);

        for (char *end = part + strlen(part); end && end > part; end = strrchr(part, '/')) {
            *end = '\0';

            scoped_text real = realpath(part, NULL);
            scoped_text target = link_target(part);

            for (size_t i = 0; real && i < writable->count; i++)
                if (path_is_within(real, writable->items[i]))
                    return true;
            if (target && !strings_contain(&ways, target))
                strings_add_owned(&ways, TAKE(target));
        }
    }
    return ways.count > LINKS_MAX + 1;
}

/* Whether any word is such a path, as in "--require /srv/project/setup.js". */
static bool names_exposed(const char *text, const struct strings *writable)
{
    scoped_text words = text_copy(text);

    if (text[0] == '/' && is_exposed(text, writable))
        return true;
    for (char *rest = words, *word; (word = strsep(&rest, " \t=;,\"'"));) {
        const char *path = word[0] == '-' ? strchrnul(word, '/') : word; /* -I/srv/project */

        if (path[0] == '/' && is_exposed(path, writable))
            return true;
    }
    return false;
}

static void clean_variable(const char *name, const char *value, const struct strings *writable)
{
    scoped_text list = text_copy(value);
    scoped_strings kept = {0};
    bool changed = false;

    for (char *rest = list, *item; (item = strsep(&rest, ":"));) {
        if (names_exposed(item, writable) || (item[0] != '/' && text_equal(name, "PATH")))
            changed = true;
        else
            strings_add(&kept, item);
    }

    scoped_text joined = strings_join(&kept, ":");

    if (kept.count == 0)
        unsetenv(name);
    else if (changed)
        setenv(name, joined, 1);
}

/* A project's own set-up puts the workspace on PATH, PYTHONPATH and the like, where a hook's interpreter
 * would look for code. Each language has its own such variables, so all are searched. */
static void clean_environment(const struct strings *writable)
{
    scoped_strings variables = {0};

    for (char **variable = environ; *variable; variable++)
        strings_add(&variables, *variable);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");

        if (value)
            clean_variable(name, value, writable);
    }
    setenv("PATH", "/usr/bin:/bin", 0);
    setenv("PWD", "/", 1);
    unsetenv("OLDPWD");
}

/* A script that was installed from a virtual environment names the interpreter in it. */
static bool has_exposed_interpreter(const char *program, const struct strings *writable)
{
    scoped_fd file = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char line[SHEBANG_SIZE + 1] = "";

    if (file < 0 || read(file, line, SHEBANG_SIZE) < 0 || !text_starts_with(line, "#!"))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return names_exposed(line + 2, writable);
}

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static char *find_program(const char *name)
{
    scoped_text path = text_copy(getenv("PATH"));

    if (strchr(name, '/'))
        return text_copy(name);
    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));) {
        scoped_text program = text_format("%s/%s", folder, name);

        if (is_file(program) && access(program, X_OK) == 0)
            return TAKE(program);
    }
    return NULL;
}

/* A file among the arguments counts too: it may be the script that an interpreter runs. */
static int check_command(const char *program, const struct strings *command, const struct strings *writable,
                         struct error *err)
{
    if (!program)
        return error_say(err, ENOENT, "it is not on PATH, outside the workspace");
    if (program[0] != '/')
        return error_say(err, EINVAL, "its path must be absolute");
    for (size_t i = 0; i < command->count; i++) {
        const char *word = i == 0 ? program : command->items[i];

        if (word[0] == '/' && is_file(word) && is_exposed(word, writable))
            return error_say(err, EPERM, "a sandbox can write %s; move it out of the workspace", word);
    }
    if (has_exposed_interpreter(program, writable))
        return error_say(err, EPERM, "a sandbox can write the interpreter that its first line names");
    return 0;
}

/* ---- Running it */

struct hook_process {
    pid_t pid;
    int pipes[2];
    struct buffer printed[2]; /* From stdout and stderr. */
};

static int spawn(const char *program, char **argv, const int stdio[3], pid_t *ret, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, stdio[i], i);

    const int code = posix_spawn(ret, program, &actions, &attributes, argv, environ);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? error_set(err, code, "start it") : 0;
}

static int start(struct hook_process *process, const char *program, char **argv, const char *input,
                 struct error *err)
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
        result = spawn(program, argv, (int[]){in, out[1], errors[1]}, &process->pid, err);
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
    if (chdir("/") < 0)
        return error_set(err, errno, "leave the workspace");
    clean_environment(writable);

    scoped_text program = find_program(hook->command.items[0]);

    if (check_command(program, &hook->command, writable, err) < 0 ||
        start(process, program, hook->command.items, input, err) < 0)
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
