#include "common/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    READ_SIZE = 64 * 1024
};

/* The offset just after the last newline before `end`: 0 if there is none, or -errno. */
static off_t line_start_before(int fd, off_t end)
{
    char block[4096];

    while (end > 0) {
        const size_t length = end < (off_t)sizeof block ? (size_t)end : sizeof block;

        end -= (off_t)length;
        if (pread(fd, block, length, end) != (ssize_t)length)
            return -EIO;

        const char *newline = memrchr(block, '\n', length);

        if (newline)
            return end + (newline - block) + 1;
    }
    return 0;
}

int journal_open(int dir, const char *name, struct journal *ret, struct error *err)
{
    scoped_fd fd = openat(dir, name, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;

    if (fd < 0)
        return error_set(err, errno, "open %s", name);
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN ? error_say(err, EWOULDBLOCK, "%s is in use by another process", name)
                               : error_set(err, errno, "lock %s", name);
    if (fstat(fd, &status) < 0)
        return error_set(err, errno, "examine %s", name);

    const off_t whole = line_start_before(fd, status.st_size);

    if (whole < 0)
        return error_set(err, (int)-whole, "read %s", name);
    if (whole < status.st_size && ftruncate(fd, whole) < 0)
        return error_set(err, errno, "repair %s", name);
    *ret = (struct journal){.fd = fd_take(&fd), .size = whole, .torn_bytes = status.st_size - whole};
    return 0;
}

int journal_append(struct journal *journal, const char *line, size_t length, struct error *err)
{
    scoped_buffer whole = {0};

    if (journal->damaged)
        return error_say(err, EIO, "an earlier write failed and could not be undone");
    buffer_reserve(&whole, length + 1);
    buffer_append(&whole, line, length);
    buffer_add(&whole, "\n");

    const int result = fd_write_all(journal->fd, whole.data, whole.length);

    if (result < 0) {
        journal->damaged = ftruncate(journal->fd, journal->size) < 0;
        return error_set(err, -result, "append a record");
    }
    journal->size += (off_t)whole.length;
    return 0;
}

int journal_sync(struct journal *journal, struct error *err)
{
    return fdatasync(journal->fd) < 0 ? error_set(err, errno, "sync to disk") : 0;
}

int journal_last_line(const struct journal *journal, struct buffer *into, struct error *err)
{
    if (journal->size == 0)
        return 0;

    const off_t start = line_start_before(journal->fd, journal->size - 1);
    const size_t length = (size_t)(journal->size - 1 - start);

    if (start < 0 || pread(journal->fd, buffer_reserve(into, length), length, start) != (ssize_t)length)
        return error_set(err, EIO, "read the last record");
    buffer_commit(into, length);
    return 0;
}

void journal_close(struct journal *journal)
{
    fd_drop(&journal->fd);
}

bool journal_has_writer(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
