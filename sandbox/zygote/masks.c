#include <errno.h>
#include <fcntl.h>

#include "common/fd.h"
#include "sandbox/zygote/mounts.h"
#include "sandbox/zygote/view.h"

static bool is_gone(int place)
{
    return place == -ENOENT || place == -ENOTDIR;
}

static int lay_read_only(const char *source, int place)
{
    scoped_fd found = place_open(AT_FDCWD, source);
    scoped_fd laid = found < 0 ? -EIO : tree_lay(found, place, true);

    return laid < 0 ? laid : 0;
}

static int hide(const struct mount_entry *mask, int place)
{
    scoped_text stand_in = text_format(VIEW_STAND_INS "/%s", mask->source);

    return lay_read_only(*mask->source      ? stand_in
                         : is_folder(place) ? VIEW_EMPTY_FOLDER
                                            : VIEW_EMPTY_FILE,
                         place);
}

/* A folder can't be renamed while it is a mount point anywhere in the namespace. Binding it on itself would
 * do, but files could then be neither moved nor linked across its edge. So pinned folders are piled up out of
 * sight, each the mount point of the next, and *pile is the topmost. */
static int pin(const char *path, int *pile)
{
    scoped_fd place = place_open(AT_FDCWD, path);

    if (place < 0)
        return is_gone(place) ? 0 : place;
    if (!is_folder(place)) {
        scoped_fd laid = tree_lay(place, place, false);

        return laid < 0 ? laid : 0;
    }

    scoped_fd top = *pile >= 0 ? fd_take(pile) : place_open(AT_FDCWD, VIEW_PINS);

    *pile = top < 0 ? top : tree_lay(place, top, false);
    return *pile < 0 ? *pile : 0;
}

static int pin_all(const struct mount_list *masks, struct error *err)
{
    scoped_fd pile = -1;

    for (const struct mount_entry *mask = masks->items; mask < masks->items + masks->count; mask++) {
        const int pinned = mask->kind == MASK_PIN ? pin(mask->target, &pile) : 0;

        if (pinned < 0)
            return error_set(err, -pinned, "pin %s against renaming", mask->target);
    }

    const int closed = pile < 0 ? 0 : lay_read_only(VIEW_EMPTY_FOLDER, pile);

    return closed < 0 ? error_set(err, -closed, "pin folders against renaming") : 0;
}

static int mask_one(const struct mount_entry *mask)
{
    scoped_fd place = place_open(AT_FDCWD, mask->target);

    if (place < 0)
        return is_gone(place) ? 0 : place;
    if (mask->kind == MASK_HIDE)
        return hide(mask, place);

    scoped_fd laid = tree_lay(place, place, true);

    return laid < 0 ? laid : 0;
}

int view_mask(const struct mount_list *masks, struct error *err)
{
    if (pin_all(masks, err) < 0) /* First: pins copy the mounts below them, and there are fewest now. */
        return error_result(err);
    for (const struct mount_entry *mask = masks->items; mask < masks->items + masks->count; mask++) {
        const int masked = mask->kind == MASK_PIN ? 0 : mask_one(mask);

        /* The host may have replaced the file just now, and the survey then asks again. */
        if (masked < 0 && masked != -ENOENT)
            return error_set(err, -masked, "protect %s", mask->target);
    }
    return 0;
}
