#include "sandbox/zygote/init.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/zygote/base.h"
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
    ORDER_NETWORK,
    ORDER_CHANNEL, /* A rehearsal has none. */
};

enum {
    DNS_ADDRESSES_START = 0x7f350001, /* 127.53.0.1 */
    DNS_ADDRESS_COUNT = 0xfffe,
};

struct init {
    const struct init_template *template;
    uint64_t serial;
    struct view view;
    struct call_plan plan;
    struct ends ends;
    struct listener listener;
    struct usage usage;
    int signals, self; /* A signalfd and a pidfd. */
    int status;        /* For the report of a failure. */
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
    if (view_begin(view, template->landlock_rights, &template->early_base, err) < 0)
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
    listener_share_processor(listener, true);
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

/* Each call has a resolver at an address of its own, which tells the proxy who asks. */
static void add_resolver(struct call_plan *plan, uint64_t serial)
{
    if (plan->dns_address)
        plan->dns_address = DNS_ADDRESSES_START + serial % DNS_ADDRESS_COUNT;

    const struct in_addr resolver = {
        htonl(plan->dns_address ? (in_addr_t)plan->dns_address : INADDR_LOOPBACK)};
    scoped_text text = text_format("nameserver %s\nsearch .\n", inet_ntoa(resolver));

    mount_list_add(&plan->mounts, MOUNT_TEXT, 0, text, VIEW_RESOLVER);
}

static int build_walls(struct init *init, const struct message *order, struct error *err)
{
    struct call_plan *plan = &init->plan;

    if (call_plan_unpack(order->fds[ORDER_PLAN], plan, err) < 0)
        return error_result(err);
    if (text_equal(order->type, "rehearse")) /* Those were an earlier call's. */
        mount_list_free(&plan->masks);
    base_add_to_call(&init->template->base, plan);
    add_resolver(plan, init->serial);
    if (json_flag(order->body, "has_cgroup"))
        plan->memory_mb = 0; /* The kernel enforces it, so nothing needs sampling. */
    if (enter_environment(&init->view, plan, order->fds[ORDER_NETWORK], init->listener.zygote, err) < 0)
        return error_result(err);
    init->listener.zygote = INIT_ZYGOTE_FD;
    if ((init->signals = take_signals(err)) < 0 || ends_open(plan, &init->ends, err) < 0)
        return error_result(err);
    if (confine_process(init->template, plan, &init->listener, err) < 0 ||
        usage_start(plan, &init->usage, err) < 0)
        return error_result(err);
    init->self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    return init->self < 0 ? error_set(err, errno, "open the init's pidfd") : 0;
}

/* Until this has run, INIT_CHANNEL_FD leads to the zygote. */
static void receive_order(struct message *ret)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};

    if (message_receive(&reader, INIT_CHANNEL_FD, -1, ret, &(struct error){0}) < 0 ||
        (text_equal(ret->type, "order") && dup3(ret->fds[ORDER_CHANNEL], INIT_CHANNEL_FD, O_CLOEXEC) < 0))
        _exit(1);
}

/* After a rehearsal, the zygote lays the call's own masks, and the order brings the rest. */
static int await_command(struct call_plan *plan, struct error *err)
{
    static struct call_plan ordered;
    scoped_message order = {0};

    if (plan_say(INIT_CHANNEL_FD, json_typed("built"), NULL, 0, err) < 0)
        return error_result(err);
    receive_order(&order);
    if (call_plan_unpack(order.fds[ORDER_PLAN], &ordered, err) < 0)
        return error_result(err);
    plan->argv = ordered.argv;
    plan->workdir = ordered.workdir;
    plan->needs_broker = ordered.needs_broker;
    return 0;
}

/* Whatever can fail comes before the command starts, so that a failure means that nothing ran. */
static int run_command(struct init *init, struct error *err)
{
    const struct call_plan *plan = &init->plan;
    struct listener *listener = &init->listener;
    static struct call_start began;
    struct ending ending;

    if (*plan->store && plan->needs_broker && listener_start_broker(listener, err) < 0)
        return error_result(err);
    causes_begin(plan, &began);

    const pid_t command = command_start(plan, &init->ends, listener->activity, &init->status, err);

    if (command < 0 || announce(init->self, &init->ends, err) < 0)
        return error_result(err);
    listener->activity->has_started = true;
    if (listener->fd >= 0)
        syscall(SYS_close_range, init->signals + 1, listener->fd - 1, 0);
    syscall(SYS_close_range, (listener->fd >= 0 ? listener->fd : init->signals) + 1, ~0U, 0);
    if (init_supervise(command, INIT_CHANNEL_FD, init->signals, &init->usage, listener, &ending)) {
        causes_find(plan, ending.status, &began, listener->activity, &ending.notes);
        report_end(INIT_CHANNEL_FD, &ending, listener->activity);
        sched_yield(); /* The supervisor goes first, since taking the namespaces down is slow. */
    }
    return 0;
}

void init_run(struct init_template *template, int orders, uint64_t serial, struct activity *activity)
{
    struct init init = {template, serial, .listener = {-1, orders, activity}, .status = EXIT_NOTHING_RAN};
    struct message order = {0};
    struct error err;

    prctl(PR_SET_NAME, "postern-init", 0, 0, 0);
    if (dup3(orders, INIT_CHANNEL_FD, O_CLOEXEC) < 0) /* In place of the zygote's own channel. */
        _exit(1);

    const int prepared = prepare(template, &init.view, &err);

    receive_order(&order);
    if (prepared == 0 && build_walls(&init, &order, &err) == 0 &&
        (text_equal(order.type, "order") || await_command(&init.plan, &err) == 0) &&
        run_command(&init, &err) == 0)
        _exit(0);
    if (init.status == EXIT_NOTHING_RAN)
        diagnose(&err);
    plan_say_failed(INIT_CHANNEL_FD, &err, init.status);
    _exit(0);
}
