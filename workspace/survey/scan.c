#include "workspace/survey/scan.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/digest.h"
#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/files/stamp.h"
#include "workspace/survey/parallel.h"
#include "workspace/table/names.h"
#include "workspace/table/table.h"

/* The file is this line, then for each folder "INODE CHANGED PATH", its tagged names and an empty name. Each
 * of those ends in a NUL. The build is named because the names that matter change between releases. */
static const char FILE_HEADING[] = "postern-scan 3 " POSTERN_VERSION;

enum {
    TAG_FOLDER = 'd',
    TAG_FINDING = 'f',
    TAG_PIPE = 'p',
    FILE_BYTES_MAX = 256 * 1024 * 1024,
    LISTING_BYTES = 32 * 1024,
    ENTRIES_WORTH_SAVING = 500,
};

struct listing {
    uint64_t inode;
    uint64_t changed; /* 0 if the folder could change again without getting a new time. */
    bool visited;
    size_t size;
    char names[];
};

static const char *next_name(const char *name)
{
    return name + strlen(name) + 1;
}

static struct listing *remember(struct scanner *scanner, const char *folder, const char *names, size_t size)
{
    struct listing *listing = must_allocate(1, sizeof *listing + size + 1);

    listing->size = size;
    memcpy(listing->names, names, size);
    free(map_put(&scanner->listings, folder, listing));
    return listing;
}

static char *listings_file(const struct scanner *scanner, const char *folder)
{
    scoped_buffer patterns = {0};
    char digest[DIGEST_SIZE] = "default";

    for (size_t i = 0; i < scanner->hide->count; i++)
        buffer_printf(&patterns, "%s\n", scanner->hide->items[i].text);
    if (patterns.length)
        digest_hex(patterns.data, patterns.length, digest);
    return text_format("%s/scan-%.16s", folder, digest);
}

void scanner_load(struct scanner *scanner, const char *folder)
{
    scoped_text file = listings_file(scanner, folder);
    scoped_buffer text = {0};

    map_free(&scanner->listings, free);
    if (file_read(AT_FDCWD, file, FILE_BYTES_MAX, &text, &(struct error){0}) < 0 ||
        !text_equal(text.data, FILE_HEADING))
        return;

    const char *end = text.data + text.length;

    for (char *line = text.data + sizeof FILE_HEADING; line < end;) {
        char *path = line;
        const char *names = next_name(line);
        uint64_t inode = 0, changed = 0;

        for (line += names - line; line < end && *line;)
            line += strlen(line) + 1;
        if (line >= end || !number_parse(&path, &inode) || !number_parse(&path, &changed))
            return;

        struct listing *listing = remember(scanner, path, names, (size_t)(line++ - names));

        listing->inode = inode;
        listing->changed = changed;
    }
}

/* Only speed depends on this, so a failure is not worth stopping for. */
void scanner_save(struct scanner *scanner, const char *folder)
{
    if (scanner->entries_read < ENTRIES_WORTH_SAVING)
        return;

    scoped_text file = listings_file(scanner, folder);
    scoped_buffer text = {0};

    scanner->entries_read = 0;
    buffer_append(&text, FILE_HEADING, sizeof FILE_HEADING);
    MAP_FOREACH(entry, &scanner->listings) {
        const struct listing *listing = entry->value;

        if (!listing->visited)
            continue;
        number_print(&text, listing->inode);
        number_print(&text, listing->changed);
        buffer_append(&text, entry->key, entry->key_length + 1);
        buffer_append(&text, listing->names, listing->size + 1);
    }
    file_publish(AT_FDCWD, file, text.data, text.length);
}

bool scanner_wants(const struct scanner *scanner, const char *name)
{
    return (*name == '.' && text_equal(name, ".git")) || (*name == 'H' && text_equal(name, "HEAD")) ||
           name_secret_kind(name) || table_has_name(name) || patterns_search_for(scanner->hide, name);
}

bool scanner_enters(const struct scanner *scanner, const char *path)
{
    const char *name = path_name(path), *below = path_below(path, scanner->workspace);

    return (!name_holds_dependencies(name) && !text_equal(name, ".git")) ||
           (below && patterns_search_in(scanner->hide, below));
}

static mode_t type_of(int dir, const struct dirent64 *entry)
{
    struct stamp stamp;

    if (entry->d_type != DT_UNKNOWN)
        return DTTOIF(entry->d_type);
    stamp_take(dir, entry->d_name, &stamp);
    return stamp.mode;
}

static void add_name(struct buffer *names, char tag, const char *name)
{
    buffer_append(names, &tag, 1);
    buffer_append(names, name, strlen(name) + 1);
}

/* File times move in ticks: of a few milliseconds, or of whole seconds on some file systems. */
static bool has_settled(uint64_t changed)
{
    return clock_wall_ms() - (int64_t)(changed / 1000000) > (changed % 1000000000 ? 20 : 2000);
}

/* One folder's turn. Threads fill these in side by side, and change nothing else. */
struct visit {
    const struct scanner *scanner;
    const char *folder;
    int result;
    struct stamp stamp;
    bool is_read, has_settled;
    struct buffer names;
    size_t entries;
};

static int read_names(struct visit *visit, int dir)
{
    _Alignas(struct dirent64) char room[LISTING_BYTES];
    ssize_t length;

    visit->has_settled = has_settled(visit->stamp.changed);
    while ((length = getdents64(dir, room, sizeof room)) > 0)
        for (const char *at = room; at < room + length; visit->entries++) {
            const struct dirent64 *entry = (const struct dirent64 *)at;

            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            if (scanner_wants(visit->scanner, entry->d_name))
                add_name(&visit->names, TAG_FINDING, entry->d_name);

            const mode_t type = type_of(dir, entry);

            if (S_ISDIR(type) || S_ISFIFO(type))
                add_name(&visit->names, S_ISDIR(type) ? TAG_FOLDER : TAG_PIPE, entry->d_name);
        }
    visit->is_read = length == 0;
    return length < 0 ? -errno : 0;
}

/* Another user's unreadable folder needs no mask, because a call can't unlock it either. */
static bool is_own(const char *folder)
{
    struct stat status;

    return lstat(folder, &status) == 0 && status.st_uid == geteuid();
}

static void examine(void *visits, size_t index)
{
    struct visit *visit = (struct visit *)visits + index;
    const struct listing *listing = map_get(&visit->scanner->listings, visit->folder);
    const struct stamp *stamp = &visit->stamp;
    /* A new folder must be opened anyway, and its path is then walked only once. */
    scoped_fd dir = listing ? -1 : path_open(visit->folder, O_RDONLY | O_DIRECTORY);

    visit->result =
        dir >= 0 ? stamp_take(dir, "", &visit->stamp) : stamp_take(AT_FDCWD, visit->folder, &visit->stamp);
    if (visit->result < 0)
        return;
    if (!S_ISDIR(stamp->mode))
        visit->result = -ENOTDIR;
    else if ((stamp->mode & 0500) != 0500 && geteuid() != 0 && is_own(visit->folder))
        visit->result = -EACCES;
    else if (listing && listing->inode == stamp->id.inode && listing->changed == stamp->changed)
        return;
    else if (dir < 0 && (dir = path_open(visit->folder, O_RDONLY | O_DIRECTORY)) < 0)
        visit->result = dir;
    else
        visit->result = read_names(visit, dir);
}

static int take_in(struct scanner *scanner, struct visit *visit, struct strings *next)
{
    scoped_buffer names = visit->names;
    struct listing *listing = map_get(&scanner->listings, visit->folder);
    const int result = visit->result;

    if (result == -EACCES && is_own(visit->folder))
        set_add(&scanner->locked, visit->folder);
    if (result < 0)
        return result == -EACCES || result == -ENOENT || result == -ELOOP || result == -ENOTDIR ||
                       result == -ENAMETOOLONG
                   ? 0
                   : result;
    if (visit->is_read) {
        listing = remember(scanner, visit->folder, buffer_text(&names), names.length);
        listing->inode = visit->stamp.id.inode;
        listing->changed = visit->has_settled ? visit->stamp.changed : 0;
        scanner->entries_read += visit->has_settled ? visit->entries : 0;
    }
    listing->visited = true;
    for (const char *name = listing->names; *name; name = next_name(name)) {
        scoped_text path = path_join(visit->folder, name + 1);

        if (*name == TAG_FINDING)
            set_add(&scanner->found, path);
        else if (*name == TAG_PIPE)
            set_add(&scanner->pipes, path);
        else if (scanner_enters(scanner, path))
            strings_add_owned(next, TAKE(path));
        else if (text_equal(name + 1, "node_modules"))
            set_add(&scanner->modules, path);
    }
    return 0;
}

/* Replaces the folders of one depth with those of the next. */
static int search_level(struct scanner *scanner, struct strings *folders, struct error *err)
{
    scoped_strings level = *folders;
    SCOPED(pointer_drop) struct visit *visits = must_allocate(level.count, sizeof *visits);
    int failure = 0;

    *folders = (struct strings){0};
    for (size_t i = 0; i < level.count; i++) {
        visits[i] = (struct visit){scanner, level.items[i]};
        if (scanner->on_folder)
            scanner->on_folder(scanner->context, level.items[i]);
    }
    run_in_parallel(examine, visits, level.count);
    for (size_t i = 0; i < level.count; i++) {
        const int result = take_in(scanner, &visits[i], folders);

        if (result < 0 && failure == 0)
            failure = error_set(err, -result, "search %s for secrets", level.items[i]);
    }
    return failure;
}

int scanner_search(struct scanner *scanner, const char *top, struct error *err)
{
    scoped_strings folders = {0};

    strings_add(&folders, top);
    while (folders.count > 0)
        if (search_level(scanner, &folders, err) < 0)
            return error_result(err);
    return 0;
}

void scanner_forget_findings(struct scanner *scanner)
{
    set_free(&scanner->found);
    set_free(&scanner->pipes);
    set_free(&scanner->modules);
    set_free(&scanner->locked);
}

void scanner_free(struct scanner *scanner)
{
    scanner_forget_findings(scanner);
    map_free(&scanner->listings, free);
}
