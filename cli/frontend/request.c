#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/frontend/frontend.h"
#include "common/flags.h"
#include "common/helper.h"
#include "common/message.h"
#include "common/results.h"
#include "common/status.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int print_real_path(const char *path)
{
    scoped_text real = realpath(path, NULL);
    struct error err;

    if (!real) {
        error_record(&err, ERROR_WITH_STRERROR, errno, "%s", path);
        return command_fail(EXIT_NO, &err);
    }
    fputs(real, stdout);
    return 0;
}

/* A value is joined to its flag, so that it can't be taken for another. */
static int run_with_options(int (*command)(int, char **), const char *const *start, const cJSON *request)
{
    scoped_strings words = {0};

    for (; *start; start++)
        strings_add(&words, *start);
    for (const char *const *name = WORDS("call", "since", "until"); *name; name++)
        if (json_text(request, *name))
            strings_add_owned(&words, text_format("--%s=%s", *name, json_text(request, *name)));
    if (json_flag(request, "json"))
        strings_add(&words, "--json");
    if (json_flag(request, "dry_run"))
        strings_add(&words, "--dry-run");
    return command((int)words.count, words.items);
}

static int run(const struct message *request, const char *session, const char *workspace)
{
    const char *type = request->type;

    if (text_equal(type, "resolve"))
        return print_real_path(json_text_or(request->body, "path", ""));
    if (text_equal(type, "sessions"))
        return run_with_options(command_sessions, WORDS(type, "--agent"), request->body);
    if (session && (text_equal(type, "diff") || text_equal(type, "list")))
        return run_with_options(command_changes, WORDS("changes", type, session), request->body);
    if (session && text_equal(type, "undo"))
        return run_with_options(command_undo, WORDS(type, session), request->body);
    if (session && text_equal(type, "redo"))
        return run_with_options(command_redo, WORDS(type, "-C", workspace), request->body);
    tell_user("a front end can't ask for \"%.40s\"", type);
    return EXIT_USAGE;
}

/* The command runs in a child, since some close every descriptor or exit by themselves. */
int command_for_frontend(int argc, char **argv)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message request = {0};
    scoped_json done = json_typed("done");
    struct error err;
    int status = 0;

    if (message_receive(&reader, HELPER_CHANNEL_FD, -1, &request, &err) < 0 || request.fd_count != 2)
        return EXIT_USAGE;
    signal(SIGPIPE, SIG_IGN); /* An undo goes on to its end, even if nobody reads of it. */

    const pid_t child = fork();

    if (child == 0) {
        dup2(request.fds[0], STDOUT_FILENO);
        dup2(request.fds[1], STDERR_FILENO);
        close(HELPER_CHANNEL_FD);
        exit(command_flush(run(&request, argc == 3 ? argv[1] : NULL, argc == 3 ? argv[2] : NULL)));
    }

    const bool exited = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);

    json_set_integer(done, "status", exited ? WEXITSTATUS(status) : EXIT_NO);
    return message_send(HELPER_CHANNEL_FD, done, NULL, 0, &err) < 0 ? EXIT_NO : 0;
}
