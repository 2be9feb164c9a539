#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/git/repository.h"
#include "workspace/store/made.h"
#include "workspace/store/quarantine.h"
#include "workspace/table/names.h"
#include "workspace/write/parts.h"

void writer_init(struct writer *writer, struct store *store, const char *kind, const char *session,
                 const char *call)
{
    *writer = (struct writer){store,
                              session,
                              call,
                              .mounts = -1,
                              .placeholder_lock = -1,
                              .table = {&store->roots},
                              .vouching = {store}};
    recorder_init(&writer->recorder, store, kind, session, call);
}

static void load_set(const cJSON *rules, const char *key, struct map *set)
{
    scoped_strings paths = {0};

    json_get_paths(rules, key, &paths);
    for (size_t i = 0; i < paths.count; i++)
        set_add(set, paths.items[i]);
}

int writer_load_rules(struct writer *writer, const cJSON *rules, struct error *err)
{

    load_set(rules, "unhidden", &writer->unhidden);
    load_set(rules, "redacted", &writer->redacted);
    load_set(rules, "rewritable", &writer->rewritable);
    load_set(rules, "removable", &writer->removable);
    return patterns_load(&writer->hide, rules, "hide", err) < 0 ? error_result(err)
                                                                : table_load(&writer->table, rules, err);
}

int writer_find(struct writer *writer, const char *path, struct place *ret)
{
    const struct root *root = roots_find(&writer->store->roots, path);

    if (writer->mounts < 0 || !root)
        return place_find(&writer->store->roots, path, ret);

    scoped_text parent = path_parent(path);

    *ret = (struct place){root, text_copy(path), .dir = path_open(parent, O_PATH | O_DIRECTORY)};
    ret->name = path_name(ret->path);
    return ret->dir == -ENOENT ? 0 : place_refresh(ret);
}

/* ---- Files that are no secret, because the sandbox wrote them */

bool writer_may_hide(const struct writer *writer, const char *path)
{
    const char *below = writer->hide.count ? path_below(path, writer->table.workspace) : NULL;

    return name_secret_kind(path_name(path)) || (below && patterns_match(&writer->hide, below));
}

void writer_note_made(struct writer *writer, const char *path)
{
    if (writer_may_hide(writer, path) && !map_get(&writer->unhidden, path) &&
        !map_get(&writer->rewritable, path) && !map_get(&writer->made, path) &&
        recorder_start(&writer->recorder) == 0) {
        made_begin(writer->store->folder, path, writer->recorder.name);
        set_add(&writer->made, path);
    }
}

/* Marks the files as the sandbox's, unless the user has replaced them. A quarantined one is marked too, so
 * that it is not hidden once restored. */
static void finish_made(struct writer *writer, bool is_last)
{
    struct map still_open = {0};

    MAP_FOREACH(entry, &writer->made) {
        scoped_fd version = quarantine_open_file(writer->store->folder, entry->key);
        scoped_fd host = roots_open(&writer->store->roots, entry->key);
        const struct private_mount *shown = map_get(&writer->shown, entry->key);
        const int handle = shown && shown->is_quarantined ? version : host;
        struct stamp stamp;
        const bool is_ours = stamp_take(handle, "", &stamp) == 0 && S_ISREG(stamp.mode) &&
                             (handle == version || recorder_left(&writer->recorder, entry->key, &stamp));

        if (is_ours && !is_last && content_has_writers(handle))
            set_add(&still_open, entry->key);
        else
            made_end(writer->store->folder, entry->key, is_ours ? handle : -1);
    }
    set_free(&writer->made);
    writer->made = still_open;
}

/* ---- Pauses and the end */

int writer_checkpoint(struct writer *writer)
{
    writer_settle(writer, false);
    private_tidy(writer, false);
    finish_made(writer, false);
    judge_forget_removals(writer);
    table_forget(&writer->table);
    vouching_forget(&writer->vouching);
    return recorder_checkpoint(&writer->recorder);
}

void writer_tidy(struct writer *writer)
{
    store_use_reserve_if_full(writer->store);
    writer_settle(writer, true);
    private_tidy(writer, true);
    finish_made(writer, true);
}

int writer_finish(struct writer *writer)
{
    writer_tidy(writer);
    return recorder_finish(&writer->recorder);
}

void writer_free(struct writer *writer)
{
    struct map *sets[] = {&writer->unhidden,    &writer->redacted,     &writer->rewritable, &writer->made,
                          &writer->new_folders, &writer->closed_pipes, &writer->removable,  &writer->dropped};

    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        set_free(sets[i]);
    map_free(&writer->shown, free);
    map_free(&writer->departed, free);
    judge_forget_removals(writer);
    patterns_free(&writer->hide);
    fd_drop(&writer->placeholder_lock);
    vouching_forget(&writer->vouching);
    table_free(&writer->table);
    recorder_free(&writer->recorder);
}

/* ---- Before a change */

/* Some changes are made on the host's mount, where the view's read-only mounts would not stop them. */
static int check_folder(const struct place *place)
{
    struct statvfs mount;

    if (fstatvfs(place->dir, &mount) == 0 && mount.f_flag & ST_RDONLY)
        return -EROFS;
    return or_errno(faccessat(place->dir, ".", W_OK, AT_EACCESS));
}

static int note_repository(struct writer *writer, const char *path, const struct verdict *verdict)
{
    scoped_text folder = verdict->git_folder ? text_copy_part(path, verdict->git_folder) : NULL;

    return folder ? recorder_note_repository(&writer->recorder, folder) : 0;
}

/* A relative core.hooksPath holds in each new checkout. */
static int protect_hooks_of_checkout(struct writer *writer, const char *checkout, const struct strings *hooks)
{
    for (size_t i = 0; i < hooks->count; i++) {
        scoped_text path = path_normalise(checkout, hooks->items[i]);
        scoped_fd found = roots_open(&writer->store->roots, path);
        const bool was_open = rule_is_plain(table_judge(&writer->table, path, S_IFDIR).rule);
        struct stamp stamp = {0};

        table_add_named(&writer->table, path);
        stamp_take(found, "", &stamp);
        if (found == -ELOOP || S_ISLNK(stamp.mode))
            return -EPERM;

        const int judged = was_open && S_ISDIR(stamp.mode) ? rejudge_folder(writer, path, NULL) : 0;

        if (judged < 0)
            return judged;
    }
    return 0;
}

/* The new name may turn its folder into a checkout or a git folder. */
static int prepare_folder(struct writer *writer, struct place *place, mode_t type, struct verdict *ret)
{
    scoped_text folder = path_parent(place->path);
    const struct roots *roots = &writer->store->roots;

    table_forget(&writer->table);
    if (name_is_dot_git(place->name))
        return protect_hooks_of_checkout(writer, folder,
                                         S_ISDIR(type) ? &writer->table.global_hooks : &writer->table.hooks);
    if (name_is_dot_git(path_name(folder)) || git_folder_is_whole(roots, folder, NULL) ||
        !git_folder_is_whole(roots, folder, place->name))
        return 0;
    writer->table.completing = folder;
    *ret = table_judge(&writer->table, place->path, type);
    writer->table.completing = NULL;
    table_forget(&writer->table);
    return ret->rule == RULE_REFUSE ? 0 : rejudge_folder(writer, folder, folder);
}

int writer_prepare(struct writer *writer, struct place *place, mode_t type, struct verdict *ret)
{
    int result = 0;

    *ret = table_judge(&writer->table, place->path, type);
    if (!place->stamp.mode && (git_name_completes_folder(place->name) || name_is_dot_git(place->name))) {
        result = prepare_folder(writer, place, type, ret);
        table_forget(&writer->table);
    }
    if (result == 0 && !place->stamp.mode && !rule_is_plain(ret->rule))
        result = check_folder(place);
    if (result == 0 && ret->rule == RULE_REFUSE)
        result = -EPERM;
    if (result == 0 && !S_ISDIR(type))
        writer_note_made(writer, place->path);
    return result < 0 ? result : note_repository(writer, place->path, ret);
}

int writer_check_removal(struct writer *writer, struct place *place, enum view_kind view, struct verdict *ret)
{
    const bool is_hidden =
        map_get(&writer->redacted, place->path) || map_get(&writer->rewritable, place->path);

    if (view == VIEW_MASKED && !is_hidden)
        return -EBUSY;
    *ret = table_judge(&writer->table, place->path, place->stamp.mode & S_IFMT);
    if (git_name_completes_folder(place->name))
        table_forget(&writer->table);
    /* Git outside may be about to rename its draft over the file. */
    if (ret->rule == RULE_LOCK && view != VIEW_PRIVATE)
        return -EPERM;

    const bool is_usual = place->stamp.mount == place->root->mount && rule_is_plain(ret->rule);
    int result = is_usual ? 0 : check_folder(place);

    if (result == 0 && !S_ISDIR(place->stamp.mode) && !is_hidden)
        judge_note_removal(writer, place->path, ret);
    if (result == 0)
        result = judge_note_branches(writer, place->path, ret);
    return result < 0 ? result : note_repository(writer, place->path, ret);
}
