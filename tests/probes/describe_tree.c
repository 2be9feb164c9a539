/* Prints a line for each file below the working folder: its mode, bytes, time, attributes and other names.
 *
 * usage: describe_tree [-c] [-l]
 *   -c  leave out times that a clock gave, which differ from run to run
 *   -l  leave out which names share a file
 */
#include <fts.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    LINKED_MAX = 10000,
    CLOCK_MIN = 1000000000
};

static void print_text(const char *text, ssize_t length)
{
    putchar(' ');
    for (ssize_t i = 0; i < length; i++)
        printf(text[i] > ' ' && text[i] <= '~' ? "%c" : "\\%o", (unsigned char)text[i]);
}

static void print_content(const char *path)
{
    static const char *const attributes[] = {"user.one", "user.two"};
    FILE *file = fopen(path, "r");
    uint64_t hash = 0xcbf29ce484222325U, size = 0;
    char value[256];

    if (!file) {
        perror(path);
        exit(1);
    }
    for (int byte; (byte = getc_unlocked(file)) != EOF; size++)
        hash = (hash ^ (unsigned)byte) * 0x100000001b3U;
    fclose(file);
    printf(" size %ju hash %jx attributes", (uintmax_t)size, (uintmax_t)hash);
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
        print_text(value, getxattr(path, attributes[i], value, sizeof value));
}

/* The count of links won't do, since the undo store may hold one. */
static void print_first_name(const FTSENT *entry)
{
    static struct {
        ino_t inode;
        char *path;
    } linked[LINKED_MAX];
    size_t i = 0;

    while (i < LINKED_MAX - 1 && linked[i].path && linked[i].inode != entry->fts_statp->st_ino)
        i++;
    if (linked[i].path) {
        printf(" is");
        print_text(linked[i].path, (ssize_t)strlen(linked[i].path));
    } else {
        linked[i].inode = entry->fts_statp->st_ino;
        linked[i].path = strdup(entry->fts_path);
    }
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

int main(int argc, char **argv)
{
    FTS *walk = fts_open((char *[]){".", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    bool shows_clock = true, shows_links = true;
    char target[PATH_MAX];

    for (int option; (option = getopt(argc, argv, "cl")) != -1;)
        *(option == 'c' ? &shows_clock : &shows_links) = false;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        const struct stat *file = entry->fts_statp;

        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            return 1;
        if (entry->fts_info == FTS_DP)
            continue;
        printf("%06o", file->st_mode);
        print_text(entry->fts_path, entry->fts_pathlen);
        if (S_ISLNK(file->st_mode))
            print_text(target, readlink(entry->fts_path, target, sizeof target));
        if (S_ISREG(file->st_mode))
            print_content(entry->fts_path);
        if (S_ISREG(file->st_mode) && (shows_clock || file->st_mtime < CLOCK_MIN))
            printf(" time %jd.%09ld", (intmax_t)file->st_mtime, file->st_mtim.tv_nsec);
        if (shows_links && !S_ISDIR(file->st_mode) && file->st_nlink > 1)
            print_first_name(entry);
        putchar('\n');
    }
    return 0;
}
