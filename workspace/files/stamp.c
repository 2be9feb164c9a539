#include "workspace/files/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

static const int64_t BILLION = 1000000000;

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * BILLION + time.tv_nsec;
}

int stamp_take(int dir, const char *name, struct stamp *ret)
{
    struct statx status;

    *ret = (struct stamp){0};
    if (statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID,
              &status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
    *ret = (struct stamp){
        .mode = status.stx_mode,
        .links = status.stx_nlink,
        .user = status.stx_uid,
        .group = status.stx_gid,
        .id = {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
               status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0},
        .size = status.stx_size,
        .modified = nanoseconds(status.stx_mtime),
        .changed = nanoseconds(status.stx_ctime),
        .mount = status.stx_mnt_id,
        .is_mount_point = status.stx_attributes & STATX_ATTR_MOUNT_ROOT,
    };
    return 0;
}

bool stamp_is_same_file(const struct stamp *a, const struct stamp *b)
{
    return memcmp(&a->id, &b->id, sizeof a->id) == 0;
}

bool stamp_has_same_bytes(const struct stamp *a, const struct stamp *b)
{
    return a->id.inode == b->id.inode && a->size == b->size && a->modified == b->modified;
}

struct timespec stamp_modified(const struct stamp *stamp)
{
    const int64_t time = (int64_t)stamp->modified, rest = (time % BILLION + BILLION) % BILLION;

    return (struct timespec){time / BILLION - (time % BILLION < 0), rest};
}

void stamp_apply_time(const struct stamp *stamp, int dir, const char *name)
{
    utimensat(dir, name, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, stamp_modified(stamp)},
              AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

/* Returns the end of the digits. This runs many times for each file, where printf is too slow. */
static char *put_hex(char *into, uint64_t number)
{
    for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *into++ = "0123456789abcdef"[number >> shift & 0xf];
    return into;
}

void stamp_key(const struct stamp *stamp, char into[STAMP_KEY_SIZE])
{
    *put_hex(stpcpy(put_hex(into, stamp->id.inode), "-"), stamp->changed) = '\0';
}

bool stamp_is_placeholder(const struct stamp *stamp)
{
    return S_ISREG(stamp->mode) && stamp->size == 0 &&
           stamp->modified == (uint64_t)BILLION * PLACEHOLDER_SECONDS;
}

bool stamp_is_real(const struct stamp *stamp)
{
    return stamp->mode && !stamp_is_placeholder(stamp);
}

bool stamp_is_file(const struct stamp *stamp)
{
    return stamp->mode && !S_ISDIR(stamp->mode);
}

void number_print(struct buffer *into, uint64_t number)
{
    char *start = buffer_reserve(into, STAMP_KEY_SIZE), *end = put_hex(start, number);

    *end++ = ' ';
    buffer_commit(into, (size_t)(end - start));
}

bool number_parse(char **text, uint64_t *ret)
{
    char *end = *text;

    for (*ret = 0; (*end >= '0' && *end <= '9') || (*end >= 'a' && *end <= 'f'); end++)
        *ret = *ret << 4 | (uint64_t)(*end <= '9' ? *end - '0' : *end - 'a' + 10);
    if (end == *text || *end != ' ')
        return false;
    *text = end + 1;
    return true;
}

void stamp_print(struct buffer *into, const struct stamp *stamp)
{
    const uint64_t fields[] = {stamp->mode, stamp->id.inode, stamp->size, stamp->modified, stamp->changed};

    for (size_t i = 0; i < (stamp->mode ? ARRAY_COUNT(fields) : 1); i++)
        number_print(into, fields[i]);
}

bool stamp_parse(char **text, struct stamp *ret)
{
    uint64_t mode = 0;
    const bool has_mode = number_parse(text, &mode);

    *ret = (struct stamp){.mode = (mode_t)mode};
    return has_mode && (!mode || (number_parse(text, &ret->id.inode) && number_parse(text, &ret->size) &&
                                  number_parse(text, &ret->modified) && number_parse(text, &ret->changed)));
}
