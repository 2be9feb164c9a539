#include "workspace/broker/reply.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/broker.h"
#include "workspace/files/paths.h"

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

/* Running a file that the broker still has open fails with ETXTBSY, so an executable one is closed before the
 * reply. Any other is sent with the reply in one step: a later chmod must wait for the broker anyway. */
void reply_with_descriptor(uint64_t id, int fd, int flags)
{
    struct stat file;
    const bool in_one_step =
        fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && !(file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
    const struct seccomp_notif_addfd addition = {.id = id,
                                                 .flags = in_one_step ? SECCOMP_ADDFD_FLAG_SEND : 0,
                                                 .srcfd = (unsigned)fd,
                                                 .newfd_flags = flags & O_CLOEXEC};
    const int theirs = or_errno(ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ADDFD, &addition));

    close(fd);
    if (theirs < 0 || !in_one_step)
        reply(id, theirs);
}

bool reply_is_awaited(uint64_t id)
{
    return ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}
