#include "workspace/store/replace.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/random.h"
#include "workspace/files/attributes.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/pipes.h"

static int note_result(struct recorder *recorder, struct place *place, bool is_new)
{
    place_refresh(place);
    recorder_now(recorder, place->path, place->stamp.mode ? &place->stamp : NULL, is_new);
    return 0;
}

/* The draft gets a name that no file has. It is on record too, so that undo takes it away after a crash. */
static int begin_draft(struct recorder *recorder, const struct place *place)
{
    struct stamp taken;

    while (!*recorder->draft || (stamp_take(place->dir, recorder->draft, &taken) == 0 && taken.mode))
        random_hex(stpcpy(recorder->draft, DRAFT_PREFIX), sizeof recorder->draft - strlen(DRAFT_PREFIX));

    scoped_text path = text_format("%.*s%s", (int)(place->name - place->path), place->path, recorder->draft);
    const int touched = recorder_touch(recorder, path, &(struct stamp){0});

    return touched < 0 ? touched : recorder_touch(recorder, place->path, &place->stamp);
}

static void give_mode_and_time(int dir, const char *name, const struct stamp *stamp)
{
    stamp_apply_time(stamp, dir, name);
    if (!S_ISLNK(stamp->mode) && fchmodat(dir, name, stamp->mode & ALLPERMS, 0) < 0)
        return; /* Some file systems have no modes. */
}

static int finish_draft(struct recorder *recorder, struct place *place, const struct stamp *original)
{
    struct stamp draft;
    int result = stamp_take(place->dir, recorder->draft, &draft);

    if (result == 0)
        result = recorder_keep(recorder, place, KEEP_BEFORE_REPLACE);
    if (result == 0 && (original || !recorder_is_for_call(recorder)))
        result = recorder_placing(recorder, &draft, original ? original : &draft);
    if (result == 0)
        result = or_errno(renameat(place->dir, recorder->draft, place->dir, place->name));
    /* Renaming a file over another of its names leaves both. */
    if (result < 0 || stamp_is_same_file(&draft, &place->stamp))
        unlinkat(place->dir, recorder->draft, 0);
    return result < 0 ? result : note_result(recorder, place, !original);
}

static int overwrite_root(struct recorder *recorder, struct place *place, int source,
                          const struct stamp *original)
{
    int result = prepare_for_writing(recorder, place, true);

    if (result == 0 && (result = content_overwrite(source, place->dir)) == 0 && original)
        result = recorder_placing(recorder, &place->stamp, original);
    return result;
}

int replace_with_copy(struct recorder *recorder, struct place *place, int source,
                      const struct stamp *original)
{
    if (place->dir < 0 || !*place->name)
        return place->dir < 0 ? place->dir : overwrite_root(recorder, place, source, original);

    int result = begin_draft(recorder, place);

    if (result < 0 || (result = content_copy(source, place->dir, recorder->draft, 0)) < 0)
        return result;
    pipe_mark_copy(recorder->store, source, place->dir, recorder->draft, place->path);
    if (original)
        give_mode_and_time(place->dir, recorder->draft, original);
    return finish_draft(recorder, place, original);
}

int replace_with_kept(struct recorder *recorder, struct place *place, const char *kept,
                      const struct stamp *original)
{
    const int undo = recorder->store->undo;
    struct stamp stamp;
    int result = stamp_take(undo, kept, &stamp);

    if (result == 0)
        result = recorder_touch(recorder, place->path, &place->stamp);
    if (result < 0)
        return result;
    if (stamp.mode != original->mode || stamp.modified != original->modified) {
        give_mode_and_time(undo, kept, original);
        stamp_take(undo, kept, &stamp);
    }
    if (!place->stamp.mode && recorder_placing(recorder, &stamp, original) == 0 &&
        linkat(undo, kept, place->dir, place->name, 0) == 0)
        return note_result(recorder, place, false);
    if (*place->name && begin_draft(recorder, place) == 0 &&
        linkat(undo, kept, place->dir, recorder->draft, 0) == 0)
        return finish_draft(recorder, place, original);

    scoped_fd source = handle_open(undo, kept);

    return replace_with_copy(recorder, place, source, original);
}

int overwrite_with_kept(struct recorder *recorder, struct place *place, const char *kept,
                        const struct stamp *original)
{
    scoped_fd source = handle_open(recorder->store->undo, kept);
    scoped_fd target = place_handle(place);
    scoped_text attributes = attributes_read(source);
    int result = keep_before_write(recorder, place);

    if (result < 0 || (result = content_overwrite(source, target)) < 0)
        return result;
    if (attributes)
        attributes_change(target, NULL, attributes);
    give_mode_and_time(place->dir, place->name, original);
    return (result = place_refresh(place)) < 0 ? result : recorder_placing(recorder, &place->stamp, original);
}

int keep_before_write(struct recorder *recorder, const struct place *place)
{
    const int result = recorder_touch(recorder, place->path, &place->stamp);

    return result < 0 ? result : recorder_keep(recorder, place, KEEP_BEFORE_WRITE);
}

int remove_recorded(struct recorder *recorder, struct place *place)
{
    int result = recorder_touch(recorder, place->path, &place->stamp);

    if (result == 0)
        result = recorder_keep(recorder, place, KEEP_BY_MOVING);
    if (result == 0)
        result = or_errno(unlinkat(place->dir, place->name, S_ISDIR(place->stamp.mode) ? AT_REMOVEDIR : 0));
    if (result < 0)
        return result;
    place->stamp = (struct stamp){0};
    recorder_now(recorder, place->path, NULL, false);
    return 0;
}

int mkdir_recorded(struct recorder *recorder, struct place *place, mode_t mode)
{
    int result = place->dir < 0 ? place->dir : recorder_touch(recorder, place->path, &place->stamp);

    if (result < 0 || (result = or_errno(mkdirat(place->dir, place->name, mode))) < 0)
        return result;
    adopt_owner(place->dir, place->name);
    return note_result(recorder, place, true);
}

int chmod_recorded(struct recorder *recorder, struct place *place, mode_t mode)
{
    if ((place->stamp.mode & ALLPERMS) == (mode & ALLPERMS))
        return 0;

    const int result = recorder_touch(recorder, place->path, &place->stamp);
    scoped_fd handle = result < 0 ? result : place_handle(place);

    if (handle < 0 || chmod(handle_path(handle).text, mode & ALLPERMS) < 0)
        return handle < 0 ? handle : -errno;
    return place_refresh(place);
}

int change_attributes_recorded(struct recorder *recorder, struct place *place, const char *from,
                               const char *to)
{
    const int result = recorder_touch(recorder, place->path, &place->stamp);
    scoped_fd handle = result < 0 ? result : place_handle(place);

    if (handle < 0)
        return handle;
    attributes_change(handle, from, to);
    return place_refresh(place);
}

/* Links among files that this call made are the sandbox's own doing. */
static bool is_shared(const struct recorder *recorder, const struct place *place)
{
    return place->stamp.links > 1 && !S_ISDIR(place->stamp.mode) && *place->name &&
           !recorder_is_new(recorder, &place->stamp);
}

int detach_other_links(struct recorder *recorder, struct place *place)
{
    scoped_fd handle = is_shared(recorder, place) ? place_handle(place) : -1;

    return handle >= 0 ? replace_with_copy(recorder, place, handle, NULL)
                       : recorder_touch(recorder, place->path, &place->stamp);
}

int prepare_for_writing(struct recorder *recorder, struct place *place, bool truncates)
{
    /* A large file whose content goes anyway is kept whole, by giving the name to a new one. */
    if (truncates && *place->name && place->stamp.size > LARGE_FILE_BYTES &&
        !recorder_is_new(recorder, &place->stamp)) {
        scoped_fd empty = handle_from_text("", 0, place->stamp.mode);

        return replace_with_copy(recorder, place, empty, NULL);
    }

    const int result = detach_other_links(recorder, place);

    return result < 0 ? result : recorder_keep(recorder, place, KEEP_BEFORE_WRITE);
}
