#include "cli/changes/trash.h"

#include <errno.h>
#include <stdio.h>

#include "common/file.h"
#include "common/random.h"
#include "common/tree.h"
#include "state/places.h"

enum {
    DAYS_MAX = 36500,
    DAY_SECONDS = 24 * 60 * 60,
};

int trash_move(int dir, const char *path, struct error *err)
{
    scoped_text trash = path_join(place_state(), "trash");
    char name[17];

    random_hex(name, sizeof name);

    scoped_text target = path_join(trash, name);

    if (folder_make(AT_FDCWD, trash, 0700, err) == 0 && renameat(dir, path, AT_FDCWD, target) == 0)
        return 0;
    return tree_remove(dir, path, err); /* It may lie on another file system. */
}

int trash_empty(struct error *err)
{
    scoped_text trash = path_join(place_state(), "trash");

    return tree_remove(AT_FDCWD, trash, err);
}

int days_parse(const char *text, uint64_t *ret, struct error *err)
{
    if (!text_to_number(text, DAYS_MAX, ret))
        return error_say(err, EINVAL, "--older-than takes a whole number of days up to %d, not \"%s\"",
                         DAYS_MAX, text);
    return 0;
}

bool is_older(time_t last_used, uint64_t days)
{
    return days == 0 || time(NULL) - last_used >= (time_t)(days * DAY_SECONDS);
}
