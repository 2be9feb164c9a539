/* Applying staged changes, as the calls that a command would have made. */

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/attributes.h"
#include "workspace/files/paths.h"
#include "workspace/staged/staged.h"
#include "workspace/store/quarantine.h"
#include "workspace/store/replace.h"
#include "workspace/store/summary.h"

enum phase {
    PHASE_REMOVE, /* From the deepest up. */
    PHASE_ADD,
    PHASE_POINT, /* Branches and pointers, once what they lead to is there. */
    PHASE_MODES, /* From the deepest up, since a folder may end up read-only. */
    PHASE_COUNT,
};

static bool is_in_phase(struct writer *writer, const struct staged_change *change, enum phase phase)
{
    if (!change->after.mode || phase == PHASE_REMOVE)
        return !change->after.mode && phase == PHASE_REMOVE;
    if (S_ISDIR(change->after.mode) || phase == PHASE_MODES)
        return S_ISDIR(change->after.mode) && phase != PHASE_POINT;
    if (phase == PHASE_POINT) /* The rule may be another by now, in a git folder that is new. */
        return !change->is_applied;

    const enum rule rule = table_judge(&writer->table, change->path, change->after.mode & S_IFMT).rule;

    return rule != RULE_BRANCH && (rule < RULE_DOT_GIT || rule > RULE_COMMONDIR);
}

/* The user may have removed a folder that the sandbox added to, or it may exist only in quarantine. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by the length of the path. */
static int find_with_folders(struct writer *writer, const char *path, struct place *ret)
{
    int result = writer_find(writer, path, ret);

    if (result < 0 || ret->dir != -ENOENT)
        return result < 0 || ret->dir >= 0 ? result : -ENOTDIR;

    scoped_text parent_path = path_parent(path);
    scoped_place parent = NO_PLACE;

    if ((result = find_with_folders(writer, parent_path, &parent)) < 0 ||
        (result = writer_mkdir(writer, &parent, 0755)) < 0)
        return result;
    place_free(ret);
    return writer_find(writer, path, ret);
}

/* The user may be at work while a long apply runs. Keeping a file's other name changes only its ctime. */
static bool is_as_listed(const struct staged_change *change, const struct stamp *now)
{
    if (!stamp_is_real(now))
        return !change->before.mode || !change->after.mode;
    if (S_ISDIR(now->mode))
        return S_ISDIR(change->before.mode) || S_ISDIR(change->after.mode);
    return change->before.mode && stamp_has_same_bytes(now, &change->before);
}

static int finish_folder(struct writer *writer, const struct staged_change *change, struct place *place)
{
    scoped_fd source =
        change->has_new_attributes || !S_ISDIR(change->before.mode) ? staged_open_content(change) : -1;
    scoped_text attributes = source < 0 ? NULL : attributes_read(source);
    const int result = attributes
                           ? change_attributes_recorded(&writer->recorder, place,
                                                        change->keeps_host_attributes ? "" : NULL, attributes)
                           : 0;

    return result < 0
               ? result
               : chmod_recorded(&writer->recorder, place,
                                (place->stamp.mode & ~ACCESSPERMS) | (change->after.mode & ACCESSPERMS));
}

static int apply_change(struct writer *writer, const struct staged_change *change, enum phase phase)
{
    scoped_place place = NO_PLACE;
    const int found = change->after.mode ? find_with_folders(writer, change->path, &place)
                                         : writer_find(writer, change->path, &place);

    if (found < 0 || !is_as_listed(change, &place.stamp))
        return found < 0 ? found : -ESTALE;
    if (phase == PHASE_REMOVE)
        return place.stamp.mode ? writer_remove(writer, &place) : 0;
    if (phase == PHASE_MODES)
        return finish_folder(writer, change, &place);
    if (S_ISDIR(change->after.mode))
        return place.stamp.mode ? 0 : writer_mkdir(writer, &place, S_IRWXU);

    scoped_fd source = staged_open_content(change);

    return source == -ENOENT ? -ESTALE : writer_put(writer, &place, source);
}

/* NULL for a failure, such as a full disk, after which nothing may stay applied. */
static const char *refusal_for(int code)
{
    if (code == EPERM)
        return "it is protected";
    if (code == ESTALE)
        return "it changed just now";
    return code == ENOTEMPTY || code == EEXIST || code == ENOTDIR || code == EISDIR || code == EBUSY
               ? "something that stays in the workspace is in its way"
               : NULL;
}

/* Whether a stale path must fail the whole apply: it is half of a move, or one of git's files. In a change of
 * type whose removal was refused, the addition is expected to find the old file. */
static bool fails_whole_apply(const struct staged *staged, const struct staged_change *change)
{
    return (change->partner || path_is_inside_git(change->path)) &&
           !(change > staged->changes && change[-1].refusal && text_equal(change[-1].path, change->path));
}

int staged_apply(struct staged *staged, struct writer *writer, struct error *err)
{
    int result = 0;

    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (size_t i = 0; i < staged->count; i++) {
            struct staged_change *change =
                &staged->changes[phase == PHASE_REMOVE || phase == PHASE_MODES ? staged->count - 1 - i : i];

            if (change->refusal || !is_in_phase(writer, change, phase))
                continue;
            result = apply_change(writer, change, phase);
            change->is_applied = result == 0;
            if (result == -ESTALE && fails_whole_apply(staged, change))
                return error_say(err, ESTALE, "%s changed just now", change->path);
            if (result < 0 && !(change->refusal = refusal_for(-result)))
                return error_set(err, -result, "apply %s", change->path);
        }
    }
    result = 0;
    for (size_t i = 0; i < staged->withdrawn.count && result == 0; i++)
        result = quarantine_drop(&writer->recorder, staged->withdrawn.items[i]);
    if (result == 0)
        result = recorder_commit(&writer->recorder);
    return result < 0 ? error_set(err, -result, "write the journal") : 0;
}

int staged_rebase(struct staged *staged, const struct roots *roots, struct error *err)
{
    for (const struct staged_change *change = staged->changes; change < staged->changes + staged->count;
         change++) {
        const char *below = path_below(change->path, change->layer->root);
        scoped_place host = NO_PLACE;

        if (change->refusal)
            continue;
        place_find(roots, change->path, &host);
        layer_note_host(change->layer, below, host.dir, host.name);
        layer_note_upper(change->layer, below, &change->after);
    }
    for (size_t i = 0; i < staged->layer_count; i++)
        if (layer_save(&staged->layers[i], err) < 0)
            return error_result(err);
    return 0;
}
