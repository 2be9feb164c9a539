#include "workspace/store/pipes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"

#define MARKER_PREFIX "pipe-"

enum {
    CLOCK_TICK_US = 10 * 1000, /* The kernel stamps files from a clock that moves at least this often. */
};

/* A file's handle holds its inode's generation. Returns 0 where the file system gives no handles. */
static uint64_t handle_fingerprint(int dir, const char *name)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } found = {.handle.handle_bytes = MAX_HANDLE_SZ};
    uint64_t fingerprint = 1;

    if (name_to_handle_at(dir, name, &found.handle, &(int){0}, AT_EMPTY_PATH) < 0)
        return 0;
    fingerprint_add(&fingerprint, found.handle.f_handle, found.handle.handle_bytes);
    return fingerprint;
}

/* NULL if it is no pipe, or nothing would tell it from the next one with its inode. */
static char *marker_of(int dir, const char *name)
{
    struct stamp stamp;

    if (stamp_take(dir, name, &stamp) < 0 || !S_ISFIFO(stamp.mode))
        return NULL;

    const uint64_t handle = handle_fingerprint(dir, name);

    if (!handle && !stamp.id.born)
        return NULL;
    return text_format(STORE_MADE "/" MARKER_PREFIX "%" PRIx64 "-%" PRIx64 "-%" PRIx64, stamp.id.inode,
                       stamp.id.born, handle);
}

/* A marker that can't be written only leaves a pipe closed that need not be. */
void pipe_mark(const struct store *store, int dir, const char *name, const char *path)
{
    scoped_text marker = marker_of(dir, name);

    if (marker && symlinkat(path, store->folder, marker) == 0 && !handle_fingerprint(dir, name))
        usleep(CLOCK_TICK_US); /* So no later pipe has the same time of birth. */
}

void pipe_mark_copy(const struct store *store, int source, int dir, const char *name, const char *path)
{
    if (pipe_is_marked(store->folder, source))
        pipe_mark(store, dir, name, path);
}

bool pipe_is_marked(int folder, int handle)
{
    scoped_text marker = marker_of(handle, "");
    struct stamp stamp;

    return marker && stamp_take(folder, marker, &stamp) == 0 && stamp.mode;
}

/* ---- Sweeping */

struct search {
    const struct store *store;
    struct map missing; /* The markers whose pipes are not where they were last seen. */
};

static void search_free(struct search *search)
{
    set_free(&search->missing);
}

/* A root that this process was not given can't be looked at. */
static bool is_missing(const struct store *store, const char *marker)
{
    scoped_text path = link_target(store->folder, marker);

    if (!path)
        return true;
    if (*path == '/' && !roots_find(&store->roots, path))
        return false;

    scoped_fd pipe = *path == '/' ? roots_open(&store->roots, path) : handle_open(store->folder, path);
    scoped_text found = pipe < 0 ? NULL : marker_of(pipe, "");

    return !text_equal(found, marker);
}

static void list_missing(struct search *search)
{
    scoped_strings names = {0};

    folder_list(search->store->folder, STORE_MADE, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text marker = path_join(STORE_MADE, names.items[i]);

        if (text_starts_with(names.items[i], MARKER_PREFIX) && is_missing(search->store, marker))
            set_add(&search->missing, marker);
    }
}

static int note_if_moved(void *context, int dir, const char *path, const struct stamp *stamp)
{
    struct search *search = context;
    const int folder = search->store->folder;
    scoped_text marker = S_ISFIFO(stamp->mode) ? marker_of(dir, path_name(path)) : NULL;

    if (marker && map_remove(&search->missing, marker)) {
        scoped_text draft = text_format("%s-moved", marker);

        if (symlinkat(path, folder, draft) == 0)
            renameat(folder, draft, folder, marker);
    }
    return S_ISDIR(stamp->mode) && faccessat(dir, path_name(path), R_OK | X_OK, AT_EACCESS) < 0 ? WALK_SKIP
                                                                                                : 0;
}

/* Returns false if the search was cut short. A root may be a single file. */
static bool search_everywhere(struct search *search)
{
    const struct store *store = search->store;
    int result = 0;

    for (size_t i = 0; i < store->roots.count && search->missing.count && result == 0; i++) {
        const struct root *root = store->roots.items[i];
        struct stamp stamp;

        if (*root->path == '/' && stamp_take(root->host, "", &stamp) == 0 && S_ISDIR(stamp.mode))
            result = walk_folder(root->host, ".", root->path, note_if_moved, search);
    }
    if (result == 0 && search->missing.count)
        result = walk_folder(store->undo, ".", BROKER_UNDO, note_if_moved, search);
    return result == 0;
}

/* Every change by a sandbox begins with a journal, and their names only grow. The caller owns it. */
static char *last_name(int dir, const char *path)
{
    scoped_strings names = {0};

    folder_list(dir, path, &names);
    return text_copy(names.count ? names.items[names.count - 1] : "");
}

/* A call that runs meanwhile may move a pipe past the search, so the sweep is then left to that call. */
void pipes_sweep(const struct store *store)
{
    SCOPED(search_free) struct search search = {store};

    list_missing(&search);
    if (search.missing.count == 0)
        return;

    scoped_text newest = last_name(store->undo, ".");
    scoped_text unfinished = last_name(store->folder, STORE_OPEN);

    if (*unfinished || !search_everywhere(&search))
        return;

    scoped_text newest_now = last_name(store->undo, ".");

    if (text_equal(newest, newest_now))
        MAP_FOREACH(entry, &search.missing)
            unlinkat(store->folder, entry->key, 0);
}
