/* workspace/broker/socket_message.h: what a command connects to or sends, copied out of its process.
 *
 * Distrusts: every argument. Promises: no descriptor number of the command's is left in the copy.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/buffer.h"

struct socket_message {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char bytes[sizeof(struct sockaddr_storage) + 1];
    } address;
    socklen_t address_length;
    int flags;
    struct buffer data, control;
    size_t whole_length; /* Of the command's data, of which `data` may be a part. */
    int *passed;         /* The descriptors in `control`. */
    size_t passed_count;
};

/* Of a stream, it reads a part that begins after `skipped` bytes. Of sendmmsg, it reads the first message.
 * Returns 0 or a negative errno. Free the message even after a failure. */
int socket_message_read(const struct seccomp_notif *notification, bool is_stream, size_t skipped,
                        struct socket_message *ret);
void socket_message_free(struct socket_message *message);
