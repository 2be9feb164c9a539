/* The format is that of gitformat-pack(5). Git writes a pack's commits before its other objects. */
#include "netproxy/wire/pack.h"

#include "netproxy/wire/coding.h"
#include "netproxy/wire/wire.h"

enum {
    HEADER_SIZE = 12,
    TYPE_COMMIT = 1,
    TYPE_OFFSET_DELTA = 6,
    MORE = 0x80,
    COPY = 0x80,
    COMMIT_MAX = 1024 * 1024,
    COMMITS_MAX = 64 * 1024 * 1024,
};

struct cursor {
    const uint8_t *at, *end;
    bool ran_out;
};

static uint8_t next_byte(struct cursor *cursor)
{
    cursor->ran_out |= cursor->at == cursor->end;
    return cursor->ran_out ? 0 : *cursor->at++;
}

static size_t read_size(struct cursor *cursor)
{
    size_t size = 0;
    uint8_t byte = MORE;

    for (unsigned shift = 0; byte & MORE && shift < 32; shift += 7)
        size |= (size_t)((byte = next_byte(cursor)) & ~MORE) << shift;
    return size;
}

static size_t read_distance(struct cursor *cursor)
{
    uint8_t byte = next_byte(cursor);
    size_t distance = byte & ~MORE;

    while (byte & MORE)
        distance = (distance + 1) << 7 | ((byte = next_byte(cursor)) & ~MORE);
    return distance;
}

/* A little-endian number, of which only the bytes that have a bit in `present` are written. */
static size_t read_sparse(struct cursor *cursor, unsigned present)
{
    size_t number = 0;

    for (unsigned shift = 0; present; present >>= 1, shift += 8)
        number |= present & 1 ? (size_t)next_byte(cursor) << shift : 0;
    return number;
}

static bool apply_delta(const struct buffer *base, const struct buffer *delta, struct buffer *out)
{
    struct cursor cursor = {(const uint8_t *)delta->data, (const uint8_t *)delta->data + delta->length};

    read_size(&cursor);
    read_size(&cursor);
    while (cursor.at < cursor.end && out->length <= COMMIT_MAX) {
        const uint8_t instruction = next_byte(&cursor);

        if (instruction & COPY) {
            const size_t offset = read_sparse(&cursor, instruction & 0xf);
            const size_t stated = read_sparse(&cursor, instruction >> 4 & 7),
                         size = stated ? stated : 0x10000;

            if (offset + size > base->length)
                return false;
            buffer_append(out, base->data + offset, size);
        } else {
            if (instruction > cursor.end - cursor.at)
                return false;
            buffer_append(out, cursor.at, instruction);
            cursor.at += instruction;
        }
    }
    return cursor.at == cursor.end;
}

static enum wire_result inflate_object(struct cursor *cursor, size_t size, struct buffer *out)
{
    uLongf written = size;
    uLong used = (uLong)(cursor->end - cursor->at);
    const int result = uncompress2((uint8_t *)buffer_reserve(out, size), &written, cursor->at, &used);

    cursor->at += used;
    buffer_commit(out, written);
    return result == Z_OK ? WIRE_COMPLETE : cursor->at == cursor->end ? WIRE_INCOMPLETE : WIRE_MALFORMED;
}

/* Anything but a commit is malformed. */
static enum wire_result read_commit(const struct pack_reader *reader, struct cursor *cursor,
                                    struct buffer *out)
{
    const uint8_t first = next_byte(cursor), type = first >> 4 & 7;
    const size_t size = (first & 0xf) | (first & MORE ? read_size(cursor) << 4 : 0);
    const size_t base_at = reader->at - (type == TYPE_OFFSET_DELTA ? read_distance(cursor) : 0);
    const struct buffer *base = map_find(&reader->commits, &base_at, sizeof base_at);
    scoped_buffer delta = {0};

    if (cursor->ran_out)
        return WIRE_INCOMPLETE;
    if ((type != TYPE_COMMIT && !base) || size > COMMIT_MAX)
        return WIRE_MALFORMED;

    const enum wire_result result = inflate_object(cursor, size, base ? &delta : out);

    return result == WIRE_COMPLETE && base && !apply_delta(base, &delta, out) ? WIRE_MALFORMED : result;
}

bool pack_read_commits(struct pack_reader *reader, const uint8_t *pack, size_t length, struct git_push *push)
{
    for (reader->at = reader->at ? reader->at : HEADER_SIZE; reader->at < length;) {
        struct cursor cursor = {pack + reader->at, pack + length};
        scoped_buffer commit = {0};
        const enum wire_result result = read_commit(reader, &cursor, &commit);

        if (result != WIRE_COMPLETE || (reader->size += sizeof commit + commit.length) > COMMITS_MAX)
            return result == WIRE_INCOMPLETE;

        struct buffer *kept = NEW(struct buffer);

        git_push_add_commit(push, buffer_text(&commit), commit.length);
        buffer_append(kept, commit.data, commit.length);
        map_store(&reader->commits, &reader->at, sizeof reader->at, kept);
        reader->at = (size_t)(cursor.at - pack);
    }
    return true;
}

static void free_commit(void *commit)
{
    buffer_free(commit);
    free(commit);
}

void pack_reader_free(struct pack_reader *reader)
{
    map_free(&reader->commits, free_commit);
}
