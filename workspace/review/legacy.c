/* Version 1's quarantine: ENVIRONMENT/quarantine/TIME/ holds an `item`, and about.json with its "path". */

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/review/parts.h"
#include "workspace/store/replace.h"

#define ITEM "item"

int legacy_open(const struct legacy_item *item)
{
    scoped_text path = path_join(item->folder, ITEM);

    return handle_open(AT_FDCWD, path);
}

int legacy_find(struct review *review, const char *environment, struct error *err)
{
    scoped_text top = path_join(environment, "quarantine");
    scoped_strings names = {0};

    folder_list(AT_FDCWD, top, &names);
    for (size_t i = names.count; i-- > 0;) {
        scoped_text folder = path_join(top, names.items[i]);
        scoped_text about_path = path_join(folder, "about.json");
        scoped_fd item = legacy_open(&(struct legacy_item){folder});
        scoped_json about = NULL;

        if (item < 0)
            continue;
        if (store_read_versions(AT_FDCWD, about_path, 1, RECORD_BYTES_MAX, &about, err) < 0)
            return error_result(err);

        scoped_text path = json_bytes(about, "path");

        if (!path || path[0] != '/')
            return error_say(err, EBADMSG, "%s is damaged", about_path);
        *ARRAY_APPEND(review->legacy, review->legacy_count) = (struct legacy_item){TAKE(folder), TAKE(path)};
    }
    return 0;
}

static int put_back(struct recorder *recorder, int source, const char *path, const struct stamp *stamp)
{
    scoped_place place = NO_PLACE;
    const int found = place_find(&recorder->store->roots, path, &place);

    if (found < 0)
        return found;
    return S_ISDIR(stamp->mode) ? mkdir_recorded(recorder, &place, (stamp->mode & ACCESSPERMS) | S_IRWXU)
                                : replace_with_copy(recorder, &place, source, NULL);
}

static int put_entry_back(void *recorder, int dir, const char *path, const struct stamp *stamp)
{
    scoped_fd source = handle_open(dir, path_name(path));

    return put_back(recorder, source, path, stamp);
}

int legacy_put_back(const struct legacy_item *item, struct recorder *recorder)
{
    scoped_fd source = legacy_open(item);
    struct stamp stamp;
    int result = stamp_take(source, "", &stamp);

    if (result == 0 && (result = put_back(recorder, source, item->path, &stamp)) == 0 && S_ISDIR(stamp.mode))
        result = walk_folder(source, ".", item->path, put_entry_back, recorder);
    return result;
}
