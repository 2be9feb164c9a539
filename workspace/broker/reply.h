/* workspace/broker/reply.h: answering a system call that waits at the broker's listener. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* Results besides a number and a negative errno. */
    REPLY_CONTINUE = -10000,
    REPLY_LATER, /* It would block. */
};

void reply(uint64_t id, int result);
/* Takes the descriptor. `flags` are those that it was opened with. */
void reply_with_descriptor(const struct seccomp_notif *call, int fd, int flags);
/* If the caller has gone, memory that was read under its id may be that of a new process. */
bool reply_is_awaited(uint64_t id);
