#include "sandbox/zygote/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/broker.h"
#include "common/fd.h"
#include "sandbox/plan.h"
#include "sandbox/zygote/say.h"

void listener_share_processor(struct listener *listener, bool shares)
{
    if (shares != listener->shares_processor)
        ioctl(listener->fd, NOTIF_SET_FLAGS, shares ? NOTIF_SYNC_WAKE_UP : 0);
    listener->shares_processor = shares;
}

static int hand_over(struct listener *listener, const char *pending, struct error *err)
{
    listener_share_processor(listener, false);

    scoped_fd fd = fd_take(&listener->fd);
    cJSON *body = json_typed("listener");

    listener->has_broker = true;
    json_set_text(body, "pending", pending);
    return plan_say(listener->zygote, body, &fd, 1, err);
}

int listener_start_broker(struct listener *listener, struct error *err)
{
    if (hand_over(listener, "-", err) < 0)
        return error_result(err);

    /* The broker answers nothing before it is ready, and without one the call fails. */
    const long mask = syscall(SYS_umask, 0);

    if (mask < 0 || syscall(SYS_umask, mask) < 0)
        return error_say(err, EIO, "the write broker did not start");
    return 0;
}

/* Shells and git open these two on every start. */
static bool opens_a_device(const struct seccomp_notif *notification)
{
    const __u64 *arguments = notification->data.args, access = arguments[2] & O_ACCMODE;
    char path[sizeof "/dev/null" + 1] = "";
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the command's. */
    const struct iovec ours = {path, sizeof path - 1},
                       theirs = {(void *)(uintptr_t)arguments[1], ours.iov_len};

    return notification->data.nr == SYS_openat && (access == O_WRONLY || access == O_RDWR) &&
           process_vm_readv((pid_t)notification->pid, &ours, 1, &theirs, 1, 0) > 0 &&
           (text_equal(path, "/dev/null") || text_equal(path, "/dev/tty"));
}

int listener_serve(struct listener *listener, struct error *err)
{
    struct seccomp_notif notification = {0};
    scoped_buffer hex = {0};

    if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
        return 0;

    const enum activity_answer answer = activity_note(listener->activity, "/proc", &notification);
    const struct seccomp_notif_resp refusal = {.id = notification.id, .error = -EPERM},
                                    consent = {.id = notification.id,
                                               .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    if (answer == ACTIVITY_CONTINUE || answer == ACTIVITY_REFUSE || notification.data.nr == SYS_umask ||
        opens_a_device(&notification)) {
        /* Programs that are starting had better spread out. */
        listener_share_processor(listener, answer == ACTIVITY_OTHER_CALL);
        ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SEND, answer == ACTIVITY_REFUSE ? &refusal : &consent);
        return 0;
    }
    /* The broker is in another PID namespace, and the kernel translates a descriptor's owner for it. */
    fcntl(listener->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)notification.pid});
    for (size_t i = 0; i < sizeof notification; i++)
        buffer_printf(&hex, "%02x", ((const unsigned char *)&notification)[i]);
    return hand_over(listener, hex.data, err);
}
