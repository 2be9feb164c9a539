#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/broker.h"
#include "common/fd.h"
#include "common/file.h"
#include "sandbox/zygote/base.h"
#include "sandbox/zygote/broker.h"
#include "sandbox/zygote/cgroup.h"
#include "sandbox/zygote/diagnose.h"
#include "sandbox/zygote/init.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/rehearsal.h"
#include "sandbox/zygote/report.h"
#include "sandbox/zygote/say.h"
#include "sandbox/zygote/stage.h"
#include "sandbox/zygote/view.h"
#include "sandbox/zygote/zygote.h"
#include "settings/settings.h"

int namespace_open(const char *kind, struct error *err)
{
    scoped_text path = text_format("/proc/self/ns/%s", kind);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? error_set(err, errno, "open %s", path) : fd;
}

int zygote_return_to_own_mounts(const struct zygote *zygote, struct error *err)
{
    return setns(zygote->mounts, CLONE_NEWNS) < 0 ? error_set(err, errno, "leave a call's mount namespace")
                                                  : 0;
}

static struct zygote_call *waiting_init(const struct zygote *zygote)
{
    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++)
        if (call->is_waiting && call->plan.walls.length == 0)
            return call;
    return NULL;
}

/* Leaves the zygote in the call's mount namespace, which it makes itself so that it can add masks later. */
static int start_init(struct zygote *zygote, struct error *err)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel to the init");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];

    if (unshare(CLONE_NEWNS) < 0)
        return error_set(err, errno, "make a mount namespace");

    scoped_fd mounts = namespace_open("mnt", err);

    if (mounts < 0)
        return mounts;

    scoped_fd activity_fd = memfd_create("activity", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* A broker that shrank the file would crash those that read it. */
    struct activity *activity = activity_fd < 0 || ftruncate(activity_fd, sizeof *activity) < 0 ||
                                        fcntl(activity_fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0
                                    ? NULL
                                    : activity_map(activity_fd);

    if (!activity)
        return error_set(err, errno, "make the call's record");

    const pid_t init = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, NULL, NULL, NULL, NULL);

    if (init < 0) {
        (void)error_set(err, errno, "make a PID namespace");
        munmap(activity, sizeof *activity);
        return error_result(err);
    }
    if (init == 0) {
        fd_drop(&ours);
        init_run(&zygote->template, theirs, zygote->inits_started, activity);
    }
    *ARRAY_APPEND(zygote->calls, zygote->call_count) =
        (struct zygote_call){.id = -1,
                             .init = init,
                             .mounts = fd_take(&mounts),
                             .orders = fd_take(&ours),
                             .is_waiting = true,
                             .serial = zygote->inits_started++,
                             .activity_fd = fd_take(&activity_fd),
                             .activity = activity,
                             .link = -1,
                             .packed = -1,
                             .channel = -1,
                             .setup = -1,
                             .mount_requests = -1};
    return 0;
}

int zygote_start_init(struct zygote *zygote, struct error *err)
{
    const bool started = start_init(zygote, err) == 0;

    return zygote_return_to_own_mounts(zygote, err) < 0 ? error_result(err) : started;
}

int zygote_prepare(struct zygote *zygote, struct error *err)
{
    return waiting_init(zygote) ? 1 : zygote_start_init(zygote, err);
}

void zygote_dismiss(struct zygote_call *waiting)
{
    kill(waiting->init, SIGKILL);
    waiting->is_waiting = false;
}

static bool has_running_call(const struct zygote *zygote)
{
    for (const struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++)
        if (call->id >= 0 && call->init)
            return true;
    return false;
}

/* The places of the workspace and the toolchains are needed again at once, so they stay. Returns
 * whether there are others. */
static bool note_mount_points(const struct zygote *zygote, const struct call_plan *plan)
{
    const struct mount_entry *const end = plan->mounts.items + plan->mounts.count;
    const struct mount_entry *home = plan->mounts.items;
    bool found = false;

    while (home < end && !text_equal(home->source, STAGE_HOME))
        home++;
    for (const struct mount_entry *entry = home; entry < end; entry++)
        if ((entry->kind == MOUNT_LINK ||
             (entry->flags & (MOUNT_IN_PRIVATE | MOUNT_OPTIONAL)) == MOUNT_IN_PRIVATE) &&
            path_below(entry->target, home->target) && !path_is_within(plan->workdir, entry->target)) {
            private_home_note_mount_point(zygote->home, path_below(entry->target, home->target));
            found = true;
        }
    return found;
}

/* A waiting init lacks any id mapping or overlay that is made after its start, so it is then replaced. */
static int prepare_mounts(struct zygote *zygote, const struct call_plan *plan, struct error *err)
{
    struct identity *identity = &zygote->template.identity;
    const size_t known = identity->mapping_count;

    if (!has_running_call(zygote))
        stage_drop_other_overlays(&plan->mounts, &zygote->layers);

    const int added = stage_add_overlays(identity, &plan->mounts, &zygote->layers, err);
    struct zygote_call *waiting = waiting_init(zygote);

    for (size_t i = 0; i < plan->mounts.count; i++)
        tree_prepare(identity, plan->mounts.items[i].source, plan->mounts.items[i].flags);
    if ((added != 0 || identity->mapping_count > known) && waiting)
        zygote_dismiss(waiting);
    return added;
}

/* May take the plan. Returns as zygote_start_init does. */
static int choose_init(struct zygote *zygote, struct call_plan *plan, struct zygote_call **ret,
                       struct error *err)
{
    if (rehearsal_take(zygote, plan, ret, err) < 0)
        return error_result(err);
    if (*ret)
        return 1;
    base_add_to_call(&zygote->template.base, plan);

    const int prepared = prepare_mounts(zygote, plan, err) < 0 ? 0 : zygote_prepare(zygote, err);

    if (prepared > 0) {
        *ret = waiting_init(zygote);
        (*ret)->has_places_in_home = note_mount_points(zygote, plan);
        (*ret)->plan = *plan;
        *plan = (struct call_plan){0};
    }
    return prepared;
}

static int send_order(const struct zygote *zygote, struct zygote_call *call, const struct message *message,
                      struct error *err)
{
    const int fds[] = {message->fds[0], zygote->network, message->fds[1]};
    cJSON *order = json_typed("order");

    call->cgroup = call->plan.memory_mb ? cgroup_confine(call->init, call->plan.memory_mb) : NULL;
    json_set_flag(order, "has_cgroup", call->cgroup != NULL);
    return plan_say(call->orders, order, fds, ARRAY_COUNT(fds), err);
}

int zygote_call(struct zygote *zygote, struct message *message, struct error *err)
{
    SCOPED(call_plan_free) struct call_plan plan = {0};
    struct zygote_call *call = NULL;
    const int prepared =
        call_plan_unpack(message->fds[0], &plan, err) < 0 ? 0 : choose_init(zygote, &plan, &call, err);

    if (prepared <= 0 || send_order(zygote, call, message, err) < 0) {
        diagnose(err);
        plan_say_failed(message->fds[1], err, EXIT_NOTHING_RAN);
    }
    if (prepared <= 0)
        return prepared;
    call->id = json_integer(message->body, "call", -1);
    call->is_waiting = false;
    call->link = fd_take(&message->fds[1]);
    call->packed = fd_take(&message->fds[0]);
    if (message->fd_count == 4) {
        call->channel = fd_take(&message->fds[2]);
        call->setup = fd_take(&message->fds[3]);
    }
    zygote->calls_ordered++;
    return 0;
}

void zygote_hear_init(struct zygote *zygote, struct zygote_call *call)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message message = {0};
    struct error err;

    if (message_receive(&reader, call->orders, 0, &message, &err) == 0 && message.fd_count == 1 &&
        call->init &&
        broker_start(zygote, call, message.fds[0], json_text_or(message.body, "pending", "-"), &err) < 0)
        kill(call->init, SIGKILL);
    fd_drop(&call->orders);
}

static int mask_call(const struct zygote *zygote, struct message *message, struct error *err)
{
    SCOPED(call_plan_free) struct call_plan plan = {0};

    if (call_plan_unpack(message->fds[0], &plan, err) < 0)
        return error_result(err);
    for (const struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++) {
        if (call->id != json_integer(message->body, "call", -1))
            continue;
        if (setns(call->mounts, CLONE_NEWNS) < 0)
            return error_set(err, errno, "enter a call's mount namespace");
        return view_mask(&plan.masks, err);
    }
    return 0;
}

int zygote_mask(struct zygote *zygote, struct message *message, struct error *err)
{
    const int masked = mask_call(zygote, message, err);

    if (zygote_return_to_own_mounts(zygote, err) < 0)
        return error_result(err);
    if (masked == 0)
        return plan_say(HELPER_CHANNEL_FD, json_typed("covered"), NULL, 0, err);
    plan_say_failed(HELPER_CHANNEL_FD, err, EXIT_NOTHING_RAN);
    return 0;
}

/* The kernel has ended the rest of the call by now. */
static void note_init_end(struct zygote_call *call)
{
    struct ending ending = {.status = 128 + SIGKILL, .has_broker = true};

    call->init = 0;
    call->is_waiting = false;
    if (call->link >= 0 && call->activity->has_started && !call->activity->is_reported) {
        ending.limits_hit = cgroup_hit_limit(call->cgroup) ? SANDBOX_LIMIT_MEMORY : 0;
        report_end(call->link, &ending, call->activity);
    }
    shutdown(call->link, SHUT_RDWR); /* A waiting init may have inherited it. */
    if (call->cgroup)
        rmdir(call->cgroup);
}

/* A call never goes on without its broker. */
static void note_end(struct zygote *zygote, pid_t ended, int status)
{
    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++) {
        if (call->init == ended) {
            note_init_end(call);
        } else if (call->broker == ended) {
            call->broker = 0;
            call->needs_recovery = status != 0 && *call->plan.store && !call->is_recovering;
            if (call->init && status != 0)
                kill(call->init, SIGKILL);
        }
    }
}

/* Returns false while the call still has work to do. */
static bool finish_call(struct zygote *zygote, struct zygote_call *call)
{
    struct error unheard;

    if (call->init || call->broker)
        return false;
    if (call->needs_recovery) {
        call->needs_recovery = false;
        call->is_recovering = true;
        if (broker_start(zygote, call, -1, BROKER_RECOVER, &unheard) == 0)
            return false;
    }
    if (call->channel >= 0)
        plan_say(call->channel, json_typed("done"), NULL, 0, &unheard);

    int *fds[] = {&call->mounts,         &call->orders,      &call->channel, &call->setup,
                  &call->mount_requests, &call->activity_fd, &call->link};

    for (size_t i = 0; i < ARRAY_COUNT(fds); i++)
        fd_drop(fds[i]);
    munmap(call->activity, sizeof *call->activity);
    free(call->cgroup);
    return true;
}

static void plans_free(struct zygote_call *call)
{
    call_plan_free(&call->plan);
    fd_drop(&call->packed);
}

int zygote_reap(struct zygote *zygote, struct error *err)
{
    SCOPED(plans_free) struct zygote_call last = {.packed = -1};
    bool call_ended = false;
    int status = 0;

    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
        note_end(zygote, ended, status);
    for (size_t i = zygote->call_count; i-- > 0;) {
        struct zygote_call *call = &zygote->calls[i];

        if (!finish_call(zygote, call))
            continue;
        call_ended |= call->id >= 0 && !zygote->is_leaving;
        if (call->id >= 0 && !call->has_places_in_home && last.packed < 0)
            last = *call;
        else
            plans_free(call);
        *call = zygote->calls[--zygote->call_count];
    }
    if (!has_running_call(zygote))
        private_home_remove_mount_points(zygote->home);
    /* Spare inits are started only after a second call, so that a single run never pays for one, and only
     * when a call ends, so that they slow none. */
    if (!call_ended || zygote->calls_ordered < 2)
        return 0;
    if (last.packed >= 0 && rehearsal_start(zygote, &last, err) < 0)
        return error_result(err);
    return zygote_prepare(zygote, err) < 0 ? error_result(err) : 0;
}
