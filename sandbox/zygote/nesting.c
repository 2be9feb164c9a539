#include "sandbox/zygote/nesting.h"

#include <string.h>

#include "common/file.h"

static bool comes_after(const struct mount_entry *a, const struct mount_entry *b)
{
    if ((a->kind == MOUNT_LINK) != (b->kind == MOUNT_LINK))
        return a->kind == MOUNT_LINK;
    return strlen(a->target) > strlen(b->target);
}

/* A folder before what is inside it, and links last. At one path, what was added later lies on top. */
static void sort_mounts(struct mount_list *mounts)
{
    for (size_t i = 1; i < mounts->count; i++) {
        const struct mount_entry moving = mounts->items[i];
        size_t to = i;

        for (; to > 0 && comes_after(&mounts->items[to - 1], &moving); to--)
            mounts->items[to] = mounts->items[to - 1];
        mounts->items[to] = moving;
    }
}

static void settle_in_nearest(struct mount_entry *inner, const struct mount_entry *outer,
                              struct mount_list *masks)
{
    if (text_equal(outer->source, STAGE_HOME) || text_equal(outer->source, STAGE_TMP))
        inner->flags |= MOUNT_IN_PRIVATE;
    /* Covers go by path, so the way to a mount must hold still. */
    if ((outer->flags & MOUNT_WRITABLE) && !(inner->flags & MOUNT_OPTIONAL))
        mount_list_pin_between(masks, outer->target, inner->target);
}

void nesting_arrange(struct mount_list *mounts, struct mount_list *masks)
{
    sort_mounts(mounts);
    for (size_t i = 0; i < mounts->count && mounts->items[i].kind != MOUNT_LINK; i++) {
        struct mount_entry *inner = &mounts->items[i];
        bool nearest = true;

        for (size_t k = i; k-- > 0;) {
            struct mount_entry *outer = &mounts->items[k];

            if (!path_is_within(inner->target, outer->target))
                continue;
            if (nearest)
                settle_in_nearest(inner, outer, masks);
            nearest = false;
            /* Landlock's rights reach down into a mount from those around it. */
            if (!(inner->flags & MOUNT_SOCKETS))
                outer->flags &= ~(uint64_t)MOUNT_SOCKETS;
        }
    }
}
