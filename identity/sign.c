#include "identity/sign.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/outside.h"

#define LITERAL "key::"

/* Git gives a signing program a file, and those of password managers take nothing else. */
#define SIGN_A_FILE \
    "d=$(mktemp -d) || exit; trap 'rm -rf \"$d\"' EXIT; cat >\"$d/object\" && \"$0\" \"$@\" \"$d/object\" >&2 && cat \"$d/object.sig\""

static char *expand_home(const char *path)
{
    return text_starts_with(path, "~/") ? text_format("%s%s", getenv("HOME") ?: "", path + 1)
                                        : text_copy(path);
}

static char *default_ssh_key(const struct job *job)
{
    char *line = (char *)json_text(job->git_settings, "gpg.ssh.defaultkeycommand");
    scoped_buffer keys = {0};

    if (!line || outside_read(&(struct strings){(char *[]){"/bin/sh", "-c", line, NULL}, 3}, &job->writable,
                              &keys, &(struct error){0}) < 0)
        return NULL;
    return keys.length ? text_copy_part(keys.data, strcspn(keys.data, "\n")) : NULL;
}

/* The program inherits the file, which this process keeps to its end. */
static char *key_as_file(const char *key)
{
    const int file = memfd_create("public-key", 0);

    fd_write_all(file, key, strlen(key));
    return text_format("/proc/self/fd/%d", file);
}

static int ssh_command(const struct job *job, const char *key, struct strings *command, struct error *err)
{
    static const char *const words[] = {"-Y", "sign", "-n", "git", "-f", NULL};
    scoped_text named = expand_home(json_text_or(job->git_settings, "gpg.ssh.program", "ssh-keygen"));
    scoped_text program = NULL;

    if (!key)
        return error_say(err, ENOENT,
                         "your global git settings name no user.signingKey, and no agent offers one");
    if (outside_find(&(struct strings){&named, 1}, &job->writable, &program, err) < 0)
        return error_wrap(err, "run %s", named);
    strings_add_all(command, &(struct strings){(char *[]){"/bin/sh", "-c", SIGN_A_FILE, program}, 4});
    for (const char *const *word = words; *word; word++)
        strings_add(command, *word);
    strings_add_owned(command, text_starts_with(key, LITERAL)  ? key_as_file(key + strlen(LITERAL))
                               : text_starts_with(key, "ssh-") ? key_as_file(key)
                                                               : text_copy(key));
    /* Otherwise it would take the sandbox's input for a passphrase. */
    return setenv("SSH_ASKPASS_REQUIRE", "force", 1);
}

static int gpg_command(const struct job *job, const char *format, const char *key, struct strings *command)
{
    const cJSON *settings = job->git_settings;

    strings_add_owned(command, expand_home(text_equal(format, "x509")
                                               ? json_text_or(settings, "gpg.x509.program", "gpgsm")
                                               : json_text_or(settings, "gpg.openpgp.program",
                                                              json_text_or(settings, "gpg.program", "gpg"))));
    strings_add(command, "--status-fd=2");
    strings_add(command, "-bsau");
    strings_add_owned(command, key ? text_copy(key)
                                   : text_format("<%s>", getenv("GIT_COMMITTER_EMAIL")
                                                             ?: json_text_or(settings, "user.email", "")));
    /* The sandbox has the keyboard, and would hear a passphrase that was typed there. */
    return unsetenv("GPG_TTY");
}

int sign_serve(struct job *job, const cJSON *request, struct error *err)
{
    const char *format = json_text_or(job->git_settings, "gpg.format", "openpgp");
    const char *named = json_text(job->git_settings, "user.signingkey"), *wanted = json_text(request, "key");
    const bool by_ssh = text_equal(format, "ssh");
    scoped_text key = named ? expand_home(named) : by_ssh ? default_ssh_key(job) : NULL;
    scoped_strings command = {0};

    if (by_ssh != json_flag(request, "by_ssh") || (wanted && !text_equal(wanted, key)))
        return error_say(
            err, EPERM,
            "only the key in your global git settings signs for a sandbox, and git asks for another; "
            "set gpg.format and user.signingKey there, under an includeIf for this folder if you like");
    if ((by_ssh ? ssh_command(job, key, &command, err) : gpg_command(job, format, key, &command)) < 0 ||
        job_ask_use(job, "sign", NULL, json_text(request, "subject"), NULL, err) < 0)
        return error_result(err);

    const int status = job_run(job, &command, NULL, -1, err);

    return status <= 0
               ? status
               : error_say(
                     err, EACCES,
                     "your signing program failed outside the sandbox, where it can't ask for a passphrase on the terminal; "
                     "check there that `git commit -S` works unasked");
}
