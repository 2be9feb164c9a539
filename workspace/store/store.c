#include "workspace/store/store.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "common/tree.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"
#include "workspace/store/folders.h"

#define RESERVE "reserve"
#define SIZE "size"

enum {
    RESERVE_BYTES = 1024 * 1024,
    BLOCK_BYTES = 4096,
};

/* Mapped by every process that writes. */
struct counters {
    uint64_t tick, turn;
};

static int open_or_make(int dir, const char *name)
{
    const int fd = or_errno(openat(dir, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));

    adopt_owner(dir, name);
    return fd;
}

static int map_counters(struct store *store)
{
    if ((store->lock = open_or_make(store->shared, "lock")) < 0)
        return store->lock;

    const int failure = posix_fallocate(store->lock, 0, sizeof *store->counters);
    void *page =
        failure ? MAP_FAILED
                : mmap(NULL, sizeof *store->counters, PROT_READ | PROT_WRITE, MAP_SHARED, store->lock, 0);

    if (page == MAP_FAILED)
        return failure ? -failure : -errno;
    store->counters = page;

    /* The page is never synced, so after a power cut the clock carries the ticks past the lost ones. */
    const uint64_t now = (uint64_t)clock_wall_ms() * 1000;

    for (uint64_t tick = store->counters->tick; tick < now; tick = store->counters->tick)
        __sync_bool_compare_and_swap(&store->counters->tick, tick, now);
    return 0;
}

int store_open(struct store *store, int folder, int shared, struct error *err)
{
    static const char *const parts[] = {BROKER_UNDO, BROKER_QUARANTINE, STORE_OPEN, STORE_MADE};

    *store =
        (struct store){.folder = folder, .shared = shared, .undo = -1, .lock = -1, .roots = store->roots};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        if (folder_make(folder, parts[i], 0755, err) < 0)
            return error_wrap(err, "open the undo store");
        adopt_owner(folder, parts[i]);
    }
    store->undo = handle_open(folder, BROKER_UNDO);
    roots_add(&store->roots, BROKER_QUARANTINE, handle_open(folder, BROKER_QUARANTINE),
              handle_open(folder, BROKER_QUARANTINE), handle_open(folder, BROKER_UNDO));

    const int mapped = map_counters(store);

    return mapped < 0 ? error_set(err, -mapped, "open the undo store's lock") : 0;
}

/* Each name has one byte of a lock file. */
static struct flock byte_of(const char *name, short type)
{
    uint64_t hash = 1;

    fingerprint_add(&hash, name, strlen(name));
    return (struct flock){.l_type = type, .l_start = (off_t)(hash >> 2), .l_len = 1};
}

int store_lock(struct store *store, const struct root *root)
{
    struct flock byte = byte_of(root->path, F_WRLCK);

    if (TEMP_FAILURE_RETRY(fcntl(store->lock, F_OFD_SETLKW, &byte)) < 0)
        return -errno;

    const uint64_t expected = store->last_turn + 1;

    store->last_turn = __sync_add_and_fetch(&store->counters->turn, 1);
    store->interruptions += store->last_turn != expected;
    return store->last_turn != expected;
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(struct root *const *)a)->path, (*(struct root *const *)b)->path);
}

/* Every process takes the locks in the same order, which rules out a deadlock. */
int store_lock_all(struct store *store)
{
    int result = 0;

    qsort(store->roots.items, store->roots.count, sizeof(void *), by_path);
    for (size_t i = 0; i < store->roots.count && result >= 0; i++)
        if (store->roots.items[i]->path[0] == '/')
            result = store_lock(store, store->roots.items[i]);
    return result < 0 ? result : 0;
}

void store_unlock(struct store *store)
{
    fcntl(store->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

uint64_t store_tick(struct store *store)
{
    return __sync_add_and_fetch(&store->counters->tick, 1);
}

int store_hold_session(int folder, const char *session)
{
    scoped_fd fd = open_or_make(folder, FILE_SESSIONS);
    struct flock byte = byte_of(session, F_RDLCK);

    return fd < 0 || fcntl(fd, F_OFD_SETLK, &byte) == 0 ? fd_take(&fd) : -errno;
}

const char *journal_session(const char *name)
{
    const char *dash = strchr(name, '-');

    return dash ? dash + 1 : "";
}

void store_reserve_space(const struct store *store)
{
    scoped_fd fd = or_errno(openat(store->folder, RESERVE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));

    if (fd >= 0 && fallocate(fd, 0, 0, RESERVE_BYTES) < 0)
        unlinkat(store->folder, RESERVE, 0);
}

void store_use_reserve_if_full(const struct store *store)
{
    struct statvfs disk;

    if (fstatvfs(store->folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < RESERVE_BYTES)
        unlinkat(store->folder, RESERVE, 0);
}

static int add_size(void *total, UNUSED int dir, UNUSED const char *path, const struct stamp *stamp)
{
    *(uint64_t *)total += stamp->size + BLOCK_BYTES;
    return 0;
}

static bool is_running(const struct store *store, int sessions, const char *name)
{
    struct flock byte = byte_of(journal_session(name), F_WRLCK);
    scoped_text marker = path_join(STORE_OPEN, name);

    return fcntl(sessions, F_OFD_GETLK, &byte) < 0 || byte.l_type != F_UNLCK ||
           faccessat(store->folder, marker, F_OK, 0) == 0;
}

/* Returns how many bytes are left. */
static uint64_t remove_oldest(const struct store *store, uint64_t limit)
{
    scoped_fd sessions = open_or_make(store->folder, FILE_SESSIONS);
    scoped_strings names = {0};
    scoped_set doomed = {0};
    uint64_t total = 0;

    folder_list(store->undo, ".", &names);

    uint64_t *sizes = must_allocate(names.count + 1, sizeof *sizes);

    for (size_t i = 0; i < names.count; i++) {
        walk_folder(store->undo, names.items[i], "", add_size, &sizes[i]);
        total += sizes[i];
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *session = journal_session(names.items[i]);

        if ((total <= limit && !map_get(&doomed, session)) || is_running(store, sessions, names.items[i]))
            continue;
        set_add(&doomed, session);
        if (tree_remove(store->undo, names.items[i], &(struct error){0}) == 0)
            total -= sizes[i];
    }
    free(sizes);
    return total;
}

/* Pruning walks the whole store, so it makes room for more than the next call. */
static uint64_t pruned_size(const struct store *store)
{
    return store->limit - store->limit / 8;
}

/* The running total can only be too high, and is counted anew before anything is removed. */
void store_prune(struct store *store, uint64_t added)
{
    scoped_fd file = open_or_make(store->folder, SIZE);
    uint64_t total = 0;

    if (file < 0 || lockf(file, F_LOCK, 0) < 0 || pread(file, &total, sizeof total, 0) < 0)
        return;
    total += added;
    if (total > store->limit)
        total = remove_oldest(store, pruned_size(store));
    if (pwrite(file, &total, sizeof total, 0) < 0)
        return;
}

/* ---- Large files */

struct census {
    const char *prefix; /* Of the keys of one file. */
    bool is_running;    /* The session of the journal that is being walked. */
    bool has_running_copy;
    uint64_t total, running;
    struct strings old_copies;
};

static int count_kept(void *context, UNUSED int dir, const char *path, const struct stamp *stamp)
{
    struct census *census = context;
    const bool is_copy = stamp->size > LARGE_FILE_BYTES && text_starts_with(path_name(path), census->prefix);

    add_size(&census->total, dir, path, stamp);
    if (census->is_running)
        add_size(&census->running, dir, path, stamp);
    else if (is_copy)
        strings_add(&census->old_copies, path);
    census->has_running_copy |= is_copy && census->is_running;
    return 0;
}

static bool fits_by_running_total(const struct store *store, uint64_t added)
{
    scoped_fd file = open_or_make(store->folder, SIZE);
    uint64_t total = 0;

    return pread(file, &total, sizeof total, 0) >= 0 && total + added <= pruned_size(store);
}

bool store_make_room(struct store *store, uint64_t added, const struct stamp *file)
{
    if (file->size > store->limit)
        return false;
    if (fits_by_running_total(store, added + file->size))
        return true;

    scoped_fd sessions = open_or_make(store->folder, FILE_SESSIONS);
    scoped_text prefix = text_format("%" PRIx64 "-", file->id.inode);
    scoped_strings names = {0};
    struct census census = {prefix, .total = file->size, .running = file->size};

    folder_list(store->undo, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        census.is_running = is_running(store, sessions, names.items[i]);
        walk_folder(store->undo, names.items[i], names.items[i], count_kept, &census);
    }

    scoped_strings copies = census.old_copies;

    if (census.running > store->limit)
        return false;
    for (size_t i = 0; i < copies.count && census.total > pruned_size(store); i++) {
        struct stamp copy;

        if (stamp_take(store->undo, copies.items[i], &copy) == 0 &&
            unlinkat(store->undo, copies.items[i], 0) == 0)
            census.total -= copy.size;
    }
    return census.total <= pruned_size(store) || !census.has_running_copy;
}
