/* workspace/broker/sockets.h: keeping commands from the host's Unix sockets, where Landlock can't.
 *
 * Distrusts: a call's address and descriptor, which other threads can change after they were read.
 * Promises:  a call that may name a Unix socket is made here, on a copy of its arguments and through a handle
 *            of the socket file that was judged. It is left to the kernel only if its socket takes no such
 *            name, and no other thread can swap that socket.
 */
#pragma once

#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sockets {
    uint64_t *open_mounts; /* Those on which any socket may be reached. */
    size_t open_mount_count;
    int *bound; /* Handles of the socket files that this call has made elsewhere. */
    size_t bound_count;
    bool tables_are_shared; /* Processes, and not only threads, have shared a table of descriptors. */
    struct socket_call *blocked;
    size_t blocked_count;
};

void sockets_open_mount(struct sockets *sockets, const char *path);
void sockets_note_bound(struct sockets *sockets, int dir, const char *name);

/* Returns false if the call is about something else. One that would block is answered by sockets_retry. */
bool sockets_serve(struct sockets *sockets, const struct seccomp_notif *notification);
/* Fills in one wait for each blocked call, and returns the most milliseconds to wait before a retry. */
int sockets_list_waits(const struct sockets *sockets, struct pollfd *into);
void sockets_retry(struct sockets *sockets);
