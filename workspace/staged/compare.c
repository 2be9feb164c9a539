/* A three-way comparison of the sandbox's files, the host's and the base. Equal files are no change. */
#include <string.h>
#include <sys/xattr.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"
#include "workspace/staged/staged.h"

static const char SPECIAL[] = "it is not a file, a folder or a link";
static const char CHANGED[] = "it has changed in the workspace meanwhile";
static const char GIT_CHANGED[] = "the repository has changed in the workspace meanwhile";
static const char NO_NEW_NAME[] = "it was moved, and its new name is left out";

struct comparison {
    struct staged *staged;
    struct layer *layer;
    struct history history;
    const char *session;
    struct map seen;       /* By the path below the root: the struct stamp of what the sandbox sees there. */
    struct strings masked; /* Paths below which it sees nothing of the host's. None lies in another. */
    struct map occupied;   /* Folders that must stay, because of something in them. */
};

/* ---- What the sandbox sees */

static void see(struct comparison *comparison, const char *below, const struct stamp *stamp)
{
    if (!map_get(&comparison->seen, below))
        map_put(&comparison->seen, below, memcpy(NEW(struct stamp), stamp, sizeof *stamp));
}

static bool is_opaque(int dir, const char *name)
{
    scoped_fd folder = open_beneath(dir, name, O_RDONLY | O_DIRECTORY, 0);
    char value = '\0';

    return (fgetxattr(folder, "user.overlay.opaque", &value, 1) == 1 ||
            fgetxattr(folder, "trusted.overlay.opaque", &value, 1) == 1) &&
           value == 'y';
}

/* An overlay marks a removal with a device, and no sandbox can make any other. */
static int visit_upper(void *context, int dir, const char *below, const struct stamp *stamp)
{
    struct comparison *comparison = context;
    const struct strings *masked = &comparison->masked;

    see(comparison, below, S_ISCHR(stamp->mode) ? &(struct stamp){0} : stamp);
    if ((!masked->count || !path_is_within(below, masked->items[masked->count - 1])) &&
        (!S_ISDIR(stamp->mode) || is_opaque(dir, path_name(below))))
        strings_add(&comparison->masked, below);
    return 0;
}

static int visit_masked(void *comparison, UNUSED int dir, const char *below, UNUSED const struct stamp *stamp)
{
    see(comparison, below, &(struct stamp){0});
    return 0;
}

static int read_sides(struct comparison *comparison, struct error *err)
{
    const struct layer *layer = comparison->layer;
    scoped_fd root = roots_open(&comparison->history.store->roots, layer->root);
    struct stamp top;
    int result = root < 0 ? root : stamp_take(layer->upper, "", &top);

    if (result == 0 && !S_ISDIR(top.mode))
        see(comparison, "", &top);
    else if (result == 0)
        result = walk_folder(layer->upper, ".", "", visit_upper, comparison);
    for (size_t i = 0; i < comparison->masked.count && result == 0; i++) {
        result = walk_folder(root, comparison->masked.items[i], comparison->masked.items[i], visit_masked,
                             comparison);
        result = result == -ENOENT || result == -ENOTDIR || result == -ELOOP ? 0 : result;
    }
    /* A file that was applied earlier can go without leaving a mark. */
    MAP_FOREACH(entry, &layer->base)
        if (((struct base_entry *)entry->value)->upper.mode && *entry->key)
            see(comparison, entry->key, &(struct stamp){0});
    return result < 0 ? error_set(err, -result, "read the staged changes to %s", layer->root) : 0;
}

/* ---- One path */

int staged_open_content(const struct staged_change *change)
{
    const char *below = path_below(change->path, change->layer->root);

    return *below ? open_beneath(change->layer->upper, below, O_PATH | O_NOFOLLOW, 0)
                  : handle_open(change->layer->upper, "");
}

static bool is_same_state(const struct stamp *a, const struct stamp *b)
{
    return a->mode == b->mode &&
           (!a->mode || S_ISDIR(a->mode) || (stamp_has_same_bytes(a, b) && a->changed == b->changed));
}

/* An apply that was rolled back or undone leaves new stamps, which the journals tie to the old ones. */
static bool host_is_as_base(struct comparison *comparison, const struct place *host,
                            const struct base_entry *base)
{
    if (is_same_state(&host->stamp, &base->host) ||
        (base->fingerprint && host->stamp.mode &&
         git_index_fingerprint(host->dir, host->name) == base->fingerprint))
        return true;
    return history_read_session(&comparison->history, comparison->session, &(struct error){0}) == 0 &&
           history_is_same(&comparison->history, &host->stamp, &base->host);
}

static bool is_no_change(const struct staged_change *change, const struct place *host,
                         const struct base_entry *base, bool is_as_base)
{
    const struct stamp *after = &change->after;

    if (change->has_new_attributes)
        return false;
    if (!after->mode || S_ISDIR(after->mode))
        return !((after->mode ^ host->stamp.mode) & (S_IFMT | ACCESSPERMS)) ||
               (after->mode && !((after->mode ^ base->host.mode) & (S_IFMT | ACCESSPERMS)));

    scoped_fd theirs = staged_open_content(change);
    scoped_fd ours = host->stamp.mode ? place_handle(host) : -1;

    if (ours >= 0 && !((after->mode ^ host->stamp.mode) & (S_IFMT | ACCESSPERMS)) &&
        content_is_same(theirs, ours) && (!is_as_base || content_has_same_attributes(theirs, ours)))
        return true;
    /* The overlay copies a file that is only opened for writing, and even `git status` rewrites an index. */
    if (!is_as_base && after->mode == base->host.mode && after->size == base->host.size &&
        after->modified == base->host.modified)
        return true;
    return base->fingerprint && git_index_fingerprint(theirs, "") == base->fingerprint;
}

static void occupy_folders_above(struct comparison *comparison, const char *path)
{
    scoped_text folder = text_copy(path);

    while (path_climb(folder) && !map_get(&comparison->occupied, folder))
        set_add(&comparison->occupied, folder);
}

static void add_change(struct comparison *comparison, struct staged_change change)
{
    if (change.refusal)
        occupy_folders_above(comparison, change.path);
    change.path = text_copy(change.path);
    *ARRAY_APPEND(comparison->staged->changes, comparison->staged->count) = change;
}

static int compare_path(struct comparison *comparison, const char *below, const struct stamp *after)
{
    static const struct base_entry nothing;
    const struct base_entry *base = map_get(&comparison->layer->base, below);
    scoped_text path = path_join(comparison->layer->root, below);
    scoped_place host = NO_PLACE;

    base = base ? base : &nothing;

    scoped_fd folder = S_ISDIR(after->mode) ? open_beneath(comparison->layer->upper, below, O_PATH, 0) : -1;
    const uint64_t attributes = folder < 0 ? 0 : layer_fingerprint(folder, "", after);
    const uint64_t first_attributes = !S_ISDIR(after->mode) ? 0
                                      : base->has_upper     ? base->upper_fingerprint
                                                            : base->fingerprint;

    if (base->has_upper && is_same_state(after, &base->upper) && attributes == first_attributes)
        return 0;

    const int found = place_find(&comparison->history.store->roots, path, &host);

    if (found < 0)
        return found;
    if (stamp_is_placeholder(&host.stamp))
        host.stamp = (struct stamp){0};

    const bool is_as_base = host_is_as_base(comparison, &host, base);
    const bool is_special =
        after->mode && !S_ISREG(after->mode) && !S_ISDIR(after->mode) && !S_ISLNK(after->mode);
    struct staged_change change = {comparison->layer, path, host.stamp, *after,
                                   is_special   ? SPECIAL
                                   : is_as_base ? NULL
                                                : CHANGED};

    if (attributes != first_attributes && S_ISDIR(host.stamp.mode)) {
        const uint64_t on_host = layer_fingerprint(host.dir, host.name, &host.stamp);

        change.has_new_attributes = attributes != on_host;
        change.keeps_host_attributes = on_host != first_attributes;
    }
    if (is_no_change(&change, &host, base, is_as_base)) {
        if (base->upper.mode && !S_ISDIR(base->upper.mode))
            strings_add(&comparison->staged->withdrawn, path);
    } else if (!after->mode && !base->host.mode) {
        occupy_folders_above(comparison, path); /* The user has made it since. */
    } else if (after->mode && host.stamp.mode && (after->mode ^ host.stamp.mode) & S_IFMT) {
        add_change(comparison,
                   (struct staged_change){change.layer, path, change.before, .refusal = change.refusal});
        add_change(comparison, (struct staged_change){change.layer, path, .after = *after, change.refusal});
    } else {
        add_change(comparison, change);
    }
    return 0;
}

/* ---- What follows from a conflict */

static int by_path(const void *first, const void *second)
{
    const struct staged_change *a = first, *b = second;
    const int order = strcmp(a->path, b->path);

    return order ? order : !b->after.mode - !a->after.mode;
}

/* The length of the outermost git folder's path, or 0. A layer's root may itself be a git folder. */
static size_t git_folder_of(const struct staged_change *change)
{
    const char *dot_git = strstr(change->path, "/.git/");

    if (dot_git)
        return (size_t)(dot_git - change->path) + strlen("/.git");
    return map_get(&change->layer->base, "HEAD") && map_get(&change->layer->base, "objects")
               ? strlen(change->layer->root)
               : 0;
}

/* Half of a commit is worse than none, so a repository's changes go in together or not at all. */
static void refuse_changed_repositories(struct comparison *comparison)
{
    struct staged *staged = comparison->staged;
    scoped_set changed = {0};

    for (const struct staged_change *change = staged->changes; change < staged->changes + staged->count;
         change++)
        if (change->refusal == CHANGED && git_folder_of(change))
            map_store(&changed, change->path, git_folder_of(change), &changed);
    for (struct staged_change *change = staged->changes; change < staged->changes + staged->count; change++)
        if (!change->refusal && changed.count && map_find(&changed, change->path, git_folder_of(change))) {
            change->refusal = GIT_CHANGED;
            occupy_folders_above(comparison, change->path);
        }
}

/* Refuses to remove a folder in which something stays, or a moved file whose new name is refused.
 * Returns whether it refused any. */
static bool refuse_dependents(struct comparison *comparison)
{
    struct staged *staged = comparison->staged;
    bool has_refused = false;

    for (struct staged_change *change = staged->changes; change < staged->changes + staged->count; change++) {
        if (change->refusal)
            continue;
        if (!S_ISDIR(change->after.mode) && map_get(&comparison->occupied, change->path))
            change->refusal = CHANGED;
        else if (!change->after.mode && change->partner && change->partner->refusal)
            change->refusal = NO_NEW_NAME;
        if (change->refusal)
            occupy_folders_above(comparison, change->path);
        has_refused |= change->refusal != NULL;
    }
    return has_refused;
}

static int compare_layer(struct comparison *comparison, struct error *err)
{
    if (read_sides(comparison, err) < 0)
        return error_result(err);
    MAP_FOREACH(entry, &comparison->seen) {
        const int result = compare_path(comparison, entry->key, entry->value);

        if (result < 0)
            return error_set(err, -result, "look at %s/%s", comparison->layer->root, entry->key);
    }
    return 0;
}

int staged_compare(struct staged *staged, struct store *store, const char *session, struct error *err)
{
    struct comparison comparison = {staged, .session = session};
    int result = 0;

    history_open(&comparison.history, store, NULL);
    for (size_t i = 0; i < staged->layer_count && result == 0; i++) {
        comparison.layer = &staged->layers[i];
        result = compare_layer(&comparison, err);
        map_free(&comparison.seen, free);
        strings_free(&comparison.masked);
    }
    if (staged->count > 0)
        qsort(staged->changes, staged->count, sizeof *staged->changes, by_path);
    staged_pair_moves(staged, &store->roots);
    do
        refuse_changed_repositories(&comparison);
    while (refuse_dependents(&comparison));
    set_free(&comparison.occupied);
    history_close(&comparison.history);
    return result;
}

int staged_open(struct staged *staged, const char *top, struct error *err)
{
    scoped_strings folders = {0};

    layers_find(top, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        struct layer *layer = ARRAY_APPEND(staged->layers, staged->layer_count);

        layer->upper = -1;
        if (layer_open(layer, folders.items[i], err) < 0)
            return error_result(err);
    }
    return 0;
}

void staged_free(struct staged *staged)
{
    for (size_t i = 0; i < staged->count; i++)
        free(staged->changes[i].path);
    for (size_t i = 0; i < staged->layer_count; i++)
        layer_free(&staged->layers[i]);
    free(staged->changes);
    free(staged->layers);
    strings_free(&staged->withdrawn);
    *staged = (struct staged){0};
}
