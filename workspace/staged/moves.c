/* An overlay has a moved file as a removal and an addition. The two agree in size, time and content. */
#include "common/fd.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/staged/staged.h"

/* What a removal takes away, or what another change brings. NULL for a folder. */
static const struct stamp *moved_file(const struct staged_change *change)
{
    const struct stamp *stamp = change->after.mode ? &change->after : &change->before;

    return S_ISREG(stamp->mode) || S_ISLNK(stamp->mode) ? stamp : NULL;
}

static char *outline(const struct staged_change *change, bool is_addition)
{
    const struct stamp *stamp = moved_file(change);

    return stamp ? text_format("%d %ju %ju", is_addition, (uintmax_t)stamp->size, (uintmax_t)stamp->modified)
                 : NULL;
}

static char *identify(const struct staged_change *change, const struct roots *roots, bool with_name)
{
    scoped_fd file = change->after.mode ? staged_open_content(change) : roots_open(roots, change->path);
    scoped_text stamp = outline(change, false);
    char digest[DIGEST_SIZE];

    return content_digest(file, digest) < 0
               ? NULL
               : text_format("%s %s %s", stamp, digest, with_name ? path_name(change->path) : "");
}

static void pair(struct staged *staged, const struct roots *roots, const struct map *outlines, bool by_name)
{
    scoped_set removed = {0};

    for (int is_addition = 0; is_addition <= 1; is_addition++)
        for (struct staged_change *change = staged->changes; change < staged->changes + staged->count;
             change++) {
            scoped_text other = change->partner || (change->after.mode != 0) != is_addition
                                    ? NULL
                                    : outline(change, !is_addition);
            scoped_text key = other && map_get(outlines, other) ? identify(change, roots, by_name) : NULL;

            if (key && !is_addition)
                map_put(&removed, key, change);
            else if (key && (change->partner = map_remove(&removed, key)))
                change->partner->partner = change;
        }
}

void staged_pair_moves(struct staged *staged, const struct roots *roots)
{
    scoped_set outlines = {0};

    for (size_t i = 0; i < staged->count; i++) {
        scoped_text key = outline(&staged->changes[i], staged->changes[i].after.mode);

        if (key)
            set_add(&outlines, key);
    }
    pair(staged, roots, &outlines, true);
    pair(staged, roots, &outlines, false);
}

bool staged_is_rename(const struct staged_change *change)
{
    const struct staged_change *addition = change->after.mode ? change : change->partner;

    return change->partner && !addition->before.mode && !change->refusal && !change->partner->refusal;
}
