/* A layer of version 1 has no base, only its start time and the modes of the files that it replaced. */
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/files/place.h"
#include "workspace/files/record.h"
#include "workspace/git/index.h"
#include "workspace/staged/layer.h"

struct conversion {
    struct layer *layer;
    uint64_t began;
    struct map folders; /* Those whose mode is on record. */
    char *moved;        /* The folder that the walk is in, if the user moved it there. */
};

/* Moving a folder sets only one of its times, and none below it. */
static int visit(void *context, int dir, const char *below, const struct stamp *stamp)
{
    struct conversion *conversion = context;
    const bool is_moved = conversion->moved && path_is_within(below, conversion->moved);
    const bool has_changed = stamp->changed > conversion->began;

    if (S_ISDIR(stamp->mode) && !is_moved && has_changed && stamp->modified <= conversion->began) {
        free(conversion->moved);
        conversion->moved = text_copy(below);
    }
    if (!S_ISDIR(stamp->mode) && (is_moved || has_changed))
        layer_add_line(conversion->layer, 'H', below, &(struct stamp){.mode = stamp->mode}, 0);
    else if (!map_get(&conversion->folders, below))
        layer_add_line(conversion->layer, 'H', below, stamp, git_index_fingerprint(dir, path_name(below)));
    return S_ISDIR(stamp->mode) && faccessat(dir, path_name(below), R_OK | X_OK, AT_EACCESS) < 0 ? WALK_SKIP
                                                                                                 : 0;
}

int layer_convert(struct layer *layer, const cJSON *origin, struct error *err)
{
    struct conversion conversion = {layer};
    scoped_fd top = path_open(layer->root, O_PATH | O_DIRECTORY);
    const cJSON *row;

    if (!text_to_number(json_text_or(origin, "began_ns", ""), INT64_MAX, &conversion.began))
        return error_say(err, EBADMSG, "%s is damaged", layer->folder);
    cJSON_ArrayForEach(row, json_get(origin, "modes")) {
        scoped_text below = json_bytes(row, "path");
        const struct stamp stamp = {.mode = (mode_t)json_integer(row, "mode", 0)};

        if (below)
            layer_add_line(layer, 'H', below, &stamp, 0);
        if (below && S_ISDIR(stamp.mode))
            set_add(&conversion.folders, below);
    }

    const int result = top < 0 ? top : walk_folder(top, ".", "", visit, &conversion);

    set_free(&conversion.folders);
    free(conversion.moved);
    return result < 0 ? error_set(err, -result, "read %s", layer->root) : 0;
}
