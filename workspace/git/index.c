#include "workspace/git/index.h"

#include <limits.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/text.h"
#include "workspace/files/content.h"

enum {
    HEADER_SIZE = 12,
    STAT_SIZE = 40,
    TIME_OFFSET = 8,
    MODE_OFFSET = 24,
    SIZE_OFFSET = 36,
    FLAGS_SIZE = 2,
    FLAG_EXTENDED = 0x40, /* In the first byte of the flags. */
    ENTRY_ALIGNMENT = 8,
    VERSION_WITH_SHARED_PREFIXES = 4,
};

struct reader {
    FILE *file;
    uint32_t version;
    size_t hash_size;
    char path[PATH_MAX];
    size_t length;
};

static uint32_t number_at(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool skip(struct reader *reader, size_t count)
{
    while (count > 0 && getc_unlocked(reader->file) != EOF)
        count--;
    return count == 0;
}

/* Version 4 says how many bytes to take off the path before, as a number of seven bits a byte. */
static bool keep_shared_prefix(struct reader *reader)
{
    int c = getc_unlocked(reader->file);
    size_t dropped = (size_t)c & 0x7f;

    while (c != EOF && c & 0x80 && dropped <= reader->length) {
        c = getc_unlocked(reader->file);
        dropped = (dropped + 1) << 7 | ((size_t)c & 0x7f);
    }
    if (c == EOF || dropped > reader->length)
        return false;
    reader->length -= dropped;
    return true;
}

static bool read_path(struct reader *reader)
{
    for (int c; reader->length < sizeof reader->path && (c = getc_unlocked(reader->file)) != EOF;) {
        reader->path[reader->length] = (char)c;
        if (c == '\0')
            return true;
        reader->length++;
    }
    return false;
}

static bool read_entry(struct reader *reader, struct git_tracked *ret)
{
    unsigned char fixed[STAT_SIZE + GIT_SHA256_SIZE + FLAGS_SIZE];
    size_t size = STAT_SIZE + reader->hash_size + FLAGS_SIZE;

    if (fread(fixed, size, 1, reader->file) != 1)
        return false;
    *ret =
        (struct git_tracked){reader->path, number_at(fixed + MODE_OFFSET), fixed[size - FLAGS_SIZE] >> 4 & 3,
                             number_at(fixed + SIZE_OFFSET), number_at(fixed + TIME_OFFSET)};
    memcpy(ret->hash, fixed + STAT_SIZE, reader->hash_size);
    if (fixed[size - FLAGS_SIZE] & FLAG_EXTENDED && skip(reader, FLAGS_SIZE))
        size += FLAGS_SIZE;
    if (reader->version == VERSION_WITH_SHARED_PREFIXES)
        return keep_shared_prefix(reader) && read_path(reader);
    reader->length = 0;
    return read_path(reader) && skip(reader, ENTRY_ALIGNMENT - 1 - (size + reader->length) % ENTRY_ALIGNMENT);
}

bool git_index_parse(FILE *index, size_t hash_size, git_index_visitor *visit, void *context)
{
    unsigned char header[HEADER_SIZE];
    struct git_tracked file;

    if (fread(header, sizeof header, 1, index) != 1 || memcmp(header, "DIRC", 4) != 0)
        return false;

    struct reader reader = {.file = index, .version = number_at(header + 4), .hash_size = hash_size};

    for (uint32_t left = number_at(header + 8); left > 0; left--) {
        /* With the wrong size of hash, the mode is the first thing to stop making sense. */
        if (!read_entry(&reader, &file) || file.mode >> 16 || !(file.mode & S_IFMT))
            return false;
        visit(context, &file);
    }
    return true;
}

bool git_index_read(int handle, size_t hash_size, git_index_visitor *visit, void *context)
{
    scoped_fd fd = content_open(handle);
    FILE *index = fd < 0 ? NULL : fdopen(fd, "r");

    if (!index)
        return false;
    fd_take(&fd);

    const bool whole = git_index_parse(index, hash_size, visit, context);

    fclose(index);
    return whole;
}

void fingerprint_add(uint64_t *fingerprint, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        *fingerprint = (*fingerprint ^ ((const unsigned char *)bytes)[i] ^ 0x100) * UINT64_C(0x100000001b3);
}

static void add_entry(void *fingerprint, const struct git_tracked *file)
{
    fingerprint_add(fingerprint, file->path, strlen(file->path) + 1);
    fingerprint_add(fingerprint, &file->mode, sizeof file->mode);
    fingerprint_add(fingerprint, &file->stage, sizeof file->stage);
    fingerprint_add(fingerprint, file->hash, sizeof file->hash);
}

uint64_t git_index_fingerprint(int dir, const char *name)
{
    static const size_t sizes[] = {GIT_SHA1_SIZE, GIT_SHA256_SIZE};
    scoped_fd handle = text_equal(name, "index") || !*name ? handle_open(dir, name) : -1;

    for (size_t i = 0; i < ARRAY_COUNT(sizes) && handle >= 0; i++) {
        uint64_t fingerprint = 1;

        if (git_index_read(handle, sizes[i], add_entry, &fingerprint))
            return fingerprint;
    }
    return 0;
}

bool git_is_shared_index(const char *path)
{
    return text_starts_with(path_name(path), "sharedindex.");
}
