#include "workspace/broker/sockets.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "workspace/broker/reply.h"
#include "workspace/broker/socket_message.h"
#include "workspace/broker/target.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"

enum {
    RETRY_MS_MAX = 20,
    RESTART_AFTER_SIGNAL = 512, /* The kernel's ERESTARTSYS, which it turns into a restart or EINTR. */
};

struct socket_call {
    struct seccomp_notif notification;
    int socket, domain, type;
    size_t sent;
    uint64_t began_ms;
    bool can_poll; /* The socket will say when to try again. */
};

/* ---- Which socket files may be reached */

void sockets_open_mount(struct sockets *sockets, const char *path)
{
    scoped_fd place = path_open(path, O_PATH);
    struct stamp stamp;

    if (place >= 0 && stamp_take(place, "", &stamp) == 0 && stamp.is_mount_point)
        *ARRAY_APPEND(sockets->open_mounts, sockets->open_mount_count) = stamp.mount;
}

/* The handle keeps the file's number from going to a socket that the host binds later. */
void sockets_note_bound(struct sockets *sockets, int dir, const char *name)
{
    const int handle = handle_open(dir, name);
    struct stat file;

    for (size_t i = sockets->bound_count; i-- > 0;) {
        if (fstat(sockets->bound[i], &file) < 0 || file.st_nlink == 0) {
            close(sockets->bound[i]);
            sockets->bound[i] = sockets->bound[--sockets->bound_count];
        }
    }
    if (handle >= 0)
        *ARRAY_APPEND(sockets->bound, sockets->bound_count) = handle;
}

static bool may_reach(const struct sockets *sockets, const struct stamp *socket)
{
    struct stamp bound;

    for (size_t i = 0; i < sockets->open_mount_count; i++)
        if (sockets->open_mounts[i] == socket->mount)
            return true;
    for (size_t i = 0; i < sockets->bound_count; i++)
        if (stamp_take(sockets->bound[i], "", &bound) == 0 && stamp_is_same_file(&bound, socket))
            return true;
    return false;
}

/* Judges the file that the address names, and makes the address name *ret_handle instead. */
static int pin_address(const struct sockets *sockets, pid_t target, struct socket_message *message,
                       int *ret_handle)
{
    struct sockaddr_un *address = &message->address.local;
    SCOPED(resolved_free) struct resolved found = NOTHING_RESOLVED;
    struct stamp stamp;

    if (address->sun_family != AF_UNIX || !address->sun_path[0])
        return 0;
    if (message->address_length > sizeof *address)
        return -EINVAL;

    const int result = target_resolve(
        target, AT_FDCWD, message->address.bytes + offsetof(struct sockaddr_un, sun_path), true, &found);

    if (result < 0)
        return result;
    *ret_handle = found.unnamed >= 0 ? fd_take(&found.unnamed) : place_handle(&found.place);
    if (*ret_handle < 0 || stamp_take(*ret_handle, "", &stamp) < 0)
        return -ENOENT;
    if (!S_ISSOCK(stamp.mode) || !may_reach(sockets, &stamp))
        return S_ISSOCK(stamp.mode) ? -EACCES : -ECONNREFUSED;
    snprintf(address->sun_path, sizeof address->sun_path, "%s", handle_path(*ret_handle).text);
    message->address_length = sizeof *address;
    return 0;
}

/* ---- Making a call, which never blocks the broker */

static bool takes_a_path(const struct socket_call *call)
{
    return call->domain == AF_UNIX && (call->notification.data.nr == SYS_connect || call->type == SOCK_DGRAM);
}

static int try_connect(struct socket_call *call, const struct socket_message *message)
{
    const int flags = fcntl(call->socket, F_GETFL);

    fcntl(call->socket, F_SETFL, flags | O_NONBLOCK);

    const int result = or_errno(connect(call->socket, &message->address.any, message->address_length));

    fcntl(call->socket, F_SETFL, flags);
    call->can_poll = call->domain != AF_UNIX;
    return !(flags & O_NONBLOCK) && (result == -EINPROGRESS || result == -EALREADY || result == -EAGAIN)
               ? REPLY_LATER
               : result;
}

static int try_send(struct socket_call *call, struct socket_message *message)
{
    struct iovec data = {message->data.data, message->data.length};
    const struct msghdr header = {.msg_name = message->address_length ? &message->address : NULL,
                                  .msg_namelen = message->address_length,
                                  .msg_iov = &data,
                                  .msg_iovlen = 1,
                                  .msg_control = message->control.data,
                                  .msg_controllen = message->control.length};
    const bool blocks = !(message->flags & MSG_DONTWAIT) && !(fcntl(call->socket, F_GETFL) & O_NONBLOCK);
    /* The kernel would go on reading the broker's copy after that was freed. */
    const int result =
        message->flags & MSG_ZEROCOPY
            ? -ENOBUFS
            : or_errno(sendmsg(call->socket, &header, message->flags | MSG_DONTWAIT | MSG_NOSIGNAL));

    call->sent += (size_t)MAX(result, 0);
    call->can_poll = !takes_a_path(call) || !message->address_length;
    if (blocks && (result == -EAGAIN || (result > 0 && call->sent < message->whole_length)))
        return REPLY_LATER;
    return result;
}

static int try_call(const struct sockets *sockets, struct socket_call *call)
{
    SCOPED(socket_message_free) struct socket_message message;
    scoped_fd handle = -1;
    int result = socket_message_read(&call->notification, call->type == SOCK_STREAM, call->sent, &message);

    if (result == 0 && takes_a_path(call))
        result = pin_address(sockets, (pid_t)call->notification.pid, &message, &handle);
    if (result < 0 || !reply_is_awaited(call->notification.id))
        return result < 0 ? result : -ESRCH;
    return call->notification.data.nr == SYS_connect ? try_connect(call, &message) : try_send(call, &message);
}

/* A caller that waits for the broker hears only fatal signals, so the broker ends the wait for the rest. */
static int interruption(const struct socket_call *call)
{
    const pid_t target = (pid_t)call->notification.pid;
    struct target_threads threads;
    struct timeval limit = {0};

    if (target_read_threads(target, &threads) < 0)
        return -ESRCH;
    if (threads.own_signals || (threads.shared_signals && threads.count == 1))
        return -RESTART_AFTER_SIGNAL;
    if (threads.shared_signals && threads.leader == target)
        return -EINTR;
    getsockopt(call->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    if (!timerisset(&limit) ||
        clock_steady_ms() - call->began_ms < (uint64_t)limit.tv_sec * 1000 + limit.tv_usec / 1000)
        return REPLY_LATER;
    return call->notification.data.nr == SYS_connect && call->domain != AF_UNIX ? -EINPROGRESS : -EAGAIN;
}

/* Takes the call's socket. */
static void advance(struct sockets *sockets, struct socket_call call)
{
    const struct seccomp_notif *notification = &call.notification;
    int result = try_call(sockets, &call);

    if (result == REPLY_LATER && (result = interruption(&call)) == REPLY_LATER) {
        *ARRAY_APPEND(sockets->blocked, sockets->blocked_count) = call;
        return;
    }
    close(call.socket);
    if (call.sent > 0)
        result = (int)call.sent;
    if (result >= 0 && notification->data.nr == SYS_sendmmsg)
        result = target_write((pid_t)notification->pid,
                              notification->data.args[1] + offsetof(struct mmsghdr, msg_len), &result,
                              sizeof result) < 0
                     ? -EFAULT
                     : 1;
    reply(notification->id, result);
}

static int take_socket(struct socket_call *call)
{
    socklen_t size = sizeof(int);

    call->socket =
        target_take_descriptor((pid_t)call->notification.pid, (int)call->notification.data.args[0]);
    if (call->socket < 0)
        return call->socket;
    if (getsockopt(call->socket, SOL_SOCKET, SO_DOMAIN, &call->domain, &size) == 0 &&
        getsockopt(call->socket, SOL_SOCKET, SO_TYPE, &call->type, &size) == 0)
        return 0;
    close(call->socket);
    return -ENOTSOCK;
}

bool sockets_serve(struct sockets *sockets, const struct seccomp_notif *notification)
{
    const int number = notification->data.nr;
    struct socket_call call = {*notification, .began_ms = clock_steady_ms()};
    struct target_threads threads;

    if (number != SYS_connect && number != SYS_sendto && number != SYS_sendmsg && number != SYS_sendmmsg &&
        number != SYS_clone)
        return false;
    sockets->tables_are_shared |= number == SYS_clone;
    if (number == SYS_clone || (number == SYS_sendmmsg && (uint32_t)notification->data.args[2] == 0)) {
        reply(notification->id, REPLY_CONTINUE);
        return true;
    }

    /* This comes before the look at the socket: a thread that has since ended could have swapped that. */
    const bool is_alone = !sockets->tables_are_shared &&
                          target_read_threads((pid_t)notification->pid, &threads) == 0 && threads.count == 1;
    const int taken = take_socket(&call);

    if (taken < 0) {
        reply(notification->id, taken);
    } else if (is_alone && !takes_a_path(&call)) {
        close(call.socket);
        reply(notification->id, REPLY_CONTINUE);
    } else {
        advance(sockets, call);
    }
    return true;
}

int sockets_list_waits(const struct sockets *sockets, struct pollfd *into)
{
    int wait_ms = RETRY_MS_MAX;

    for (size_t i = 0; i < sockets->blocked_count; i++) {
        const struct socket_call *call = &sockets->blocked[i];

        into[i] = (struct pollfd){call->can_poll ? call->socket : -1, POLLOUT};
        if (!call->can_poll)
            wait_ms = (int)MIN((uint64_t)wait_ms, 1 + clock_steady_ms() - call->began_ms);
    }
    return wait_ms;
}

void sockets_retry(struct sockets *sockets)
{
    struct socket_call *blocked = TAKE(sockets->blocked);
    const size_t count = sockets->blocked_count;

    sockets->blocked_count = 0;
    for (size_t i = 0; i < count; i++)
        advance(sockets, blocked[i]);
    free(blocked);
}
