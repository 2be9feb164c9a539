#include "netproxy/confine.h"

#include <cap-ng.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/filter.h"
#include "common/memory.h"
#include "netproxy/netproxy.h"
#include "netproxy/syscalls.filter.h"

enum {
    NOBODY = 65534,
    NAMESPACES = CLONE_NEWNS | CLONE_NEWNET,
};

static int empty_the_root(struct error *err)
{
    const unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;

    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("none", "/proc", "tmpfs", flags, NULL) < 0 || chdir("/proc") < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_set(err, errno, "leave the machine's files behind (see `postern doctor`)");
    return 0;
}

/* Root of a rootless container has no other user to become, and is an ordinary user to the machine. */
static int leave_root(struct error *err)
{
    if (geteuid() != 0)
        return 0;
    if (setresgid(NOBODY, NOBODY, NOBODY) < 0)
        return errno == EINVAL ? 0 : error_set(err, errno, "give up root's group");
    if (setgroups(0, NULL) < 0 || setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return error_set(err, errno, "give up root");
    return 0;
}

static int isolate(struct error *err)
{
    /* Real root needs no user namespace, and some machines would refuse one to the user it becomes. */
    if (geteuid() == 0 && unshare(NAMESPACES) == 0)
        return empty_the_root(err) < 0 ? error_result(err) : leave_root(err);
    if (leave_root(err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWUSER | NAMESPACES) < 0)
        return error_set(err, errno, "make its namespaces (see `postern doctor`)");
    return empty_the_root(err);
}

int proxy_confine(struct error *err)
{
    closefrom(NETPROXY_CHANNEL_FD + 1);
    capng_clear(CAPNG_SELECT_CAPS);
    if (isolate(err) < 0)
        return error_result(err);
    if (capng_apply(CAPNG_SELECT_CAPS) < 0)
        return error_set(err, errno, "drop its capabilities");
    /* Both come last, as a change of user undoes them. If the parent has died already, the channel says so.
     */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_set(err, errno, "tie itself to the supervisor");
    return filter_load(proxy_filter, ARRAY_COUNT(proxy_filter), err);
}
