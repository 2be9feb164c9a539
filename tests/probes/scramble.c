/* Makes seeded random file operations, with one thread in each FOLDER, and then prints each one's result.
 *
 * usage: scramble [-w] [-r ROUNDS] [-p] [-k STEP] SEED STEPS FOLDER...
 *   -w  also do what a sandbox answers in its own way: it gives a file with several names an inode of its own
 *       before a change, and renames no folder that it can't search whole
 *   -r  do the steps that many times, each under another umask
 *   -p  pause between rounds, for long enough to get a checkpoint
 *   -k  print "ready" after one write and wait for a line; print "now" at that step; wait for the input's end
 *
 * No path leads above its thread's folder, so the output depends only on the seed unless a folder is given
 * twice.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ONE_OF(worker, type, ...) ((type[]){__VA_ARGS__})[below(worker, COUNT(((type[]){__VA_ARGS__})))]

enum {
    HELD = 4,
    PAUSE_US = 700000,
    SHARED_MARK = S_ISVTX, /* Without -w, a file gets this before a second name, and is then left as it is. */
};

struct worker {
    pthread_t thread;
    uint64_t random;
    const char *folder;
    char absolute[PATH_MAX];
    int files[HELD], folders[HELD];
    long step, announced;
    FILE *log;
    char *text;
    size_t length;
};

struct path {
    int dir;
    char text[PATH_MAX];
};

static bool is_wild;
static long steps;

static unsigned below(struct worker *worker, size_t limit)
{
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((worker->random >> 33) % limit);
}

static const char *any_name(struct worker *worker)
{
    return ONE_OF(worker, const char *, "a", "b", "c", "d", "e", "f..g", "odd %41\n\xff");
}

static bool is_folder(int dir, const char *path)
{
    struct stat file;

    return fstatat(dir, path, &file, AT_EMPTY_PATH) == 0 && S_ISDIR(file.st_mode);
}

/* It mostly follows folders that exist, so that most operations get as far as their last name. */
static void add_names(struct worker *worker, struct path *path)
{
    for (int depth = 0;; depth++) {
        strcat(path->text, any_name(worker));
        if (depth == 4 || below(worker, 30) >= (is_folder(path->dir, path->text) ? 20 : 1))
            return;
        strcat(path->text, ONE_OF(worker, const char *, "/", "/", "/", "/", "/", "/", "//", "/./", "/../"));
    }
}

static struct path plain_path(struct worker *worker, bool allows_dir)
{
    const unsigned kind = below(worker, 8), held = below(worker, HELD);
    struct path path = {AT_FDCWD};

    if (allows_dir && kind < 2 && worker->folders[held] >= 0) {
        path.dir = worker->folders[held];
        strcpy(path.text, below(worker, 4) ? "" : "../");
        fprintf(worker->log, " folder%u", held);
    } else {
        strcat(strcpy(path.text, kind == 2 ? worker->absolute : worker->folder), "/");
    }
    add_names(worker, &path);
    return path;
}

static struct path any_path(struct worker *worker, bool allows_dir)
{
    struct path path = plain_path(worker, allows_dir);

    if (below(worker, 12) == 0)
        strcat(path.text, ONE_OF(worker, const char *, "/", "/", "//", "/.", "/.."));
    fputc(' ', worker->log);
    for (const char *at = path.text; *at; at++)
        fputc(*at < ' ' || *at > '~' ? '?' : *at, worker->log);
    return path;
}

static unsigned logged(struct worker *worker, unsigned number)
{
    fprintf(worker->log, " 0%o", number);
    return number;
}

static mode_t any_mode(struct worker *worker)
{
    return logged(worker, below(worker, 10) ? ONE_OF(worker, mode_t, 0777, 0755, 0700, 0750)
                                            : ONE_OF(worker, mode_t, 0644, 0600, 0555, 0444, 0311, 0200, 0));
}

static mode_t mode_for(struct worker *worker, bool of_folder)
{
    return any_mode(worker) | (of_folder && !is_wild ? S_IRUSR | S_IXUSR : 0);
}

static int held_file(struct worker *worker)
{
    return worker->files[logged(worker, below(worker, HELD))];
}

static bool is_spared(int dir, const char *path)
{
    struct stat file;

    return !is_wild && fstatat(dir, path, &file, AT_EMPTY_PATH) == 0 && file.st_mode & SHARED_MARK;
}

static int hold(struct worker *worker, int *slots, int fd)
{
    int *slot = &slots[logged(worker, below(worker, HELD))];

    if (fd < 0)
        return -1;
    close(*slot);
    *slot = fd;
    return 0;
}

static int write_some(struct worker *worker, int fd)
{
    char bytes[9000];
    const size_t length = below(worker, 8) ? 8 : below(worker, sizeof bytes);

    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)('a' + below(worker, 26));
    return write(fd, bytes, length) < 0 ? -1 : 0;
}

/* ---- The operations. Each returns what its system call does. */

static int do_save(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK | ONE_OF(worker, int, O_TRUNC, O_APPEND, 0);
    const int fd = is_spared(path.dir, path.text) ? -2 : openat(path.dir, path.text, flags, 0666);
    const int result = fd < 0 ? fd : write_some(worker, fd);

    if (fd >= 0)
        close(fd);
    return result;
}

static int do_open(struct worker *worker)
{
    static const int extras[] = {O_CREAT,  O_CREAT,    O_CREAT,   O_EXCL,     O_TRUNC,
                                 O_APPEND, O_NOFOLLOW, O_CLOEXEC, O_DIRECTORY};
    const struct path path = any_path(worker, true);
    struct open_how how = {O_NONBLOCK | ONE_OF(worker, int, O_RDONLY, O_WRONLY, O_RDWR)};

    for (size_t i = 0; i < COUNT(extras); i++)
        how.flags |= below(worker, 6) ? 0 : extras[i];
    if (how.flags & O_CREAT) /* Kernels disagree about the two together. */
        how.flags &= ~(uint64_t)O_DIRECTORY;
    how.mode = logged(worker, how.flags) & O_CREAT ? any_mode(worker) : 0;
    how.resolve = logged(worker, ONE_OF(worker, int, 0, 0, 0, 0, RESOLVE_BENEATH, RESOLVE_NO_SYMLINKS));
    if (is_spared(path.dir, path.text))
        return -2;
    if (!how.resolve)
        return hold(worker, worker->files, openat(path.dir, path.text, (int)how.flags, (mode_t)how.mode));

    int fd;

    /* The kernel says EAGAIN if anything at all was renamed meanwhile. */
    while ((fd = (int)syscall(SYS_openat2, path.dir, path.text, &how, sizeof how)) < 0 && errno == EAGAIN)
        continue;
    return hold(worker, worker->files, fd);
}

static int do_hold_folder(struct worker *worker)
{
    const struct path path = plain_path(worker, false);

    return hold(worker, worker->folders, open(path.text, O_PATH | O_DIRECTORY));
}

static int do_write(struct worker *worker)
{
    return write_some(worker, held_file(worker));
}

static int do_close(struct worker *worker)
{
    int *slot = &worker->files[logged(worker, below(worker, HELD))];
    const int result = close(*slot);

    *slot = -1;
    return result;
}

static int do_truncate(struct worker *worker)
{
    const struct path path = any_path(worker, false);

    return is_spared(path.dir, path.text) ? -2 : truncate(path.text, below(worker, 20));
}

static int do_mkdir(struct worker *worker)
{
    const struct path path = any_path(worker, true);

    return mkdirat(path.dir, path.text, mode_for(worker, true));
}

static int do_remove(struct worker *worker)
{
    const struct path path = any_path(worker, true);

    return unlinkat(path.dir, path.text, (int)logged(worker, ONE_OF(worker, int, 0, 0, AT_REMOVEDIR)));
}

static bool ends_in_slash(const struct path *path)
{
    return path->text[strlen(path->text) - 1] == '/';
}

static int do_rename(struct worker *worker)
{
    const struct path from = any_path(worker, true), to = any_path(worker, true);
    const int result =
        renameat2(from.dir, from.text, to.dir, to.text,
                  logged(worker, ONE_OF(worker, int, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE)));

    /* Where one path lies within the other and a slash is wrong too, kernels differ in which they report. */
    if ((errno == EINVAL || errno == ENOTEMPTY) && (ends_in_slash(&from) || ends_in_slash(&to)))
        errno = ENOTDIR;
    return result;
}

static int link_marked(int dir, const char *path, const struct path *to, int flags)
{
    struct stat file;
    const bool marks = !is_wild && fstatat(dir, path, &file, flags ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
                       !S_ISDIR(file.st_mode) && !(file.st_mode & SHARED_MARK);

    if (marks &&
        (S_ISLNK(file.st_mode) || fchmodat(dir, path, (file.st_mode & ALLPERMS) | SHARED_MARK, 0) < 0))
        return -2;

    const int result = linkat(dir, path, to->dir, to->text, flags), failure = errno;

    if (marks && result < 0)
        fchmodat(dir, path, file.st_mode & ALLPERMS, 0);
    errno = failure;
    return result;
}

static int do_link(struct worker *worker)
{
    const struct path from = any_path(worker, true), to = any_path(worker, true);
    const int flags = (int)logged(worker, ONE_OF(worker, int, 0, AT_SYMLINK_FOLLOW));

    return link_marked(from.dir, from.text, &to, flags);
}

static int do_open_unnamed(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    const int flags = O_TMPFILE | ONE_OF(worker, int, O_WRONLY, O_RDWR, O_RDWR | O_EXCL);
    const bool in_top = below(worker, 2);

    return hold(
        worker, worker->files,
        openat(in_top ? AT_FDCWD : path.dir, in_top ? worker->folder : path.text, flags, any_mode(worker)));
}

static int do_link_held(struct worker *worker)
{
    const int fd = held_file(worker);
    const struct path to = any_path(worker, true);
    char from[32];

    snprintf(from, sizeof from, "/proc/self/fd/%d", fd);
    return fd < 0 || is_spared(fd, "") ? -2 : link_marked(AT_FDCWD, from, &to, AT_SYMLINK_FOLLOW);
}

static int do_symlink(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    char target[PATH_MAX + 64] = "";

    if (below(worker, 4) == 0)
        strcat(strcpy(target, worker->absolute), "/");
    if (below(worker, 4) == 0)
        strcat(strcat(target, any_name(worker)), ONE_OF(worker, const char *, "/", "/../"));
    strcat(target, any_name(worker));
    return symlinkat(strcat(target, below(worker, 10) ? "" : "/"), path.dir, path.text);
}

static int do_chmod(struct worker *worker)
{
    const struct path path = any_path(worker, true);

    const mode_t mode = mode_for(worker, is_folder(path.dir, path.text));

    return is_spared(path.dir, path.text) ? -2 : fchmodat(path.dir, path.text, mode, 0);
}

static int do_chmod_held(struct worker *worker)
{
    const int fd = held_file(worker);

    return is_spared(fd, "") ? -2 : fchmod(fd, mode_for(worker, is_folder(fd, "")));
}

static int do_times(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {1000 + below(worker, 1000), below(worker, 9)}};

    return is_spared(path.dir, path.text)
               ? -2
               : utimensat(path.dir, path.text, times,
                           (int)logged(worker, ONE_OF(worker, int, 0, AT_SYMLINK_NOFOLLOW)));
}

static int do_attribute(struct worker *worker)
{
    const struct path path = any_path(worker, false);
    const char *name = ONE_OF(worker, const char *, "user.one", "user.two"), *value = any_name(worker);
    const int flags = (int)logged(worker, ONE_OF(worker, int, 0, 0, XATTR_CREATE, XATTR_REPLACE, 4));

    if (is_spared(path.dir, path.text))
        return -2;
    return flags == 4 ? lremovexattr(path.text, name)
                      : setxattr(path.text, name, value, strlen(value), flags);
}

static int do_mknod(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    const mode_t type = logged(worker, ONE_OF(worker, mode_t, S_IFIFO, S_IFIFO, S_IFREG));

    return mknodat(path.dir, path.text, type | any_mode(worker), 0);
}

static int do_bind(struct worker *worker)
{
    const struct path path = any_path(worker, false);
    struct sockaddr_un address = {AF_UNIX};

    if (strlen(path.text) >= sizeof address.sun_path)
        return -2;
    strcpy(address.sun_path, path.text);

    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    const int result = bind(fd, (struct sockaddr *)&address, sizeof address);

    close(fd);
    return result;
}

static int do_look(struct worker *worker)
{
    const struct path path = any_path(worker, true);
    struct stat file;

    if (fstatat(path.dir, path.text, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    logged(worker, file.st_mode);
    logged(worker, S_ISDIR(file.st_mode) ? 0 : (unsigned)file.st_size);
    return 0;
}

/* One folder that lost its rights would otherwise fail all that follows. */
static int do_reopen_top(struct worker *worker)
{
    return chmod(worker->folder, 0755);
}

static const struct operation {
    const char *name;
    int (*run)(struct worker *worker);
    unsigned share; /* Of 100. */
} OPERATIONS[] = {
    {"save", do_save, 11},
    {"open", do_open, 9},
    {"hold", do_hold_folder, 3},
    {"write", do_write, 6},
    {"close", do_close, 2},
    {"truncate", do_truncate, 3},
    {"mkdir", do_mkdir, 11},
    {"remove", do_remove, 15},
    {"rename", do_rename, 14},
    {"link", do_link, 3},
    {"tmpfile", do_open_unnamed, 2},
    {"flink", do_link_held, 2},
    {"symlink", do_symlink, 3},
    {"chmod", do_chmod, 4},
    {"fchmod", do_chmod_held, 2},
    {"times", do_times, 2},
    {"xattr", do_attribute, 3},
    {"mknod", do_mknod, 1},
    {"bind", do_bind, 1},
    {"look", do_look, 2},
    {"reopen", do_reopen_top, 1},
};

static void *work(void *context)
{
    struct worker *worker = context;

    for (long i = 0; i < steps; i++) {
        const struct operation *operation = OPERATIONS;

        for (unsigned drawn = below(worker, 100); drawn >= operation->share; operation++)
            drawn -= operation->share;
        if (++worker->step == worker->announced)
            puts("now");
        fprintf(worker->log, "%s %ld: %s", worker->folder, worker->step, operation->name);

        const int result = operation->run(worker);

        fprintf(worker->log, " = %s\n", result == -1 ? strerrorname_np(errno) : result ? "skipped" : "ok");
    }
    return NULL;
}

static void prepare(struct worker *worker, const char *folder, uint64_t seed)
{
    *worker = (struct worker){.random = seed * 0x9e3779b97f4a7c15U, .folder = folder};
    worker->log = open_memstream(&worker->text, &worker->length);
    memset(worker->files, -1, sizeof worker->files);
    memset(worker->folders, -1, sizeof worker->folders);
    if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || !realpath(folder, worker->absolute)) {
        perror(folder);
        exit(1);
    }
    do_reopen_top(worker);
}

int main(int argc, char **argv)
{
    static struct worker workers[16];
    long rounds = 1, announced = 0;
    bool pauses = false;

    for (int option; (option = getopt(argc, argv, "wr:pk:")) != -1;) {
        is_wild |= option == 'w';
        pauses |= option == 'p';
        rounds = option == 'r' ? strtol(optarg, NULL, 10) : rounds;
        announced = option == 'k' ? strtol(optarg, NULL, 10) : announced;
    }

    const int count = argc - optind - 2;

    if (count < 1 || count > (int)COUNT(workers))
        return 2;
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    steps = strtol(argv[optind + 1], NULL, 10);
    for (int i = 0; i < count; i++)
        prepare(&workers[i], argv[optind + 2 + i],
                (uint64_t)strtol(argv[optind], NULL, 10) * COUNT(workers) + i);
    workers[0].announced = announced;
    if (announced && (puts("ready") < 0 || getchar() != '\n'))
        return 1;
    for (long round = 0; round < rounds; round++) {
        if (pauses && round > 0)
            usleep(PAUSE_US);
        umask(ONE_OF(&workers[0], mode_t, 022, 0, 027, 077, 002));
        for (int i = 0; i < count; i++)
            pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        for (int i = 0; i < count; i++)
            pthread_join(workers[i].thread, NULL);
    }
    while (announced && getchar() != EOF)
        continue;
    for (int i = 0; i < count; i++) {
        fclose(workers[i].log);
        fputs(workers[i].text, stdout);
    }
    return 0;
}
