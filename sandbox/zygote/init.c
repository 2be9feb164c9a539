#include "sandbox/zygote/init.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/filter.h"
#include "sandbox/zygote/command.h"
#include "sandbox/zygote/say.h"
#include "sandbox/zygote/syscalls.filter.h"
#include "sandbox/zygote/view.h"

enum {
    INIT_CHANNEL_FD =
        3, /* With 0 to 3 taken, no new descriptor can land on a number that the command needs. */
    INIT_ZYGOTE_FD,
};

/* The descriptors of an order. */
enum {
    ORDER_PLAN,
    ORDER_CHANNEL,
    ORDER_NETWORK,
    ORDER_FD_COUNT,
};

static int prepare(struct init_template *template, struct view *view, struct error *err)
{
    if (setsid() < 0)
        return error_set(err, errno, "start a session");
    if (view_begin(&template->identity, template->landlock_rights, &template->base, view, err) < 0)
        return error_result(err);
    return filter_load(allow_list_filter, ARRAY_COUNT(allow_list_filter), err);
}

/* Afterwards no descriptor is left that leads to the host's files. */
static int enter_environment(struct view *view, const struct call_plan *plan, int network, int zygote,
                             struct error *err)
{
    if (setns(network, CLONE_NEWNET) < 0)
        return error_set(err, errno, "enter the network namespace");
    if (view_enter(view, plan, err) < 0)
        return error_result(err);
    if (dup3(zygote, INIT_ZYGOTE_FD, O_CLOEXEC) < 0 ||
        syscall(SYS_close_range, INIT_ZYGOTE_FD + 1, ~0U, 0) < 0)
        return error_set(err, errno, "close the zygote's descriptors");
    return 0;
}

/* From here on the init must make no call that goes to the listener, as long as it has that itself. */
static int load_last_filter(const struct view *view, const struct call_plan *plan, struct listener *listener,
                            struct error *err)
{
    if (!*plan->store)
        return filter_load(refusals_filter, ARRAY_COUNT(refusals_filter), err);
    if (!landlock_guards_truncation(view->landlock.rights) &&
        filter_load(no_openat2_filter, ARRAY_COUNT(no_openat2_filter), err) < 0)
        return error_result(err);
    return listener->fd = filter_load_with_listener(brokered_filter, ARRAY_COUNT(brokered_filter), err);
}

static int confine_process(const struct view *view, const struct call_plan *plan, struct listener *listener,
                           struct error *err)
{
    if (identity_enter_call(view->identity, err) < 0 || load_last_filter(view, plan, listener, err) < 0)
        return error_result(err);
    /* This comes last, since a change of ids clears it. If the zygote is dead, the channel says so. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return error_set(err, errno, "tie the call to its zygote");
    return 0;
}

static int announce(int self, const struct ends *ends, struct error *err)
{
    cJSON *body = json_typed("started");
    int fds[1 + END_COUNT] = {self};
    size_t count = 1;
    unsigned present = 0;

    for (unsigned i = 0; i < END_COUNT; i++) {
        if (ends->outer[i] >= 0) {
            fds[count++] = ends->outer[i];
            present |= 1U << i;
        }
    }
    json_set_integer(body, "ends", present);
    return plan_say(INIT_CHANNEL_FD, body, fds, count, err);
}

/* Returns a descriptor for the signals that matter. The rest stay blocked, so no command can disturb the
 * init. */
static int take_signals(struct error *err)
{
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);

    const int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    return fd < 0 ? error_set(err, errno, "watch for signals") : fd;
}

/* Whatever can fail comes before the command starts, so that a failure means that nothing ran. */
static int run_call(struct view *view, const struct message *order, int zygote, int *ret_status,
                    struct error *err)
{
    static struct call_plan plan;
    struct ends ends;
    struct usage usage;
    struct listener listener = {-1, INIT_ZYGOTE_FD};

    if (call_plan_unpack(order->fds[ORDER_PLAN], &plan, err) < 0 ||
        enter_environment(view, &plan, order->fds[ORDER_NETWORK], zygote, err) < 0)
        return error_result(err);

    const int signals = take_signals(err);

    if (signals < 0 || ends_open(&plan, &ends, err) < 0 || confine_process(view, &plan, &listener, err) < 0 ||
        usage_start(&plan, &usage, err) < 0 ||
        (listener.fd >= 0 && plan.needs_broker && listener_start_broker(&listener, err) < 0))
        return error_result(err);

    const int self = (int)syscall(SYS_pidfd_open, getpid(), 0);

    if (self < 0)
        return error_set(err, errno, "open the init's pidfd");

    const pid_t command = command_start(&plan, &ends, ret_status, err);

    if (command < 0 || announce(self, &ends, err) < 0)
        return error_result(err);
    if (listener.fd >= 0)
        syscall(SYS_close_range, signals + 1, listener.fd - 1, 0);
    syscall(SYS_close_range, (listener.fd >= 0 ? listener.fd : signals) + 1, ~0U, 0);
    init_supervise(command, INIT_CHANNEL_FD, signals, &usage, &listener);
    return 0;
}

void init_run(struct init_template *template, int orders)
{
    struct message_reader reader = {0};
    struct message order = {0};
    struct view view;
    struct error err, no_order;
    int status = EXIT_NOTHING_RAN;

    prctl(PR_SET_NAME, "postern-init", 0, 0, 0);
    if (dup3(orders, INIT_CHANNEL_FD, O_CLOEXEC) < 0) /* In place of the zygote's own channel. */
        _exit(1);

    const int prepared = prepare(template, &view, &err);

    if (message_receive(&reader, INIT_CHANNEL_FD, -1, &order, &no_order) < 0 ||
        order.fd_count != ORDER_FD_COUNT || dup3(order.fds[ORDER_CHANNEL], INIT_CHANNEL_FD, O_CLOEXEC) < 0)
        _exit(1);
    if (prepared < 0 || run_call(&view, &order, orders, &status, &err) < 0)
        plan_say_failed(INIT_CHANNEL_FD, &err, status);
    _exit(0);
}
