/* Brings a private home up to date. A manifest there says what was last written, which tells a change outside
 * from one inside. Commands can forge it, and then harm only their own home. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/map.h"
#include "common/random.h"
#include "settings/home/files.h"

#define MANIFEST ".postern-settings"
#define MANIFEST_HEAD "version 1\n"

enum {
    AGENTS = 'a',
    USERS = 'u',
    KEY_LENGTH =
        17, /* A manifest's line is whose file it is and the start of a digest, then a space and the path. */
};

void home_file_carry(struct carrier *carrier, struct home_file *file)
{
    CARRY(carrier, file->kind);
    CARRY(carrier, file->is_agents);
    CARRY(carrier, file->digest);
    carry_text(carrier, &file->path);
    carry_buffer(carrier, &file->content);
}

static int open_folder_of(int home, const char *path, bool make)
{
    scoped_text names = text_copy(path);
    scoped_fd folder = open_beneath(home, ".", O_PATH | O_DIRECTORY, 0);

    for (char *name = names, *slash; folder >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        scoped_fd parent = fd_take(&folder);

        *slash = '\0';
        if (make)
            mkdirat(parent, name, 0700);
        folder = open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    }
    return fd_take(&folder);
}

/* Reads a regular file, or a link's target. */
static bool read_entry(int folder, const char *name, struct buffer *into)
{
    const ssize_t length = readlinkat(folder, name, buffer_reserve(into, 4096), 4096);
    scoped_fd file = length >= 0 ? -1 : open_beneath(folder, name, O_RDONLY | O_NONBLOCK, 0);
    struct stat status;

    if (length >= 0)
        buffer_commit(into, (size_t)length);
    return length >= 0 || (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                           fd_read_all(file, SETTINGS_BYTES_MAX, into) == 0);
}

/* `digest` may be NULL. */
static bool has_digest(int folder, const char *name, const char *digest)
{
    scoped_buffer content = {0};
    char found[DIGEST_SIZE];

    if (!digest || !read_entry(folder, name, &content))
        return false;
    digest_hex(content.data, content.length, found);
    return strncmp(found, digest, KEY_LENGTH - 1) == 0;
}

static bool replace(int folder, const char *name, char kind, const struct buffer *content)
{
    char draft[] = ".postern-12345678";

    random_hex(strchr(draft, '-') + 1, sizeof "12345678");

    scoped_fd file = kind == HOME_LINK ? -1
                                       : openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                                kind == HOME_PROGRAM ? 0700 : 0600);
    const bool written = kind == HOME_LINK ? symlinkat(buffer_text(content), folder, draft) == 0
                                           : fd_write_all(file, content->data, content->length) == 0;

    if (written && renameat(folder, draft, folder, name) == 0)
        return true;
    unlinkat(folder, draft, 0);
    return false;
}

/* `known` is the manifest's line for this path, or NULL. Returns whether the file needs no further try. */
static bool update(int home, const struct home_file *file, const char *known)
{
    const char *name = path_name(file->path);
    struct stat status;

    if (known && strncmp(known + 1, file->digest, KEY_LENGTH - 1) == 0 &&
        fstatat(home, file->path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;

    scoped_fd folder = open_folder_of(home, file->path, true);

    if (folder < 0 || has_digest(folder, name, file->digest))
        return folder >= 0;

    /* An empty file or folder was only ever a place to mount on. */
    const bool is_free = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_size == 0 ||
                         unlinkat(folder, name, AT_REMOVEDIR) == 0 ||
                         has_digest(folder, name, known ? known + 1 : NULL);
    scoped_text aside = text_format("%s.old", name);

    if (!is_free && file->kind == HOME_LINK) /* What was installed inside outranks the host's. */
        return true;
    return (is_free || renameat(folder, name, folder, aside) == 0) &&
           replace(folder, name, file->kind, &file->content);
}

static void remove_if_untouched(int home, const char *path, const char *digest)
{
    scoped_fd folder = open_folder_of(home, path, false);

    if (folder >= 0 && has_digest(folder, path_name(path), digest))
        unlinkat(folder, path_name(path), 0);
}

/* How much of the path names an agent's own folder: .agent, or .config/agent. */
static size_t folder_length(const char *path)
{
    const size_t shared = text_starts_with(path, ".config/")        ? strlen(".config/")
                          : text_starts_with(path, ".local/share/") ? strlen(".local/share/")
                                                                    : 0;

    return shared + strcspn(path + shared, "/");
}

void private_home_fill(int home, const struct buffer *home_files)
{
    struct carrier list = {*home_files, .reading = true};
    scoped_buffer before = {0};
    scoped_buffer after = {0};
    struct map known = {0}, agents_folders = {0};

    if (home_files->length == 0)
        return;
    read_entry(home, MANIFEST, &before);

    scoped_text lines = text_copy(buffer_text(&before));

    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (strlen(line) > KEY_LENGTH + 1)
            map_put(&known, line + KEY_LENGTH + 1, line);
    buffer_add(&after, MANIFEST_HEAD);
    while (list.taken < list.bytes.length && !list.broken) {
        struct home_file file = {0};

        home_file_carry(&list, &file);
        if (!list.broken && file.path && update(home, &file, map_remove(&known, file.path)))
            buffer_printf(&after, "%c%.*s %s\n", file.is_agents ? AGENTS : USERS, KEY_LENGTH - 1, file.digest,
                          file.path);
        if (file.path && file.is_agents)
            map_store(&agents_folders, file.path, folder_length(file.path), &known);
        free(file.path);
        buffer_free(&file.content);
    }
    MAP_FOREACH(entry, &known) {
        const char *line = entry->value;

        /* Another session may be running an agent that this list is not for. */
        if (*line == AGENTS && !map_find(&agents_folders, entry->key, folder_length(entry->key)))
            buffer_printf(&after, "%s\n", line);
        else
            remove_if_untouched(home, entry->key, line + 1);
    }
    if (!text_equal(buffer_text(&before), after.data))
        replace(home, MANIFEST, HOME_FILE, &after);
    map_free(&known, NULL);
    map_free(&agents_folders, NULL);
}
