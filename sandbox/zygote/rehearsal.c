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

/* Returns the packed plan without what an order still can change, and puts the same bytes into `bytes`. */
static int pack_walls(const struct call_plan *plan, struct buffer *bytes)
{
    struct call_plan walls = *plan;

    walls.argv = (struct strings){0};
    walls.masks = (struct mount_list){0};
    walls.workdir = NULL;
    walls.needs_broker = false;

    scoped_fd packed = call_plan_pack(&walls, &(struct error){0});

    return packed < 0 || lseek(packed, 0, SEEK_SET) < 0 || fd_read_all(packed, MESSAGE_BYTES_MAX, bytes) < 0
               ? -1
               : fd_take(&packed);
}

static struct zygote_call *find(const struct zygote *zygote, const struct buffer *walls)
{
    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++)
        if (call->is_waiting && call->walls.length == walls->length &&
            memcmp(call->walls.data, walls->data, walls->length) == 0)
            return call;
    return NULL;
}

static void make_room(struct zygote *zygote)
{
    struct zygote_call *oldest = NULL;
    unsigned count = 0;

    for (struct zygote_call *call = zygote->calls; call < zygote->calls + zygote->call_count; call++) {
        if (call->is_waiting && call->walls.length > 0) {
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

int rehearsal_start(struct zygote *zygote, const struct call_plan *plan, struct error *err)
{
    scoped_buffer walls = {0};
    scoped_fd packed = can_be_rehearsed(zygote, plan) ? pack_walls(plan, &walls) : -1;

    if (packed < 0 || find(zygote, &walls))
        return 0;
    make_room(zygote);

    const int started = zygote_start_init(zygote, err);

    if (started <= 0)
        return started;

    struct zygote_call *call = &zygote->calls[zygote->call_count - 1];

    call->walls = walls;
    walls = (struct buffer){0};
    if (plan_say(call->orders, json_typed("rehearse"), (int[]){packed, zygote->network}, 2, err) < 0)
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

/* May leave the zygote in the call's mount namespace. */
static bool complete_view(const struct zygote *zygote, const struct zygote_call *call,
                          const struct call_plan *plan)
{
    const struct identity *identity = &zygote->template.identity;
    const struct mount_list *mounts = &plan->mounts;
    SCOPED(pointer_drop) struct statx *sources = must_allocate(mounts->count + 1, sizeof *sources);
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message built = {0};
    struct error unheard;

    if (message_receive(&reader, call->orders, BUILD_MS, &built, &unheard) < 0 ||
        !text_equal(built.type, "built"))
        return false;
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].kind == MOUNT_BIND && needs_check(&mounts->items[i]))
            sources[i] = look_at(mounts->items[i].source);
    if (setns(call->mounts, CLONE_NEWNS) < 0)
        return false;
    for (size_t i = 0; i < mounts->count; i++)
        if (needs_check(&mounts->items[i]) && !is_current(identity, &mounts->items[i], &sources[i]))
            return false;
    return is_current(identity, &(struct mount_entry){MOUNT_TEXT, .target = VIEW_RESOLVER}, NULL) &&
           view_mask(&plan->masks, &unheard) == 0;
}

int rehearsal_take(struct zygote *zygote, const struct call_plan *plan, struct zygote_call **ret,
                   struct error *err)
{
    scoped_buffer walls = {0};
    scoped_fd packed = zygote->calls_ordered > 1 ? pack_walls(plan, &walls) : -1;

    if (!(*ret = packed < 0 ? NULL : find(zygote, &walls)))
        return 0;
    if (!complete_view(zygote, *ret, plan)) {
        zygote_dismiss(*ret);
        *ret = NULL;
    }
    return zygote_return_to_own_mounts(zygote, err);
}
