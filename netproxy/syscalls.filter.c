/* The system calls left to the proxy. Any other fails with ENOSYS, which libc and libuv take in their stride.
 *
 * It can open no file, make no socket and start or signal no process. Nor can it point a socket that it was
 * given somewhere else, which takes connect, bind, or a send with MSG_FASTOPEN.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/filter_export.h"

static const struct filter_rule rules[] = {
    {"read", "relay"},
    {"write", "relay"},
    {"splice", "relay without copying"},
    {"pipe2", "pipes to splice through"},
    {"fcntl", "size those pipes", 1, {EQUAL(1, F_SETPIPE_SZ)}},
    {"fcntl", "libuv reads a descriptor's flags", 1, {EQUAL(1, F_GETFL)}},
    {"fcntl", "libuv makes a descriptor non-blocking", 2, {EQUAL(1, F_SETFL), WITHOUT(2, O_ASYNC)}},
    {"close", "end a connection"},
    {"shutdown", "half-close"},
    {"accept4", "take a client in"},
    {"getsockname", "where a captured client wanted to go"},
    {"recvfrom", "DNS queries"},
    {"sendto", "DNS replies", 1, {WITHOUT(3, MSG_FASTOPEN)}},
    {"recvmsg", "the supervisor's messages"},
    {"sendmsg", "messages to the supervisor", 1, {WITHOUT(2, MSG_FASTOPEN)}},
    {"setsockopt", "send small writes at once", 2, {EQUAL(1, IPPROTO_TCP), EQUAL(2, TCP_NODELAY)}},
    {"setsockopt", "send to a client unpaced", 2, {EQUAL(1, IPPROTO_TCP), EQUAL(2, TCP_CONGESTION)}},
    {"setsockopt", "reset a client", 2, {EQUAL(1, SOL_SOCKET), EQUAL(2, SO_LINGER)}},
    {"setsockopt", "take a fast stream in batches", 2, {EQUAL(1, SOL_SOCKET), EQUAL(2, SO_RCVLOWAT)}},
    {"sched_getscheduler", "wait its turn meanwhile", 1, {EQUAL(0, 0)}},
    {"sched_setscheduler", "wait its turn meanwhile", 2, {EQUAL(0, 0), EQUAL(1, SCHED_BATCH)}},
    {"sched_setscheduler", "stop doing so", 2, {EQUAL(0, 0), EQUAL(1, SCHED_OTHER)}},
    {"ioctl", "libuv makes a socket non-blocking", 1, {EQUAL(1, FIONBIO)}},
    {"ioctl", "whether a peer has received everything", 1, {EQUAL(1, SIOCOUTQ)}},
    {"epoll_create1", "the event loop"},
    {"epoll_ctl", "the event loop"},
    {"epoll_wait", "the event loop"},
    {"epoll_pwait", "the event loop"},
    {"eventfd2", "the event loop"},
    {"clock_gettime", "deadlines, where the vDSO has no clock"},
    {"clock_getres", "libuv picks a clock"},
    {"getrandom", "keys, and keyed hashes"},
    {"getpid", "OpenSSL looks out for forks"},
    {"futex", "pthread_once"},
    {"brk", "memory"},
    {"mmap", "memory, but no new code", 1, {WITHOUT(2, PROT_EXEC)}},
    {"mremap", "memory"},
    {"munmap", "memory"},
    {"madvise", "memory"},
    {"sigaltstack", "AddressSanitizer asks before a call that does not return"},
    {"rt_sigprocmask", "abort"},
    {"rt_sigreturn", "return from a signal"},
    {"restart_syscall", "carry on after being stopped"},
    {"exit_group", "end"},
    {0},
};

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    return filter_allow(filter, rules) || filter_export(filter, "proxy_filter");
}
