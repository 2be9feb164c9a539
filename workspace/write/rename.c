#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "workspace/files/paths.h"
#include "workspace/store/replace.h"
#include "workspace/table/names.h"
#include "workspace/write/parts.h"

enum {
    TAKEN_OUT_MAX = 10000,
    /* No tool needs to turn a folder with many unrelated files into a git folder. */
    UNRELATED_FILES_MAX = 100,
};

/* One file or folder of a tree that is renamed, or that changes its meaning where it is. */
struct item {
    char *from, *to;
    struct stamp stamp; /* Of the host's file. Zeroed once that has been taken out. */
    struct verdict before;
    bool is_private, is_rejudged;
    int private_content, host_content;
};

struct tree {
    struct writer *writer;
    const char *from, *to;
    struct item *items;
    size_t count, taken_out;
};

static void tree_free(struct tree *tree)
{
    for (struct item *item = tree->items; item < tree->items + tree->count; item++) {
        free(item->from);
        free(item->to);
        fd_drop(&item->private_content);
        fd_drop(&item->host_content);
    }
    free(tree->items);
}

static int add_item(void *context, UNUSED int dir, const char *path, const struct stamp *stamp)
{
    struct tree *tree = context;
    struct writer *writer = tree->writer;
    struct item item = {.stamp = *stamp, .private_content = -1, .host_content = -1};

    if (stamp->is_mount_point) {
        scoped_place place = NO_PLACE;
        const int found = writer_find(writer, path, &place);
        const enum view_kind view = found < 0 ? VIEW_MASKED : private_classify(writer, &place);

        /* Moved elsewhere, a hidden file might not be found again. */
        if (view == VIEW_MASKED ||
            (view == VIEW_PRIVATE && ((struct private_mount *)map_get(&writer->shown, path))->is_over_mask))
            return text_equal(tree->from, tree->to) ? WALK_SKIP : -EBUSY;
        item.is_private = view == VIEW_PRIVATE;
        item.stamp = place.stamp;
    }
    item.before = table_judge(&writer->table, path, stamp->mode & S_IFMT);
    item.from = text_copy(path);
    item.to = path_join(tree->to, path_below(path, tree->from));
    *ARRAY_APPEND(tree->items, tree->count) = item;
    return item.before.rule == RULE_POLICY && !text_equal(tree->from, tree->to) ? -EPERM : 0;
}

/* A file that moves with its whole `.git` is the user's or has been judged, so it needs no new judgement,
 * unless that `.git` would come to rule another checkout. */
static bool is_carried(const struct tree *tree, const struct item *item, const struct verdict *after)
{
    const size_t from = strlen(tree->from), to = strlen(tree->to);

    if (item->before.rule != after->rule || item->before.dot_git < from || !after->git_folder)
        return false;
    return !after->dot_git || (after->dot_git > to && after->dot_git - to == item->before.dot_git - from);
}

static bool shares_inode_with_git(const struct stamp *stamp, const struct verdict *verdict, const char *path)
{
    return verdict->rule == RULE_GIT_DATA && stamp->links > 1 && !verdict_is_object(verdict, path);
}

/* `in_place` skips files whose rule stays as it was. */
static int judge_items(struct tree *tree, bool in_place)
{
    const struct root *root = roots_find(&tree->writer->store->roots, tree->to);
    size_t unrelated = 0;

    table_forget(&tree->writer->table);
    for (struct item *item = tree->items; item < tree->items + tree->count; item++) {
        const struct verdict after = table_judge(&tree->writer->table, item->to, item->stamp.mode & S_IFMT);

        if (after.rule == RULE_REFUSE && item->before.rule != RULE_REFUSE)
            return -EPERM;
        if (S_ISDIR(item->stamp.mode) || (in_place && after.rule == item->before.rule) ||
            is_carried(tree, item, &after))
            continue;
        item->is_rejudged =
            !rule_is_plain(after.rule) || shares_inode_with_git(&item->stamp, &after, item->to);
        tree->taken_out += item->is_rejudged;
        unrelated += in_place && after.rule >= RULE_VOUCHED;
    }
    return tree->taken_out > TAKEN_OUT_MAX ||
                   unrelated > (text_equal(root->path, tree->to) ? 0 : UNRELATED_FILES_MAX)
               ? -EPERM
               : 0;
}

static int take_out(struct tree *tree, struct item *item)
{
    struct writer *writer = tree->writer;
    scoped_place place = NO_PLACE;
    int result = writer_find(writer, item->from, &place);

    if (result == 0 && item->is_private) {
        item->private_content = place_handle(&place);
        if ((result = private_discard(writer, item->from)) == 0)
            result = place_refresh(&place);
    }
    item->stamp = place.stamp;
    if (result < 0 || !item->is_rejudged || !stamp_is_real(&place.stamp))
        return result;
    item->host_content = place_handle(&place);
    if ((result = item->host_content < 0 ? item->host_content : remove_recorded(&writer->recorder, &place)) <
        0)
        fd_drop(&item->host_content);
    item->stamp = place.stamp;
    return result;
}

/* What would not pass unread at its new path leaves the tree before the tree moves. */
static int take_all_out(struct tree *tree)
{
    int result = 0;

    for (struct item *item = tree->items; item < tree->items + tree->count && result == 0; item++) {
        if (!rule_is_plain(item->before.rule) && !item->is_private && !S_ISDIR(item->stamp.mode))
            judge_note_departure(tree->writer, item->from, &item->stamp);
        result = judge_note_branches(tree->writer, item->from, &item->before);
    }
    for (struct item *item = tree->items; item < tree->items + tree->count && result == 0; item++)
        if (item->is_rejudged || (item->is_private && !text_equal(item->from, item->to)))
            result = take_out(tree, item);
    return result;
}

static int put_back(struct tree *tree, const struct item *item, bool has_moved)
{
    const char *path = has_moved ? item->to : item->from;
    const int host =
        item->host_content < 0 ? 0 : judge_and_land(tree->writer, path, item->host_content, false);
    const int private =
        item->private_content < 0 ? 0 : judge_and_land(tree->writer, path, item->private_content, false);

    return host < 0 ? host : private;
}

/* Git's own files go first, since they may vouch for the others. */
static int put_all_back(struct tree *tree, bool has_moved)
{
    int result = 0;

    table_forget(&tree->writer->table);
    for (int vouched = 0; vouched <= 1; vouched++)
        for (const struct item *item = tree->items; item < tree->items + tree->count; item++) {
            const int put =
                (item->before.rule == RULE_VOUCHED) == vouched ? put_back(tree, item, has_moved) : 0;

            result = result < 0 ? result : put;
        }
    return result;
}

int rejudge_folder(struct writer *writer, const char *folder, const char *completing)
{
    SCOPED(tree_free) struct tree tree = {writer, folder, folder};
    scoped_place place = NO_PLACE;
    int result = writer_find(writer, folder, &place);

    if (result < 0 || (result = walk_folder(place.dir, place.name, folder, add_item, &tree)) < 0)
        return result;
    writer->table.completing = completing;
    result = judge_items(&tree, completing != NULL);
    if (result == 0)
        result = take_all_out(&tree);

    const int put = put_all_back(&tree, false);

    writer->table.completing = NULL;
    return result < 0 ? result : put;
}

/* ---- Renaming */

static int touch_both(struct tree *tree, const char *from, const char *to, const struct stamp *stamp,
                      const struct stamp *replaced)
{
    const int result = recorder_touch(&tree->writer->recorder, from, stamp);

    if (!S_ISDIR(stamp->mode) && !map_get(&tree->writer->unhidden, from))
        writer_note_made(tree->writer, to);
    return result < 0 ? result : recorder_touch(&tree->writer->recorder, to, replaced);
}

static void note_moved(struct recorder *recorder, const char *from, const char *to, const struct stamp *stamp)
{
    recorder_now(recorder, from, NULL, false);
    recorder_now(recorder, to, stamp, false);
}

/* What git's settings name inside a folder goes where the folder goes. */
static void move_named_paths(struct table *table, const char *from, const char *to)
{
    scoped_text folded = path_fold(from);
    scoped_strings moved = {0};

    MAP_FOREACH(entry, &table->named)
        if (path_below(entry->key, folded) && *path_below(entry->key, folded))
            strings_add_owned(&moved, path_join(to, path_below(entry->key, folded)));
    for (size_t i = 0; i < moved.count; i++)
        table_add_named(table, moved.items[i]);
}

static int rename_recorded(struct tree *tree, struct place *from, struct place *to, unsigned flags)
{
    struct recorder *recorder = &tree->writer->recorder;
    int result = touch_both(tree, from->path, to->path, &from->stamp, &to->stamp);

    for (const struct item *item = tree->items; item < tree->items + tree->count && result == 0; item++)
        if (stamp_is_real(&item->stamp))
            result = touch_both(tree, item->from, item->to, &item->stamp, &(struct stamp){0});
    recorder_follow(recorder, from);
    if (result < 0 || (result = recorder_keep(recorder, to, KEEP_BEFORE_REPLACE)) < 0 ||
        (result = or_errno(renameat2(from->dir, from->name, to->dir, to->name, flags))) < 0)
        return result;
    note_moved(recorder, from->path, to->path, &from->stamp);
    for (const struct item *item = tree->items; item < tree->items + tree->count; item++)
        if (stamp_is_real(&item->stamp))
            note_moved(recorder, item->from, item->to, &item->stamp);
    return 0;
}

static int survey_tree(struct tree *tree, const struct place *from)
{
    struct table *table = &tree->writer->table;
    int result = walk_folder(from->dir, from->name, from->path, add_item, tree);

    table->moving_from = tree->from;
    table->moving_to = tree->to;
    if (result == 0)
        result = judge_items(tree, false);
    table->moving_from = table->moving_to = NULL;
    table_forget(table);
    return result;
}

static int note_repositories(struct tree *tree)
{
    int result = 0;

    for (const struct item *item = tree->items; item < tree->items + tree->count && result == 0; item++) {
        scoped_text from =
            item->before.git_folder ? text_copy_part(item->from, item->before.git_folder) : NULL;

        if (from)
            result = recorder_note_repository(&tree->writer->recorder, from);
    }
    return result;
}

static int rename_folder(struct writer *writer, struct place *from, struct place *to, unsigned flags)
{
    SCOPED(tree_free) struct tree tree = {writer, from->path, to->path};
    int result = survey_tree(&tree, from);

    if (result < 0 || (result = note_repositories(&tree)) < 0)
        return result;
    if ((result = take_all_out(&tree)) == 0 && (result = rename_recorded(&tree, from, to, flags)) == 0)
        move_named_paths(&writer->table, from->path, to->path);
    if (result == 0 && table_judge(&writer->table, to->path, S_IFDIR).rule >= RULE_VOUCHED && !to->stamp.mode)
        set_add(&writer->new_folders, to->path);

    const int put = put_all_back(&tree, result == 0);

    return result < 0 ? result : put;
}

static bool is_plain_tree(struct tree *tree, struct place *from, const struct place *to)
{
    struct writer *writer = tree->writer;
    const mode_t type = from->stamp.mode & S_IFMT;

    if (private_classify(writer, from) != VIEW_HOST || table_judge(&writer->table, from->path, type).rule ||
        table_judge(&writer->table, to->path, type).rule || name_is_dot_git(to->name) ||
        (S_ISDIR(type) && survey_tree(tree, from) < 0))
        return false;
    for (const struct item *item = tree->items; item < tree->items + tree->count; item++)
        if (item->is_private || item->is_rejudged || item->before.rule)
            return false;
    return true;
}

/* Callers fall back on plain renames where a file system can't exchange. */
static int exchange(struct writer *writer, struct place *a, struct place *b)
{
    SCOPED(tree_free) struct tree there = {writer, a->path, b->path};
    SCOPED(tree_free) struct tree back = {writer, b->path, a->path};
    struct recorder *recorder = &writer->recorder;
    struct tree *trees[] = {&there, &back};
    int result = is_plain_tree(&there, a, b) && is_plain_tree(&back, b, a)
                     ? touch_both(&there, a->path, b->path, &a->stamp, &b->stamp)
                     : -EINVAL;

    writer_note_made(writer, a->path);
    for (size_t side = 0; side < ARRAY_COUNT(trees); side++) {
        for (const struct item *item = trees[side]->items;
             item < trees[side]->items + trees[side]->count && result == 0; item++) {
            scoped_place other = NO_PLACE;

            place_find(&writer->store->roots, item->to, &other);
            result = touch_both(trees[side], item->from, item->to, &item->stamp, &other.stamp);
        }
    }
    recorder_follow(recorder, a);
    recorder_follow(recorder, b);
    if (result < 0 || (result = or_errno(renameat2(a->dir, a->name, b->dir, b->name, RENAME_EXCHANGE))) < 0)
        return result;
    for (size_t step = 0; step < 2 * ARRAY_COUNT(trees); step++)
        for (const struct item *item = trees[step % 2]->items;
             item < trees[step % 2]->items + trees[step % 2]->count; item++)
            recorder_now(recorder, step < 2 ? item->from : item->to, step < 2 ? NULL : &item->stamp, false);
    recorder_now(recorder, a->path, &b->stamp, false);
    recorder_now(recorder, b->path, &a->stamp, false);
    table_forget(&writer->table);
    return 0;
}

/* The kernel would give these errors too, but only after the tree had been taken apart. */
static int check_rename(const struct place *from, const struct place *to, unsigned flags)
{
    scoped_strings names = {0};

    if (to->stamp.mode && flags & RENAME_NOREPLACE)
        return -EEXIST;
    if (!to->stamp.mode && flags & RENAME_EXCHANGE)
        return -ENOENT;
    if (stamp_is_same_file(&from->stamp, &to->stamp))
        return 1;
    if (path_is_within(to->path, from->path))
        return -EINVAL;
    if (path_is_within(from->path, to->path))
        return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
    if (!to->stamp.mode || flags & RENAME_EXCHANGE)
        return 0;
    if (faccessat(from->dir, ".", W_OK, AT_EACCESS) < 0 || faccessat(to->dir, ".", W_OK, AT_EACCESS) < 0)
        return -errno;
    if (S_ISDIR(from->stamp.mode) != S_ISDIR(to->stamp.mode))
        return S_ISDIR(to->stamp.mode) ? -EISDIR : -ENOTDIR;

    scoped_text parent = path_parent(from->path);
    scoped_text new_parent = path_parent(to->path);

    /* A folder that moves gets a new "..", which is a write to it. */
    if (S_ISDIR(from->stamp.mode) && !text_equal(parent, new_parent) &&
        faccessat(from->dir, from->name, W_OK, AT_EACCESS) < 0)
        return -errno;

    /* The journal is about to say that nothing lay below it, so a folder that can't be listed won't do. */
    const int listed = S_ISDIR(to->stamp.mode) ? folder_list(to->dir, to->name, &names) : 0;

    return names.count ? -ENOTEMPTY : listed;
}

int writer_rename(struct writer *writer, struct place *from, struct place *to, unsigned flags)
{
    const enum view_kind to_view = private_classify(writer, to);
    struct verdict before, after;
    int result = check_rename(from, to, flags);

    if (result != 0 || flags & RENAME_EXCHANGE)
        return result ? result < 0 ? result : 0 : exchange(writer, from, to);
    if ((to->stamp.mode && (result = writer_check_removal(writer, to, to_view, &after)) < 0) ||
        (result = writer_prepare(writer, to, from->stamp.mode & S_IFMT, &after)) < 0 ||
        (result = place_refresh(from)) < 0)
        return result;

    const enum view_kind view = private_classify(writer, from);

    if ((view == VIEW_MASKED && !map_get(&writer->redacted, from->path)) ||
        private_is_stand_in(writer, from->path))
        return -EBUSY;
    if ((result = writer_check_removal(writer, from, view, &before)) < 0)
        return result;
    if (S_ISDIR(from->stamp.mode))
        return rename_folder(writer, from, to, flags);
    if (view == VIEW_HOST && to_view == VIEW_HOST && rule_is_plain(after.rule) &&
        before.rule != RULE_POLICY && !shares_inode_with_git(&from->stamp, &after, to->path)) {
        if (!rule_is_plain(before.rule))
            judge_note_departure(writer, from->path, &from->stamp);
        return rename_recorded(&(struct tree){writer}, from, to, flags);
    }

    scoped_fd content = place_handle(from);

    if ((to_view == VIEW_MASKED && (result = private_adopt_mask(writer, to->path)) < 0) ||
        (result = judge_and_land(writer, to->path, content, false)) < 0)
        return result;
    return writer_remove(writer, from);
}
