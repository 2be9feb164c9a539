#include "workspace/client/peer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/process/channel.h"

/* A survey takes milliseconds to give up its watches, so nobody waits for a process to end. */
static pid_t *children;
static size_t child_count;

static void reap_children(void)
{
    for (size_t i = 0; i < child_count; i++)
        if (children[i] && waitpid(children[i], NULL, WNOHANG) != 0)
            children[i] = 0;
    while (child_count > 0 && !children[child_count - 1])
        child_count--;
}

/* These say where git's settings lie, and how a build with sanitizers reports. */
static void keep_variables(struct strings *into)
{
    static const char *const kept[] = {"HOME=", "XDG_CONFIG_HOME=", "GIT_CONFIG",
                                       "ASAN_OPTIONS=", "UBSAN_OPTIONS="};

    strings_add(into, "LSAN_OPTIONS=detect_leaks=0"); /* The leak checker needs ptrace, which is refused. */
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_COUNT(kept); i++)
            if (text_starts_with(*variable, kept[i]))
                strings_add(into, *variable);
}

/* One that prints is the user's command, so Ctrl-C reaches it. */
static int spawn(const char *program, const char *role, bool prints, int channel)
{
    const char *const argv[] = {"postern-workspace", role, NULL};
    scoped_strings variables = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid = 0;

    keep_variables(&variables);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (prints ? 0 : POSIX_SPAWN_SETPGROUP));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, HELPER_CHANNEL_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !prints; fd++)
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, fd);

    const int code = posix_spawn(&pid, program, &actions, &attributes, (char *const *)argv, variables.items);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code == 0)
        *ARRAY_APPEND(children, child_count) = pid;
    return code;
}

int peer_spawn(const char *role, bool prints, struct error *err)
{
    scoped_text program = libexec_path("postern-workspace");
    int pair[2];

    reap_children();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to postern-workspace");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];
    const int code = spawn(program, role, prints, theirs);

    return code ? error_set(err, code, "start %s", program) : fd_take(&ours);
}

bool peer_wait(struct peer *peer, int timeout_ms)
{
    scoped_message message = {0};
    const int heard = message_receive(&peer->reader, peer->socket, timeout_ms, &message, &(struct error){0});

    if (heard == -ETIMEDOUT)
        return false;
    if (heard == 0)
        timer_start(peer->backlog, 0);
    else
        peer_close(peer);
    peer->on_message(peer->context, heard == 0 ? &message : NULL);
    return true;
}

/* One message a turn of the loop, since a handler may free the peer. */
static void on_backlog(void *peer)
{
    peer_wait(peer, 0);
}

static void on_readable(void *peer, UNUSED int events)
{
    peer_wait(peer, 0);
}

void peer_open(struct peer *peer, uv_loop_t *loop, int socket, peer_handler *on_message, void *context)
{
    *peer = (struct peer){.is_open = true,
                          .socket = socket,
                          .watch = watch_new(loop, socket, UV_READABLE, on_readable, peer),
                          .backlog = timer_new(loop, on_backlog, peer),
                          .on_message = on_message,
                          .context = context};
}

void peer_say(struct peer *peer, cJSON *body)
{
    scoped_json owned = body;

    if (peer->is_open)
        message_send(peer->socket, owned, NULL, 0, &(struct error){0});
}

void peer_close(struct peer *peer)
{
    if (!peer->is_open)
        return;
    peer->is_open = false;
    watch_close(TAKE(peer->watch));
    timer_close(TAKE(peer->backlog));
    fd_drop(&peer->socket);
    message_reader_free(&peer->reader);
    reap_children();
}

void peer_hang_up(struct peer *peer, int timeout_ms)
{
    if (peer->is_open && shutdown(peer->socket, SHUT_WR) == 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){peer->socket, POLLRDHUP}, 1, timeout_ms));
    peer_close(peer);
}

bool peer_relay_event(const struct message *message, workspace_event_handler *on_event, void *context)
{
    if (!message || !text_equal(message->type, "event"))
        return false;

    const char *event = json_text(message->body, "event");

    /* These processes read what a sandbox wrote, so they get to write no other kind of record. */
    on_event(context, event && text_starts_with(event, "file.") ? event : NULL,
             json_get(message->body, "fields"), json_text(message->body, "message"));
    return true;
}
