#include "workspace/broker/reply.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/broker.h"
#include "workspace/files/paths.h"

enum {
    HELD_OPENS = 32 /* After this many, the broker looks whether holding is still of use. */
};

void reply(uint64_t id, int result)
{
    struct seccomp_notif_resp response = {.id = id};

    if (result == REPLY_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result;
    else
        response.val = result;
    ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* The kernel wakes the caller to take a descriptor, and then the broker, each on an idle processor if there
 * is one. That costs more than the open did, and shows as a move between two opens of one thread. */
static bool keeps_moving(pid_t caller, int processor)
{
    static pid_t last_caller;
    static int last_processor, opens_left;

    if (caller != last_caller)
        opens_left = 0;
    else if (processor != last_processor)
        opens_left = HELD_OPENS;
    else if (opens_left > 0)
        opens_left--;
    last_caller = caller;
    last_processor = processor;
    return opens_left > 0;
}

struct hold {
    cpu_set_t ours, theirs; /* The processors that each had before. */
};

static bool hold_both(pid_t caller, int processor, struct hold *ret)
{
    cpu_set_t one = {0};

    CPU_SET(processor, &one);
    if (sched_getaffinity(0, sizeof one, &ret->ours) < 0 ||
        sched_getaffinity(caller, sizeof one, &ret->theirs) < 0 ||
        sched_setaffinity(caller, sizeof one, &one) < 0)
        return false;
    sched_setaffinity(0, sizeof one, &one);
    return true;
}

static bool may_be_run(int fd)
{
    struct stat file;

    return fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

/* A caller that is held to one processor is let go before the reply. Running a file that the broker still has
 * open fails with ETXTBSY, so an executable one is closed before it too. Any other is sent with the reply in
 * one step: a later chmod must wait for the broker anyway. */
void reply_with_descriptor(const struct seccomp_notif *call, int fd, int flags)
{
    const pid_t caller = (pid_t)call->pid;
    const int processor = sched_getcpu();
    struct hold hold;
    const bool is_held = keeps_moving(caller, processor) && hold_both(caller, processor, &hold);
    const bool in_one_step = !is_held && !may_be_run(fd);
    const struct seccomp_notif_addfd addition = {.id = call->id,
                                                 .flags = in_one_step ? SECCOMP_ADDFD_FLAG_SEND : 0,
                                                 .srcfd = (unsigned)fd,
                                                 .newfd_flags = flags & O_CLOEXEC};
    const int theirs = or_errno(ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ADDFD, &addition));

    close(fd);
    if (is_held) {
        sched_setaffinity(caller, sizeof hold.theirs, &hold.theirs);
        sched_setaffinity(0, sizeof hold.ours, &hold.ours);
    }
    if (theirs < 0 || !in_one_step)
        reply(call->id, theirs);
}

bool reply_is_awaited(uint64_t id)
{
    return ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}
