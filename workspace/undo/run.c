/* Carrying a reversal out. */
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspace/files/attributes.h"
#include "workspace/files/paths.h"
#include "workspace/git/repository.h"
#include "workspace/store/replace.h"
#include "workspace/undo/revert.h"

struct run {
    struct reversal *reversal;
    struct recorder *recorder;
    struct strings used;  /* Kept files that are back in the workspace. */
    struct map retimed;   /* By struct file_id, the time that this run gave a file with several names. */
    struct map unchanged; /* Git folders whose references are as they were before the changes. */
};

/* Returns 0, or a negative errno that fails the whole reversal. */
typedef int pass(struct run *run, struct step *step, struct place *place);
typedef bool pass_filter(const struct run *run, const struct step *step);

/* The user may be at work while a long reversal runs. Keeping a file's other name changes only its ctime. */
static bool is_as_planned(const struct run *run, const struct step *step, const struct place *place)
{
    const uint64_t *time = map_find(&run->retimed, &place->stamp.id, sizeof place->stamp.id);

    if (!stamp_is_real(&place->stamp))
        return true;
    return stamp_is_same_file(&place->stamp, &step->live) &&
           (S_ISDIR(step->live.mode) || (time && *time == place->stamp.modified) ||
            stamp_has_same_bytes(&place->stamp, &step->live));
}

static bool lends_file(UNUSED const struct run *run, const struct step *step)
{
    return step->lends;
}

static int keep_lent(struct run *run, UNUSED struct step *step, struct place *place)
{
    const int touched = recorder_touch(run->recorder, place->path, &place->stamp);

    return touched < 0 ? touched : recorder_keep(run->recorder, place, KEEP_BEFORE_REPLACE);
}

static int run_pass(struct run *run, pass_filter *wanted, pass *act, bool backwards, struct error *err)
{
    struct reversal *reversal = run->reversal;

    for (size_t i = 0; i < reversal->count; i++) {
        struct step *step = &reversal->steps[backwards ? reversal->count - 1 - i : i];

        if (step->state == STEP_LEFT || !(wanted == lends_file || step->state == STEP_WANTED) ||
            !wanted(run, step))
            continue;

        scoped_place place = NO_PLACE;
        int result = place_find(&reversal->history->store->roots, step->change->path, &place);

        if (result == 0)
            result = is_as_planned(run, step, &place) ? act(run, step, &place) : -ESTALE;
        if (result < 0)
            return error_say(err, -result, "%s: %s", step->change->path,
                             result == -ESTALE ? "it changed just now" : strerror(-result));
        step->live = place.stamp;
        if (!S_ISDIR(place.stamp.mode) && place.stamp.links > 1)
            map_store(&run->retimed, &step->live.id, sizeof step->live.id, &step->live.modified);
    }
    return 0;
}

/* The user's later work may refer to a new object, so objects go last, and only if no ref has changed. A
 * repository that goes whole has no such work, and the folder around it may have to go too. */
static bool waits_for_references(const struct run *run, const struct step *step)
{
    const struct step *whole = step->repository ? map_get(&run->reversal->by_path, step->repository) : NULL;

    return step->git_folder && !(whole && step_removes(whole)) && !step->change->before.mode &&
           (step->is_object || S_ISDIR(step->live.mode));
}

static bool loses_file(const struct run *run, const struct step *step)
{
    return step->live.mode && !waits_for_references(run, step) &&
           (step_removes(step) || !S_ISDIR(step->live.mode));
}

static bool outdoes_its_copy(struct history *history, const struct stamp *before, const struct place *place)
{
    if (!S_ISREG(before->mode) || !S_ISREG(place->stamp.mode) || place->stamp.id.inode != before->id.inode ||
        !*place->name || place->stamp.links > 1 || place->stamp.size > LARGE_FILE_BYTES)
        return false;

    scoped_text kept = history_find_kept(history, before);
    scoped_fd file = place_handle(place);
    struct stamp copy;

    return kept && stamp_take(history->store->undo, kept, &copy) == 0 &&
           (copy.group != place->stamp.group || attributes_name_strangers(file));
}

static int take_away(struct run *run, struct step *step, struct place *place)
{
    if (!place->stamp.mode)
        return 0;
    if (step_removes(step))
        return remove_recorded(run->recorder, place);

    const int touched = recorder_touch(run->recorder, place->path, &place->stamp);

    if (touched < 0 || step->has_content)
        return touched;
    step->in_place = outdoes_its_copy(run->reversal->history, &step->change->before, place);
    return recorder_keep(run->recorder, place,
                         *place->name && !step->in_place ? KEEP_BEFORE_REPLACE : KEEP_BEFORE_WRITE);
}

static bool gains_file(UNUSED const struct run *run, const struct step *step)
{
    return step->change->before.mode;
}

static int restore_mode_and_time(struct run *run, const struct stamp *before, struct place *place)
{
    int result = recorder_touch(run->recorder, place->path, &place->stamp);
    scoped_fd handle = place_handle(place);

    if (result == 0 && !S_ISLNK(before->mode))
        result = chmod_recorded(run->recorder, place, before->mode);
    stamp_apply_time(before, handle, "");
    return result < 0 ? result : place_refresh(place);
}

static int put_back(struct run *run, struct step *step, struct place *place)
{
    struct history *history = run->reversal->history;
    const struct stamp *before = &step->change->before;

    if (S_ISDIR(before->mode))
        return place->stamp.mode ? 0 : mkdir_recorded(run->recorder, place, S_IRWXU);
    if (step->live.mode && step->has_content)
        return restore_mode_and_time(run, before, place);

    char *kept = history_find_kept(history, before);

    if (!kept)
        return -ENOENT;
    strings_add_owned(&run->used, kept);
    return (step->in_place ? overwrite_with_kept : replace_with_kept)(run->recorder, place, kept, before);
}

static bool is_unreferenced(const struct run *run, const struct step *step)
{
    return step->live.mode && waits_for_references(run, step) &&
           (S_ISDIR(step->live.mode) || map_get(&run->unchanged, step->repository));
}

static int remove_if_empty(struct run *run, UNUSED struct step *step, struct place *place)
{
    const int result = remove_recorded(run->recorder, place);

    return result == -ENOTEMPTY || result == -EEXIST ? 0 : result;
}

static bool is_folder(UNUSED const struct run *run, const struct step *step)
{
    return S_ISDIR(step->change->before.mode);
}

static int restore_folder(struct run *run, struct step *step, struct place *place)
{
    const struct change *change = step->change;
    const int result = change->attributes_before
                           ? change_attributes_recorded(run->recorder, place, change->attributes_after,
                                                        change->attributes_before)
                           : 0;

    return result < 0 ? result : chmod_recorded(run->recorder, place, change->before.mode);
}

static int note_plan(struct run *run)
{
    const struct reversal *reversal = run->reversal;
    uint64_t *ticks = NULL;
    size_t count = 0;
    int result = recorder_start(run->recorder);

    MAP_FOREACH(entry, &reversal->git_folders)
        result = result < 0 ? result : recorder_note_repository(run->recorder, entry->key);
    for (const struct step *step = reversal->steps; step < reversal->steps + reversal->count; step++) {
        if (result == 0 && step->is_refreshed)
            result = recorder_note_same(run->recorder, &step->live, &step->change->after);
        for (size_t i = 0; i < step->change->entry_count && step->state != STEP_LEFT; i++)
            *ARRAY_APPEND(ticks, count) = step->change->entries[i]->tick;
    }
    if (result == 0)
        result = recorder_note_undone(run->recorder, ticks, count);
    free(ticks);
    return result;
}

static int run_steps(struct run *run, struct error *err)
{
    struct history *history = run->reversal->history;
    int result = note_plan(run);

    if (result < 0)
        return error_set(err, -result, "write the journal");
    if (run_pass(run, lends_file, keep_lent, false, err) < 0 ||
        run_pass(run, loses_file, take_away, true, err) < 0)
        return error_result(err);
    history_add_just_kept(history, run->recorder->name);
    if (run_pass(run, gains_file, put_back, false, err) < 0)
        return error_result(err);
    MAP_FOREACH(entry, &run->reversal->git_folders)
        if (git_references_fingerprint(&history->store->roots, entry->key) ==
            ((struct journal_note *)entry->value)->number)
            set_add(&run->unchanged, entry->key);
    if (run_pass(run, is_unreferenced, remove_if_empty, true, err) < 0 ||
        run_pass(run, is_folder, restore_folder, true, err) < 0)
        return error_result(err);
    result = recorder_commit(run->recorder);
    return result < 0 ? error_set(err, -result, "write the journal") : 0;
}

/* A kept file that is linked into the workspace leaves the store, or later writes would change it there. */
int reversal_run(struct reversal *reversal, struct recorder *recorder, struct error *err)
{
    struct run run = {reversal, recorder};
    const int undo = reversal->history->store->undo;
    const int result = run_steps(&run, err);
    struct stamp kept;

    for (size_t i = 0; i < run.used.count && result == 0; i++)
        if (stamp_take(undo, run.used.items[i], &kept) == 0 && kept.links > 1)
            unlinkat(undo, run.used.items[i], 0);
    strings_free(&run.used);
    set_free(&run.unchanged);
    set_free(&run.retimed);
    return result;
}
