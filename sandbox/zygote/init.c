#include "sandbox/zygote/init.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/zygote/causes.h"
#include "sandbox/zygote/command.h"
#include "sandbox/zygote/diagnose.h"
#include "sandbox/zygote/filters.h"
#include "sandbox/zygote/say.h"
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

/* Otherwise every command would be process 2, and each lock file that an earlier call left would look live.
 * The kernel refuses a number past pid_max. */
static void scatter_process_ids(void)
{
    static const unsigned ranges[] = {4000000, 30000};
    unsigned drawn = 0;

    if (getrandom(&drawn, sizeof drawn, GRND_INSECURE) < 0)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(ranges); i++) {
        scoped_text last = text_format("%u", 1000 + drawn % ranges[i]);

        if (setting_write("/proc/sys/kernel/ns_last_pid", last) != -EINVAL)
            return;
    }
}

static int prepare(struct init_template *template, struct view *view, struct error *err)
{
    if (setsid() < 0)
        return error_set(err, errno, "start a session");
    scatter_process_ids();
    *view = (struct view){.identity = &template->identity,
                          .must_shut_out_sockets = template->has_workspace && !template->can_listen &&
                                                   !landlock_guards_sockets(template->landlock_rights)};
    if (view_begin(view, template->landlock_rights, &template->base, err) < 0)
        return error_result(err);
    return filters_load_allow_list(err);
}

/* Afterwards no descriptor is left that leads to the host's files. */
static int enter_environment(struct view *view, const struct call_plan *plan, int network, int zygote,
                             struct error *err)
{
    if (setns(network, CLONE_NEWNET) < 0)
        return error_set(err, errno, "enter the network namespace");
    /* This waits for the order, before which the zygote may move the init to a cgroup of its own. */
    if (unshare(CLONE_NEWCGROUP) < 0)
        return error_set(err, errno, "make a cgroup namespace");
    if (view_enter(view, plan, err) < 0)
        return error_result(err);
    if (dup3(zygote, INIT_ZYGOTE_FD, O_CLOEXEC) < 0 ||
        syscall(SYS_close_range, INIT_ZYGOTE_FD + 1, ~0U, 0) < 0)
        return error_set(err, errno, "close the zygote's descriptors");
    return 0;
}

static unsigned choose_watched(const struct init_template *template, const struct call_plan *plan)
{
    return !template->can_listen
               ? 0
               : WATCH_PROGRAMS | (*plan->store ? WATCH_WRITES : 0) |
                     (landlock_guards_sockets(template->landlock_rights) ? 0 : WATCH_SOCKETS);
}

/* From here on the init must make no call that goes to the listener, as long as it has that itself. */
static int confine_process(const struct init_template *template, const struct call_plan *plan,
                           struct listener *listener, struct error *err)
{
    const unsigned watched = choose_watched(template, plan);

    if (*plan->store && !watched)
        return error_say(err, EOPNOTSUPP, "the call's writes can't be handed to a broker here");
    if (identity_enter_call(&template->identity, err) < 0)
        return error_result(err);

    const int loaded = filters_load_last(watched, template->landlock_rights, plan->variables.items, err);

    if (loaded < 0)
        return loaded;
    listener->fd = watched ? loaded : -1;
    listener->activity->is_partial = !watched;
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
static int run_call(const struct init_template *template, struct view *view, const struct message *order,
                    struct listener *listener, int *ret_status, struct error *err)
{
    static struct call_plan plan;
    struct ends ends;
    struct usage usage;
    struct timespec began;
    struct ending ending;

    if (call_plan_unpack(order->fds[ORDER_PLAN], &plan, err) < 0 ||
        enter_environment(view, &plan, order->fds[ORDER_NETWORK], listener->zygote, err) < 0)
        return error_result(err);
    listener->zygote = INIT_ZYGOTE_FD;
    if (json_flag(order->body, "has_cgroup"))
        plan.memory_mb = 0; /* The kernel enforces it, so nothing needs sampling. */

    const int signals = take_signals(err);

    if (signals < 0 || ends_open(&plan, &ends, err) < 0 ||
        confine_process(template, &plan, listener, err) < 0 || usage_start(&plan, &usage, err) < 0 ||
        (*plan.store && plan.needs_broker && listener_start_broker(listener, err) < 0))
        return error_result(err);

    const int self = (int)syscall(SYS_pidfd_open, getpid(), 0);

    if (self < 0)
        return error_set(err, errno, "open the init's pidfd");
    clock_gettime(CLOCK_REALTIME_COARSE, &began);

    const pid_t command = command_start(&plan, &ends, listener->activity, ret_status, err);

    if (command < 0 || announce(self, &ends, err) < 0)
        return error_result(err);
    listener->activity->has_started = true;
    if (listener->fd >= 0)
        syscall(SYS_close_range, signals + 1, listener->fd - 1, 0);
    syscall(SYS_close_range, (listener->fd >= 0 ? listener->fd : signals) + 1, ~0U, 0);
    if (init_supervise(command, INIT_CHANNEL_FD, signals, &usage, listener, &ending)) {
        causes_find(&plan, ending.status, &began, &ending.notes);
        report_end(INIT_CHANNEL_FD, &ending, listener->activity);
    }
    return 0;
}

void init_run(struct init_template *template, int orders, struct activity *activity)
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
    if (prepared == 0 &&
        run_call(template, &view, &order, &(struct listener){-1, orders, activity}, &status, &err) == 0)
        _exit(0);
    if (status == EXIT_NOTHING_RAN)
        diagnose(&err);
    plan_say_failed(INIT_CHANNEL_FD, &err, status);
    _exit(0);
}
