#include "cli/audit/protect/keygen.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/status.h"
#include "common/text.h"

/* The user's own PATH may lead into a workspace. */
#define SYSTEM_PATH "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
#define SIGNATURE_PATH "/proc/self/fd/3"
#define SIGNERS_PATH "/proc/self/fd/4"

enum {
    PATIENCE_SECONDS = 25,
    OUTPUT_MAX = 64 * 1024,
};

static int memory_file(const char *text)
{
    scoped_fd fd = memfd_create("ssh-keygen", MFD_CLOEXEC);

    return fd < 0 || fd_write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1
                                                                                            : fd_take(&fd);
}

static void read_back(int fd, struct buffer *into)
{
    if (lseek(fd, 0, SEEK_SET) == 0)
        (void)fd_read_all(fd, OUTPUT_MAX, into);
}

/* It has no terminal and no askpass, so it never waits for a passphrase. */
static _Noreturn void become_keygen(const char *const *argv, const int fds[5])
{
    for (int i = 0; i < 5; i++)
        if (fds[i] == i ? fcntl(i, F_SETFD, 0) < 0 : dup2(fds[i], i) < 0)
            _exit(EXIT_NOT_EXECUTABLE);
    setsid();
    setenv("PATH", SYSTEM_PATH, true);
    setenv("SSH_ASKPASS_REQUIRE", "never", true);
    alarm(PATIENCE_SECONDS);
    execvp(argv[0], (char *const *)argv);
    _exit(EXIT_NOT_FOUND);
}

static int run(const char *const *argv, const char *input, const char *signature, const char *signers,
               struct buffer *output, struct error *err)
{
    scoped_fd in = memory_file(input);
    scoped_fd out = memory_file("");
    scoped_fd complaints = memory_file("");
    scoped_fd third = memory_file(signature);
    scoped_fd fourth = memory_file(signers);
    scoped_buffer complaint = {0};
    const pid_t child = in < 0 || out < 0 || complaints < 0 || third < 0 || fourth < 0 ? -1 : fork();
    int status;

    if (child == 0)
        become_keygen(argv, (const int[]){in, out, complaints, third, fourth});
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set(err, errno, "run ssh-keygen");
    if (!WIFEXITED(status))
        return error_say(err, ETIMEDOUT, "ssh-keygen did not end within %d seconds", PATIENCE_SECONDS);
    if (WEXITSTATUS(status) == EXIT_NOT_FOUND)
        return error_say(err, ENOENT, "there is no ssh-keygen; install OpenSSH's client");
    read_back(out, output);
    read_back(complaints, &complaint);
    if (status == 0)
        return 0;

    const char *text = buffer_text(&complaint);

    text += strspn(text, "@ \r\n");
    return error_say(err, EBADMSG, "ssh-keygen: %.*s", (int)strcspn(text, "\r\n"), text);
}

int keygen_sign(const char *key, const char *text, struct buffer *into, struct error *err)
{
    return run(
        (const char *const[]){"ssh-keygen", "-q", "-Y", "sign", "-n", SIGNATURE_NAMESPACE, "-f", key, NULL},
        text, "", "", into, err);
}

static int verify_as(const char *signers, const char *text, const char *signature, const char *signer,
                     struct error *err)
{
    scoped_buffer ignored = {0};

    return run((const char *const[]){"ssh-keygen", "-Y", "verify", "-n", SIGNATURE_NAMESPACE, "-f",
                                     SIGNERS_PATH, "-I", signer, "-s", SIGNATURE_PATH, NULL},
               text, signature, signers, &ignored, err);
}

int keygen_verify(const char *signers, const char *text, const char *signature, char **signer,
                  struct error *err)
{
    scoped_buffer found = {0};

    if (*signer && verify_as(signers, text, signature, *signer, err) == 0)
        return 0;
    if (run((const char *const[]){"ssh-keygen", "-Y", "find-principals", "-f", SIGNERS_PATH, "-s",
                                  SIGNATURE_PATH, NULL},
            "", signature, signers, &found, err) < 0)
        return err->code == EBADMSG ? error_say(err, EBADMSG, "no allowed signer has its key")
                                    : error_result(err);
    for (char *rest = found.data, *name; (name = strsep(&rest, "\n")) && *name;)
        if (verify_as(signers, text, signature, name, err) == 0) {
            free(*signer);
            *signer = text_copy(name);
            return 0;
        }
    return error_say(err, EBADMSG, "it does not fit what was signed");
}
