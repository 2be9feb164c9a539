#include "workspace/survey/watch.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/fd.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/place.h"

struct watch_entry {
    enum watch_kind kind;
    char label[];
};

void watcher_add(struct watcher *watcher, const char *path, enum watch_kind kind, const char *label)
{
    static const uint32_t masks[] = {
        [WATCH_FOLDER] = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR,
        [WATCH_GIT_FOLDER] = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR,
        [WATCH_FILE] = IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF,
        [WATCH_STAND_IN] = IN_CLOSE_NOWRITE,
        [WATCH_LAYER] = IN_CREATE | IN_MOVE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR,
    };

    if (watcher->fd < 0)
        watcher->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    const int id = inotify_add_watch(watcher->fd, path, masks[kind] | IN_DONT_FOLLOW);

    watcher->is_incomplete |= id < 0 && (watcher->fd < 0 || errno == ENOSPC || errno == ENOMEM);
    if (id < 0)
        return;

    const struct watch_entry *known = map_find(&watcher->watches, &id, sizeof id);
    struct watch_entry *entry = must_allocate(1, sizeof *entry + strlen(label) + 1);

    entry->kind = known && kind == WATCH_FOLDER ? known->kind : kind;
    stpcpy(entry->label, label);
    free(map_store(&watcher->watches, &id, sizeof id, entry));
}

static int add_if_folder(void *watcher, UNUSED int dir, const char *path, const struct stamp *stamp)
{
    if (S_ISDIR(stamp->mode))
        watcher_add(watcher, path, WATCH_LAYER, path);
    return 0;
}

void watcher_add_layer(struct watcher *watcher, const char *folder)
{
    scoped_fd top = handle_open(AT_FDCWD, folder);

    watcher_add(watcher, folder, WATCH_LAYER, folder);
    walk_folder(top, "", folder, add_if_folder, watcher);
}

static void handle_folder_event(struct watcher *watcher, const struct watch_entry *folder,
                                const struct inotify_event *event)
{
    struct scanner *scanner = watcher->scanner;
    const size_t known = scanner->found.count + scanner->pipes.count;
    const bool is_wanted = folder->kind == WATCH_FOLDER && scanner_wants(scanner, event->name);

    if (folder->kind == WATCH_GIT_FOLDER)
        watcher->needs_look |= event->mask & IN_ISDIR || text_equal(event->name, "config") ||
                               text_equal(event->name, "config.worktree") ||
                               text_equal(event->name, "gitdir");
    if (folder->kind != WATCH_FOLDER)
        return;

    scoped_text path = path_join(folder->label, event->name);
    struct stat status;
    const bool is_pipe = !(event->mask & IN_ISDIR) && lstat(path, &status) == 0 && S_ISFIFO(status.st_mode);

    if (is_pipe)
        set_add(&scanner->pipes, path);
    if (is_wanted)
        set_add(&scanner->found, path);
    if (event->mask & IN_ISDIR && scanner_enters(scanner, path))
        watcher->needs_search |= scanner_search(scanner, path, &(struct error){0}) < 0;
    watcher->needs_look |= is_wanted || is_pipe || scanner->found.count + scanner->pipes.count > known ||
                           (event->mask & IN_MOVED_TO && event->mask & IN_ISDIR);
}

static void handle_event(struct watcher *watcher, const struct inotify_event *event)
{
    const struct watch_entry *entry = map_find(&watcher->watches, &event->wd, sizeof event->wd);

    if (event->mask & IN_Q_OVERFLOW)
        watcher->needs_search = watcher->layer_changed = true;
    if (event->mask & IN_IGNORED) {
        free(map_delete(&watcher->watches, &event->wd, sizeof event->wd));
    } else if (entry && entry->kind == WATCH_FILE) {
        watcher->needs_look = true;
    } else if (entry && entry->kind == WATCH_STAND_IN) {
        if (!strings_contain(&watcher->opened, entry->label))
            strings_add(&watcher->opened, entry->label);
    } else if (entry && entry->kind == WATCH_LAYER) {
        scoped_text path = event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO)
                               ? path_join(entry->label, event->name)
                               : NULL;

        watcher->layer_changed = true;
        if (path)
            watcher_add_layer(watcher, path);
    } else if (entry && event->len) {
        handle_folder_event(watcher, entry, event);
    }
}

size_t watcher_read(struct watcher *watcher)
{
    static _Alignas(struct inotify_event) char events[64 * 1024];
    const ssize_t length = read(watcher->fd, events, sizeof events);
    size_t count = 0;

    for (ssize_t at = 0; at < length; count++) {
        const struct inotify_event *event = (const void *)(events + at);

        handle_event(watcher, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return count;
}
