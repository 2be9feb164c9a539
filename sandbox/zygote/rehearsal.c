#include "sandbox/zygote/rehearsal.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/say.h"
#include "sandbox/zygote/view.h"

enum {
    REHEARSALS_MAX = 2, /* An agent's shell and its file tools have different walls. */
    BUILD_MS = 1000,
};

static bool is_rehearsal(const struct zygote_call *call)
{
    return call->is_waiting && call->plan.walls.length > 0;
}

static struct zygote_call *find(const struct zygote *zygote, const struct buffer *walls)
{
    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++)
        if (call->is_waiting && call->plan.walls.length == walls->length &&
            memcmp(call->plan.walls.data, walls->data, walls->length) == 0)
            return call;
    return NULL;
}

static void make_room(struct zygote *zygote)
{
    struct zygote_call *oldest = NULL;
    unsigned count = 0;

    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++) {
        if (is_rehearsal(call)) {
            count++;
            oldest = oldest && oldest->serial < call->serial ? oldest : call;
        }
    }
    if (count >= REHEARSALS_MAX)
        zygote_dismiss(oldest);
}

/* An overlay's layers go when its call ends, and a cgroup has to come before the walls. */
static bool can_be_rehearsed(const struct zygote *zygote, const struct call_plan *plan)
{
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_OVERLAY)
            return false;
    return zygote->template.can_listen && !plan->memory_mb;
}

int rehearsal_start(struct zygote *zygote, struct zygote_call *ended, struct error *err)
{
    if (!can_be_rehearsed(zygote, &ended->plan) || find(zygote, &ended->plan.walls))
        return 0;
    make_room(zygote);

    const int started = zygote_start_init(zygote, err);

    if (started <= 0)
        return started;

    struct zygote_call *call = &zygote->calls[zygote->call_count - 1];

    call->plan = ended->plan;
    ended->plan = (struct call_plan){0};
    if (plan_say(call->orders, json_typed("rehearse"), (int[]){ended->packed, zygote->network}, 2, err) < 0)
        zygote_dismiss(call);
    return 0;
}

/* Zeroed if nothing is there. */
static struct statx look_at(const char *path)
{
    scoped_fd place = place_open(AT_FDCWD, path);
    struct statx found = {0};

    if (place >= 0)
        statx(place, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_UID | STATX_GID, &found);
    return found;
}

/* A mount falls off a file that the host replaces, and follows one that is renamed. */
static bool is_current(const struct identity *identity, const struct mount_entry *entry,
                       const struct statx *source)
{
    if (entry->kind != MOUNT_LINK && entry->kind != MOUNT_TEXT && entry->kind != MOUNT_BIND)
        return true;

    const struct statx shown = look_at(entry->target);
    const bool is_mounted = shown.stx_attributes & STATX_ATTR_MOUNT_ROOT;

    if (entry->kind != MOUNT_BIND)
        return entry->kind == MOUNT_LINK ? shown.stx_mask : is_mounted || !shown.stx_mask;
    if (!source->stx_mask)
        return entry->flags & MOUNT_OPTIONAL && !is_mounted;
    /* Root's mapping is for the owner that the folder had. */
    if (identity->kind == IDENTITY_SPARE && entry->flags & MOUNT_USERS && !(entry->flags & MOUNT_OPTIONAL) &&
        (shown.stx_uid != identity->uid || shown.stx_gid != identity->gid))
        return false;
    return is_mounted && shown.stx_ino == source->stx_ino && shown.stx_dev_major == source->stx_dev_major &&
           shown.stx_dev_minor == source->stx_dev_minor;
}

/* The base is as old in every waiting init, and only its texts are renewed for a call. */
static bool needs_check(const struct mount_entry *entry)
{
    return !(entry->flags & MOUNT_IN_BASE) || entry->kind == MOUNT_TEXT;
}

static bool await_walls(struct zygote_call *call, int timeout_ms)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message built = {0};

    if (!call->has_walls &&
        message_receive(&reader, call->orders, timeout_ms, &built, &(struct error){0}) == 0)
        call->has_walls = text_equal(built.type, "built");
    return call->has_walls;
}

/* May leave the zygote in the call's mount namespace. */
static bool shows_host(const struct zygote *zygote, const struct zygote_call *call)
{
    const struct identity *identity = &zygote->template.identity;
    const struct mount_list *mounts = &call->plan.mounts;
    SCOPED(pointer_drop) struct statx *sources = must_allocate(mounts->count + 1, sizeof *sources);

    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].kind == MOUNT_BIND && needs_check(&mounts->items[i]))
            sources[i] = look_at(mounts->items[i].source);
    if (setns(call->mounts, CLONE_NEWNS) < 0)
        return false;
    for (size_t i = 0; i < mounts->count; i++)
        if (needs_check(&mounts->items[i]) && !is_current(identity, &mounts->items[i], &sources[i]))
            return false;
    return is_current(identity, &(struct mount_entry){MOUNT_TEXT, .target = VIEW_RESOLVER}, NULL);
}

int rehearsals_check(struct zygote *zygote, UNUSED struct message *message, struct error *err)
{
    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++) {
        if (!is_rehearsal(call) || !await_walls(call, 0))
            continue;
        if (!shows_host(zygote, call))
            zygote_dismiss(call);
        if (zygote_return_to_own_mounts(zygote, err) < 0)
            return error_result(err);
    }
    return 0;
}

/* One that was still building when the call was launched has yet to be checked. */
static bool enter_checked(const struct zygote *zygote, struct zygote_call *call)
{
    if (call->has_walls)
        return setns(call->mounts, CLONE_NEWNS) == 0;
    return await_walls(call, BUILD_MS) && shows_host(zygote, call);
}

int rehearsal_take(struct zygote *zygote, const struct call_plan *plan, struct zygote_call **ret,
                   struct error *err)
{
    if (!(*ret = find(zygote, &plan->walls)))
        return 0;
    if (!enter_checked(zygote, *ret) || view_mask(&plan->masks, &(struct error){0}) < 0) {
        zygote_dismiss(*ret);
        *ret = NULL;
    }
    return zygote_return_to_own_mounts(zygote, err);
}
