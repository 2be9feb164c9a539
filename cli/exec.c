/* `postern exec`: one more call in a live session, with this process's streams. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/control.h"
#include "common/channel.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"
#include "streams/foreground.h"

static const char help[] =
    "Usage: postern exec [SESSION] [-- COMMAND [ARG...]]\n"
    "\n"
    "Runs one more command in a live session's sandbox, with the same files, private home, /tmp,\n"
    "loopback and policy. Without SESSION it takes this workspace's one live session, and without\n"
    "a command it runs your shell. Asks go where that session's go. The exit status is as for `run`.\n"
    "\n"
    "Examples\n"
    "  postern exec -- curl localhost:3000\n"
    "  postern exec\n";

enum {
    REPLY_TIMEOUT_MS = 5000
};

struct exec {
    struct channel *channel;
    struct foreground *foreground;
    struct stream_plan plan;
    struct strings notes;
};

/* Returns a socket on which the session waits for a command. */
static int greet(const char *session, char **ret_workspace, struct error *err)
{
    scoped_fd peer = control_connect(session, err);
    scoped_json request = json_typed("request");
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message reply = {0};

    json_set_text(request, "action", "exec");
    if (peer < 0 || message_send(peer, request, NULL, 0, err) < 0 ||
        message_receive(&reader, peer, REPLY_TIMEOUT_MS, &reply, err) < 0 ||
        !json_text(reply.body, "workspace"))
        return error_say(err, ENOENT,
                         "session %s has ended or is stopped; `postern sessions` lists the live ones",
                         session);
    *ret_workspace = text_copy(json_text(reply.body, "workspace"));
    return fd_take(&peer);
}

static int greet_the_one_here(const char *here, char **ret_workspace, struct error *err)
{
    scoped_strings sessions = {0}, found = {0};
    scoped_fd chosen = -1;

    control_sessions(&sessions);
    for (size_t i = 0; i < sessions.count; i++) {
        scoped_text workspace = NULL;
        scoped_fd peer = greet(sessions.items[i], &workspace, err);

        if (peer < 0 || !here || !path_is_within(here, workspace))
            continue;
        strings_add(&found, sessions.items[i]);
        if (chosen < 0) {
            chosen = fd_take(&peer);
            *ret_workspace = TAKE(workspace);
        }
    }

    scoped_text names = strings_join(&found, ", ");

    if (found.count == 0)
        return error_say(err, ENOENT,
                         "no session is running in this workspace; start one with `postern shell`");
    return found.count > 1
               ? error_say(err, EINVAL, "several sessions are running here; name one of %s", names)
               : fd_take(&chosen);
}

static int on_started(void *context, struct message *message, UNUSED struct error *err)
{
    struct exec *exec = context;
    const struct stream_plan *plan = &exec->plan;
    int stdio[3];
    size_t taken = 0;

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        stdio[fd] = plan->on_terminal[fd] || (fd == STDERR_FILENO && plan->merge_output)
                        ? -1
                        : fd_take(&message->fds[taken++]);
    foreground_started(exec->foreground, stdio,
                       taken < message->fd_count ? fd_take(&message->fds[taken]) : -1);
    return 0;
}

static int on_stopped(void *context, UNUSED struct message *message, UNUSED struct error *err)
{
    foreground_stopped(((struct exec *)context)->foreground);
    return 0;
}

static void end(struct exec *exec, int status)
{
    channel_close(TAKE(exec->channel));
    foreground_ended(exec->foreground, status);
}

static void on_session_end(void *context, UNUSED const struct error *why)
{
    strings_add(&((struct exec *)context)->notes, "the session has ended, and this command with it");
    end(context, 128 + SIGKILL);
}

static int on_closed(void *context, struct message *message, UNUSED struct error *err)
{
    struct exec *exec = context;
    const int status = (int)json_integer(message->body, "status", -1);

    if (json_text(message->body, "failure"))
        strings_add(&exec->notes, json_text(message->body, "failure"));
    json_get_strings(message->body, "notes", &exec->notes);
    if (status < 0)
        on_session_end(exec, NULL);
    else
        end(exec, status);
    return 0;
}

static void pass_signal(void *context, int signal)
{
    const struct exec *exec = context;
    cJSON *message = json_typed("signal");

    json_set_integer(message, "signal", signal);
    channel_send(exec->channel, message);
    channel_flush(exec->channel, REPLY_TIMEOUT_MS); /* This process may be about to stop. */
}

static void cancel(void *context)
{
    end(context, -1);
}

static cJSON *describe(const struct strings *words, const char *workdir, const struct stream_plan *plan)
{
    cJSON *command = json_typed("command");

    json_set_strings(command, "words", words);
    json_set_text(command, "workdir", workdir);
    json_set_flag(command, "input", plan->on_terminal[STDIN_FILENO]);
    json_set_flag(command, "output", plan->on_terminal[STDOUT_FILENO]);
    json_set_flag(command, "errors", plan->on_terminal[STDERR_FILENO]);
    json_set_integer(command, "rows", plan->window.ws_row);
    json_set_integer(command, "columns", plan->window.ws_col);
    json_set_flag(command, "merge_output", plan->merge_output);
    return command;
}

static int run(int socket, const struct strings *words, const char *workdir)
{
    static const struct channel_route routes[] = {
        {"started", on_started, 4}, {"stopped", on_stopped}, {"closed", on_closed}, {0}};
    struct exec exec = {0};
    bool in_a_hurry;

    exec.channel = channel_open(uv_default_loop(), socket, routes, on_session_end, &exec);
    exec.foreground =
        foreground_open(&(struct foreground_call){pass_signal, cancel, NULL, &exec}, &exec.plan);
    channel_send(exec.channel, describe(words, workdir, &exec.plan));

    const int status = foreground_wait(exec.foreground, &exec.notes, &in_a_hurry);

    for (size_t i = 0; i < exec.notes.count; i++)
        tell_user("%s", exec.notes.items[i]);
    strings_free(&exec.notes);
    return status;
}

static int read_words(int argc, char **argv, struct strings *names, struct strings *words, struct error *err)
{
    int own = 1;

    while (own < argc && !text_equal(argv[own], "--"))
        own++;
    if (flags_parse(&(struct flag_syntax){.help = help, .most_words = 1}, own, argv, names, err) < 0)
        return error_wrap(err, "the command goes after --");
    for (int i = own + 1; i < argc; i++) {
        if (utf8_valid_length(argv[i], strlen(argv[i])) != strlen(argv[i]))
            return error_say(err, EILSEQ,
                             "`exec` takes only words in UTF-8; have a shell inside spell the others");
        strings_add(words, argv[i]);
    }
    return 0;
}

int command_exec(int argc, char **argv)
{
    scoped_strings names = {0}, words = {0};
    scoped_text here = getcwd(NULL, 0);
    scoped_text session = NULL;
    scoped_text workspace = NULL;
    struct error err;

    if (read_words(argc, argv, &names, &words, &err) < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    if (names.count && session_find(names.items[0], false, &session, &err) < 0) {
        tell_user("%s; a command goes after --, as in: postern exec -- make test", err.text);
        return EXIT_NOTHING_RAN;
    }

    const int socket =
        session ? greet(session, &workspace, &err) : greet_the_one_here(here, &workspace, &err);

    if (socket < 0)
        return command_fail(EXIT_NOTHING_RAN, &err);
    return run(socket, &words, here && path_is_within(here, workspace) ? here : NULL);
}
