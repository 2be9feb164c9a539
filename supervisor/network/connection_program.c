/* Finding the executable behind a connection: the process of the sandbox that holds the client's socket.
 *
 * The kernel's table of sockets takes milliseconds to read and names no process, so each candidate's sockets
 * are borrowed and asked for their port. That also works for a program that has made itself undumpable. */
#include <limits.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "settings/settings.h"
#include "supervisor/network/connection.h"
#include "supervisor/sandbox/sandbox.h"

enum {
    STEPS_MAX = 20000,   /* Threads and descriptors for one connection, so that the loop is not held up. */
    UNLISTED_MAX = 1024, /* The descriptors that are tried where a process does not let them be listed. */
    CHILDREN_BYTES_MAX = 1024 * 1024,
};

struct search {
    uint16_t port;
    int steps;
};

/* A program's next connection is likely to have the same descriptor, or the next. */
static struct {
    pid_t zygote, pid;
    int pidfd, fd;
} last = {.pidfd = -1};

static bool is_client(struct search *search, int pidfd, int fd)
{
    scoped_fd copy = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    struct sockaddr_in6 own = {0}, peer; /* The port lies in the same place for IPv4. */
    const bool found =
        copy >= 0 && getsockname(copy, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
        (own.sin6_family == AF_INET || own.sin6_family == AF_INET6) && ntohs(own.sin6_port) == search->port &&
        getpeername(copy, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;

    last.fd = found ? fd : last.fd;
    return found;
}

static bool holds_client(struct search *search, pid_t pid)
{
    scoped_text path = text_format("/proc/%d/fd", pid);
    scoped_fd pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    scoped_fd folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    scoped_strings names = {0};
    const bool is_listed = folder_list(folder, ".", &names) == 0;
    char kind[sizeof "socket:"] = "";

    for (size_t i = is_listed ? names.count : UNLISTED_MAX; pidfd >= 0 && i-- > 0 && search->steps-- > 0;) {
        /* Closing the copy of a file could wait for its disk. */
        if (is_listed &&
            (readlinkat(folder, names.items[i], kind, sizeof kind - 1) < 0 || !text_equal(kind, "socket:")))
            continue;
        if (is_client(search, pidfd, is_listed ? (int)strtol(names.items[i], NULL, 10) : (int)i)) {
            fd_drop(&last.pidfd);
            last.pidfd = fd_take(&pidfd);
            last.pid = pid;
            return true;
        }
    }
    return false;
}

static void add_children(struct search *search, const char *pid, struct strings *into)
{
    scoped_text folder = text_format("/proc/%s/task", pid);
    scoped_strings threads = {0};

    (void)folder_list(AT_FDCWD, folder, &threads);
    for (size_t i = 0; i < threads.count && search->steps-- > 0; i++) {
        scoped_text path = text_format("%s/%s/children", folder, threads.items[i]);
        scoped_fd file = open(path, O_RDONLY | O_CLOEXEC);
        scoped_buffer list = {0};

        (void)fd_read_all(file, CHILDREN_BYTES_MAX, &list);
        for (char *rest = list.length ? list.data : NULL, *child; (child = strsep(&rest, " ")) && *child;)
            strings_add(into, child);
    }
}

/* The newest processes are tried first. */
static bool search_sandbox(struct search *search, pid_t zygote)
{
    scoped_text root = text_format("%d", zygote);
    scoped_strings own = {0};
    scoped_strings stack = {0};

    add_children(search, root, &own); /* The inits and brokers, which connect to nothing. */
    for (size_t i = 0; i < own.count; i++)
        add_children(search, own.items[i], &stack);
    while (stack.count > 0 && search->steps > 0) {
        stack.count--;

        scoped_text pid = TAKE(stack.items[stack.count]);

        if (holds_client(search, (pid_t)strtol(pid, NULL, 10))) {
            last.zygote = zygote;
            return true;
        }
        add_children(search, pid, &stack);
    }
    return false;
}

char *connection_find_program(const struct connection *connection)
{
    const pid_t zygote = sandbox_zygote(connection->environment->sandbox);
    struct search search = {connection->client_port, STEPS_MAX};
    char program[PATH_MAX] = "";

    for (size_t i = 0; connection->call && i < CALL_SSH_MAX; i++)
        if (connection->call->ssh_ports[i] ==
            connection->client_port) /* It is outside, and serves only git. */
            return text_copy("/usr/bin/git");
    if (!(last.zygote == zygote &&
          (is_client(&search, last.pidfd, last.fd) || is_client(&search, last.pidfd, last.fd + 1) ||
           holds_client(&search, last.pid))) &&
        !search_sandbox(&search, zygote))
        return PROGRAM_UNKNOWN;

    scoped_text link = text_format("/proc/%d/exe", last.pid);
    struct statvfs mount;
    struct stat running, hosts;

    if (readlink(link, program, sizeof program - 1) <= 0)
        return PROGRAM_UNKNOWN;
    if (path_is_within(program, SETTINGS_ASIDE))
        return text_copy(program + strlen(SETTINGS_ASIDE));
    /* A command can put a program of its own in the private home, at a path that rules name for the host's.
     */
    if (statvfs(link, &mount) == 0 && !(mount.f_flag & ST_RDONLY) && stat(link, &running) == 0 &&
        stat(program, &hosts) == 0 && running.st_ino != hosts.st_ino)
        return text_format("%s (replaced)", program);
    return text_copy(program);
}
