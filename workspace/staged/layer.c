#include "workspace/staged/layer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/tree.h"
#include "common/workspace_view.h"
#include "workspace/files/attributes.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/git/index.h"

#define BASE "base"

enum {
    LAYER_VERSION = 2,
    BASE_BYTES_MAX = 2000 * 1024 * 1024,
};

static void remember(struct layer *layer, char side, const char *below, const struct stamp *stamp,
                     uint64_t fingerprint)
{
    struct base_entry *entry = map_get(&layer->base, below);

    if (!entry)
        map_put(&layer->base, below, entry = NEW(struct base_entry));
    *(side == 'H' ? &entry->host : &entry->upper) = *stamp;
    entry->has_upper |= side != 'H';
    *(side == 'H' ? &entry->fingerprint : &entry->upper_fingerprint) = fingerprint;
}

void layer_add_line(struct layer *layer, char side, const char *below, const struct stamp *stamp,
                    uint64_t fingerprint)
{
    buffer_append(&layer->lines, (char[]){side, ' '}, 2);
    stamp_print(&layer->lines, stamp);
    number_print(&layer->lines, fingerprint);
    bytes_encode(&layer->lines, below);
    buffer_add(&layer->lines, "\n");
}

uint64_t layer_fingerprint(int dir, const char *name, const struct stamp *stamp)
{
    if (!S_ISDIR(stamp->mode))
        return S_ISREG(stamp->mode) && *name ? git_index_fingerprint(dir, name) : 0;

    scoped_fd folder = handle_open(dir, name);
    scoped_text attributes = attributes_read(folder);
    uint64_t fingerprint = 0;

    fingerprint_add(&fingerprint, attributes, attributes ? strlen(attributes) : 0);
    return fingerprint;
}

void layer_note_host(struct layer *layer, const char *below, int dir, const char *name)
{
    struct stamp stamp;

    stamp_take(dir, name, &stamp);
    layer_add_line(layer, 'H', below, &stamp, layer_fingerprint(dir, name, &stamp));
}

void layer_note_upper(struct layer *layer, const char *below, const struct stamp *stamp)
{
    scoped_fd folder = S_ISDIR(stamp->mode) && *below ? open_beneath(layer->upper, below, O_PATH, 0) : -1;

    layer_add_line(layer, 'U', below, stamp, folder < 0 ? 0 : layer_fingerprint(folder, "", stamp));
}

/* A line that a crash cut short is left out. */
static int read_base(struct layer *layer, struct error *err)
{
    scoped_text path = path_join(layer->folder, BASE);
    scoped_buffer text = {0};

    if (file_read(AT_FDCWD, path, BASE_BYTES_MAX, &text, err) < 0)
        return error_say(err, EIO, "%s can't be read", path);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;) {
        char *fields = line[0] && line[1] ? line + 2 : line;
        uint64_t fingerprint = 0;
        struct stamp stamp;

        if (stamp_parse(&fields, &stamp) && number_parse(&fields, &fingerprint))
            remember(layer, line[0], bytes_decode(fields), &stamp, fingerprint);
    }
    return 0;
}

int layer_save_rules(const char *folder, const char *root, const cJSON *rules, struct error *err)
{
    scoped_text path = path_join(folder, LAYER_ORIGIN);
    scoped_json origin = cJSON_CreateObject();

    json_set_integer(origin, "version", LAYER_VERSION);
    json_set_bytes(origin, "root", root);
    json_set(origin, "rules", json_copy(rules));

    const int result = record_write(AT_FDCWD, path, origin);

    return result < 0 ? error_set(err, -result, "write %s", path) : 0;
}

int layer_save(struct layer *layer, struct error *err)
{
    scoped_text path = path_join(layer->folder, BASE);
    scoped_fd fd = or_errno(open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    int result = fd < 0 ? fd : fd_write_all(fd, "\n", 1);

    if (result < 0 || (result = fd_write_all(fd, buffer_text(&layer->lines), layer->lines.length)) < 0)
        return error_set(err, -result, "write %s", path);
    buffer_free(&layer->lines);
    return 0;
}

int layer_open(struct layer *layer, const char *folder, struct error *err)
{
    scoped_text path = path_join(folder, LAYER_ORIGIN);
    scoped_text upper = path_join(folder, LAYER_UPPER);
    scoped_json origin = NULL;

    if (store_read_versions(AT_FDCWD, path, LAYER_VERSION, RECORD_BYTES_MAX, &origin, err) < 0)
        return error_result(err);

    const bool is_old = json_integer(origin, "version", 0) == 1;

    *layer = (struct layer){text_copy(folder),
                            is_old ? json_bytes(json_get(origin, "rules"), "workspace")
                                   : json_bytes(origin, "root"),
                            json_copy(json_get(origin, "rules")), handle_open(AT_FDCWD, upper)};
    if (!layer->root || layer->root[0] != '/' || !layer->rules || layer->upper < 0)
        return error_say(err, EBADMSG, "%s is damaged", folder);
    if (is_old && (layer_convert(layer, origin, err) < 0 || layer_save(layer, err) < 0 ||
                   layer_save_rules(folder, layer->root, layer->rules, err) < 0))
        return error_result(err);
    return read_base(layer, err);
}

void layer_free(struct layer *layer)
{
    pointer_drop(&layer->folder);
    pointer_drop(&layer->root);
    json_drop(&layer->rules);
    fd_drop(&layer->upper);
    map_free(&layer->base, free);
    buffer_free(&layer->lines);
}

void layers_find(const char *top, struct strings *into)
{
    scoped_strings names = {0};

    strings_add(&names, "");
    folder_list(AT_FDCWD, top, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text folder = path_join(top, names.items[i]);
        scoped_text origin = path_join(folder, LAYER_ORIGIN);

        if (!text_equal(names.items[i], LAYER_UPPER) && access(origin, F_OK) == 0)
            strings_add(into, folder);
    }
}

/* Renamed first, since half an upper folder would read as other changes. */
int layers_remove(const char *top, struct error *err)
{
    scoped_text spent = text_format("%s.spent", top);

    if (tree_remove(AT_FDCWD, spent, err) < 0)
        return error_result(err);
    if (rename(top, spent) < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "remove %s", top);
    return tree_remove(AT_FDCWD, spent, err);
}
