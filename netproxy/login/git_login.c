/* Asks `git credential fill`, and never tells it to store or erase: a sandbox must not change a login. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/outside.h"
#include "netproxy/login/login.h"

enum {
    HELPER_SECONDS = 120, /* It may open a browser, or wait for a touch of a key. */
    ANSWER_MAX = 64 * 1024,
};

static volatile sig_atomic_t git;

static void on_alarm(UNUSED int signal)
{
    kill(-git, SIGKILL);
}

static void add_quoted(struct buffer *out, const char *text, const char *end)
{
    buffer_add(out, "\"");
    for (; text < end; text++)
        buffer_printf(out, strchr("\n\"\\", *text) ? "\\%c" : "%c", *text == '\n' ? 'n' : *text);
    buffer_add(out, "\"");
}

/* Git runs in no repository, and so meets no condition of an include. This file, which it reads last, starts
 * the list of helpers anew and repeats the user's settings as they apply to the workspace. */
static int write_settings(int file, const char *workspace, const struct strings *writable)
{
    scoped_strings entries = {0};
    scoped_buffer text = {0};

    unsetenv("GIT_DIR");
    outside_list_git_settings(workspace, writable, &entries);
    buffer_add(&text, "[credential]\nhelper =\n");
    for (size_t i = 0; i < entries.count; i++) {
        char *value = entries.items[i];
        const char *key = strsep(&value, "\n"), *first = strchr(key, '.'), *last = strrchr(key, '.');

        if (!first || text_starts_with(key, "include"))
            continue;
        buffer_printf(&text, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
        if (first < last)
            add_quoted(&text, first + 1, last);
        buffer_printf(&text, "] %s%s", last + 1, value ? " = " : "");
        if (value)
            add_quoted(&text, value, value + strlen(value));
        buffer_add(&text, "\n");
    }
    return fd_write_all(file, text.data, text.length);
}

static int run_git(const char *question, const char *workspace, const struct strings *writable,
                   struct buffer *answer, struct error *err)
{
    scoped_fd settings = memfd_create("git-settings", 0);
    scoped_text include = text_format("include.path=/proc/self/fd/%d", settings);
    char *words[] = {"git", "-c", include, "credential", "fill", NULL};
    scoped_fd nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int input[2], output[2], status = 0;

    if (settings < 0 || write_settings(settings, workspace, writable) < 0)
        return error_set(err, errno, "hand your settings to git");
    /* With no repository, and no way to ask for a password in words that a sandbox chose. */
    setenv("GIT_DIR", "/dev/null", 1);
    setenv("GIT_TERMINAL_PROMPT", "0", 1);
    setenv("GIT_ASKPASS", "", 1);
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
        return error_set(err, errno, "make a pipe");
    git = outside_start(&(struct strings){words, 5}, writable, (int[]){input[0], output[1], nothing}, err);
    if (git < 0)
        return error_wrap(err, "run git");
    close(input[0]);
    close(output[1]);
    signal(SIGALRM, on_alarm);
    alarm(HELPER_SECONDS);
    fd_write_all(input[1], question, strlen(question));
    close(input[1]);
    fd_read_all(output[0], ANSWER_MAX, answer);
    close(output[0]);
    waitpid(git, &status, 0);
    if (alarm(0) == 0)
        return error_say(err, ETIMEDOUT, "your git credential helper gave no answer in %d s", HELPER_SECONDS);
    if (status != 0)
        buffer_truncate(answer, 0);
    return 0;
}

int git_login_fill(cJSON *credential, const char *workspace, const struct strings *writable,
                   struct error *err)
{
    const char *url = json_text(credential, "url"), *user = json_text_or(credential, "user", "");
    scoped_text question =
        text_format("url=%s\n%s%s%s", url, *user ? "username=" : "", user, *user ? "\n" : "");
    scoped_buffer answer = {0};

    if (!is_one_line(url) || !is_one_line(user))
        return error_say(err, EINVAL, "the remote's address holds a control character");
    if (run_git(question, workspace, writable, &answer, err) < 0)
        return error_result(err);
    for (char *rest = answer.data, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");

        if (value && is_one_line(value) && (text_equal(key, "username") || text_equal(key, "password")))
            json_set_text(credential, text_equal(key, "username") ? "user" : "value", value);
    }
    if (!json_text(credential, "value"))
        return error_say(err, ENOENT,
                         "your git credential helper has no login for %s; log in by fetching from it outside",
                         url);
    return 0;
}
