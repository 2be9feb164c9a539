/* Which changes can be taken back. */
#include <string.h>

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"
#include "workspace/undo/revert.h"

static const char CHANGED[] = "it has changed since";
static const char NOT_KEPT[] = "its earlier content was not kept";
static const char HOLDS_MORE[] = "it holds other files now";
static const char NO_FOLDER[] = "its folder has gone";
static const char WITH_REPOSITORY[] = "other files of this repository have changed since";
static const char RENAMED[] = "it can't get its old name back";

bool step_removes(const struct step *step)
{
    const mode_t wanted = step->change->before.mode;

    return step->state == STEP_WANTED && step->live.mode &&
           (!wanted || S_ISDIR(wanted) != S_ISDIR(step->live.mode));
}

static struct step *reversal_parent(const struct reversal *reversal, const struct step *step)
{
    const char *path = step->change->path, *name = path_name(path);

    return name == path ? NULL : map_find(&reversal->by_path, path, (size_t)(name - path) - 1);
}

/* Of each git folder, the first note after the changes began says how its references were. */
static void find_git_folders(struct reversal *reversal, const struct map *changes)
{
    scoped_set journals = {0};

    MAP_FOREACH(entry, changes) {
        const struct change *change = entry->value;

        for (size_t i = 0; i < change->entry_count; i++) {
            const struct journal_entry *earliest = map_get(&journals, change->entries[i]->journal->name);

            if (!earliest || change->entries[i]->tick < earliest->tick)
                map_put(&journals, change->entries[i]->journal->name, (void *)change->entries[i]);
        }
    }
    MAP_FOREACH(entry, &journals) {
        const struct journal_entry *earliest = entry->value;
        const struct journal_file *journal = earliest->journal;
        const uint64_t began = earliest > journal->entries ? earliest[-1].tick : 0;

        for (struct journal_note *note = journal->notes; note < journal->notes + journal->note_count;
             note++) {
            const struct journal_note *known =
                note->kind == LINE_REPOSITORY ? map_get(&reversal->git_folders, note->text) : note;

            if (!known ||
                (known != note && note->tick > began && (note->tick < known->tick || known->tick < began)))
                map_put(&reversal->git_folders, note->text, note);
        }
    }
}

static void place_in_git(const struct reversal *reversal, struct step *step)
{
    const char *path = step->change->path;

    for (size_t length = 1; reversal->git_folders.count && path[length - 1]; length++) {
        length += strcspn(path + length, "/");

        const struct journal_note *note = map_find(&reversal->git_folders, path, length);

        if (!note)
            continue;
        if (!step->git_folder)
            step->git_folder = note->text;
        step->repository = note->text;
        step->is_object = text_starts_with(path + length, "/objects/") || git_is_shared_index(path + length);
    }
}

/* Git renews the time of an object that it would write again, so objects are compared by name and size. */
static bool is_as_left(struct reversal *reversal, const struct step *step, const struct place *place)
{
    const struct change *change = step->change;

    if (change->foreign)
        return false;
    if (change->after_unknown || history_is_same(reversal->history, &step->live, &change->after) ||
        (reversal->after_crash && !step->live.mode))
        return true;
    if (S_ISDIR(step->live.mode))
        return S_ISDIR(change->after.mode) && !S_ISDIR(change->before.mode);
    if (step->is_object)
        return step->live.mode && change->after.mode && step->live.size == change->after.size;
    return change->fingerprint && step->live.mode &&
           git_index_fingerprint(place->dir, place->name) == change->fingerprint;
}

static bool is_as_before(struct reversal *reversal, const struct step *step)
{
    const struct stamp *before = &step->change->before;

    if (step->is_object && S_ISREG(before->mode) && S_ISREG(step->live.mode) &&
        before->size == step->live.size && before->mode == step->live.mode)
        return true;
    return history_is_same(reversal->history, &step->live, before) &&
           !change_is_to_attributes(step->change) &&
           (!S_ISREG(before->mode) || before->modified == step->live.modified);
}

static void leave(struct step *step, const char *reason)
{
    step->state = STEP_LEFT;
    step->reason = reason;
}

static void look_at(struct reversal *reversal, struct step *step)
{
    const struct change *change = step->change;
    scoped_place place = NO_PLACE;
    const int found = place_find(&reversal->history->store->roots, change->path, &place);

    place_in_git(reversal, step);
    step->live = stamp_is_placeholder(&place.stamp) && !stamp_is_placeholder(&change->after) ? step->live
                                                                                             : place.stamp;
    if (found < 0)
        leave(step, "it can't be reached");
    else if (is_as_before(reversal, step))
        step->state = STEP_NEEDLESS;
    else if (is_as_left(reversal, step, &place))
        step->state = STEP_WANTED;
    else if (change_is_real(reversal->history, change))
        leave(step, CHANGED);

    /* Where the index was only renamed, the refreshed one is all that can get the old name back. */
    step->is_refreshed = step->state == STEP_WANTED && change->fingerprint && !change->after_unknown &&
                         step->live.mode && step->live.size == change->after.size;
    if (step->is_refreshed)
        history_join(reversal->history, &step->live, &change->after);
}

/* ---- What follows from a step that is left */

static bool holds_others(const struct reversal *reversal, const struct step *step)
{
    scoped_fd folder = roots_open(&reversal->history->store->roots, step->change->path);
    scoped_strings names = {0};

    folder_list(folder, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text path = path_join(step->change->path, names.items[i]);
        const struct step *child = map_get(&reversal->by_path, path);

        if (!child || !step_removes(child))
            return true;
    }
    return false;
}

static bool lacks_folder(const struct reversal *reversal, const struct step *step)
{
    const struct step *parent = reversal_parent(reversal, step);
    scoped_place place = NO_PLACE;

    if (parent)
        return !S_ISDIR(parent->state == STEP_WANTED ? parent->change->before.mode : parent->live.mode);
    place_find(&reversal->history->store->roots, step->change->path, &place);
    return place.dir < 0;
}

struct dependencies {
    struct map live;    /* The contents that steps take out of the workspace, or lend. */
    struct map awaited; /* The contents that left steps would have put back. */
    struct map git_folders;
};

static void dependencies_free(struct dependencies *found)
{
    set_free(&found->live);
    set_free(&found->awaited);
    set_free(&found->git_folders);
}

static void add_content(struct history *history, struct map *set, const struct stamp *stamp)
{
    const void *content = stamp_is_file(stamp) ? history_content(history, stamp) : NULL;

    if (content)
        map_store(set, &content, sizeof content, set);
}

static bool has_content(struct history *history, const struct map *set, const struct stamp *stamp)
{
    const void *content = set->count && stamp_is_file(stamp) ? history_content(history, stamp) : NULL;

    return content && map_find(set, &content, sizeof content);
}

static const char *find_obstacle(struct reversal *reversal, const struct step *step,
                                 const struct dependencies *found)
{
    const struct stamp *before = &step->change->before;

    if (step->git_folder && map_get(&found->git_folders, step->git_folder))
        return WITH_REPOSITORY;
    if (has_content(reversal->history, &found->awaited, &step->live))
        return RENAMED;
    if (S_ISDIR(step->live.mode) && step_removes(step) && holds_others(reversal, step))
        return HOLDS_MORE;
    if (before->mode && !step->live.mode && lacks_folder(reversal, step))
        return NO_FOLDER;
    if (!stamp_is_file(before) || has_content(reversal->history, &found->live, before))
        return NULL;

    scoped_text kept = history_find_kept(reversal->history, before);

    return kept ? NULL : NOT_KEPT;
}

/* A folder of git's that has gained the user's objects or refs can stay without harm. */
static bool settle(struct reversal *reversal)
{
    SCOPED(dependencies_free) struct dependencies found = {0};
    bool has_changed = false;

    for (const struct step *step = reversal->steps; step < reversal->steps + reversal->count; step++) {
        if (step->state == STEP_WANTED || step->lends)
            add_content(reversal->history, &found.live, &step->live);
        if (step->state == STEP_LEFT)
            add_content(reversal->history, &found.awaited, &step->change->before);
        if (step->state == STEP_LEFT && step->git_folder)
            set_add(&found.git_folders, step->git_folder);
    }
    for (struct step *step = reversal->steps + reversal->count; step-- > reversal->steps;) {
        const char *obstacle = step->state == STEP_WANTED ? find_obstacle(reversal, step, &found) : NULL;

        if (obstacle == HOLDS_MORE && step->git_folder && !text_equal(step->repository, step->change->path))
            step->state = STEP_NEEDLESS;
        else if (obstacle)
            leave(step, obstacle);
        has_changed |= obstacle != NULL;
    }
    return has_changed;
}

/* A kept file leaves the store when it is put back, so one of its names may be the only place where it is. */
static void find_lenders(struct reversal *reversal)
{
    scoped_set missing = {0};

    for (const struct step *step = reversal->steps; step < reversal->steps + reversal->count; step++) {
        const struct stamp *before = &step->change->before;

        if (step->state == STEP_WANTED && stamp_is_file(before) && before->id.inode != step->live.id.inode)
            map_store(&missing, &before->id.inode, sizeof before->id.inode, &missing);
    }
    for (struct step *step = reversal->steps; step < reversal->steps + reversal->count; step++)
        step->lends = step->state != STEP_LEFT && stamp_is_file(&step->live) &&
                      step->live.id.inode == step->change->before.id.inode &&
                      map_find(&missing, &step->live.id.inode, sizeof step->live.id.inode);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct step *)a)->change->path, ((const struct step *)b)->change->path);
}

void reversal_plan(struct reversal *reversal, const struct map *changes)
{
    reversal->steps = must_allocate(changes->count + 1, sizeof *reversal->steps);
    MAP_FOREACH(entry, changes)
        reversal->steps[reversal->count++].change = entry->value;
    qsort(reversal->steps, reversal->count, sizeof *reversal->steps, by_path);
    find_git_folders(reversal, changes);
    for (struct step *step = reversal->steps; step < reversal->steps + reversal->count; step++) {
        map_put(&reversal->by_path, step->change->path, step);
        look_at(reversal, step);
        step->has_content = stamp_is_file(&step->live) && stamp_is_file(&step->change->before) &&
                            history_content(reversal->history, &step->live) ==
                                history_content(reversal->history, &step->change->before);
    }
    find_lenders(reversal);
    while (settle(reversal))
        continue;
}

void reversal_free(struct reversal *reversal)
{
    free(reversal->steps);
    set_free(&reversal->by_path);
    set_free(&reversal->git_folders);
}
