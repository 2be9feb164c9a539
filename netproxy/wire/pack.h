/* netproxy/wire/pack.h: the commits at the start of a git pack, which show whether a push loses any. */
#pragma once

#include "common/buffer.h"
#include "common/git_push.h"

/* A zeroed one is ready. */
struct pack_reader {
    size_t at, size;
    struct map
        commits; /* Of struct buffer, by their offset in the pack. Later ones may be deltas of these. */
};

/* Goes on through `pack`, which has grown since the last call, and adds each commit to `push`. Says whether
 * more bytes could bring another. What it can't read is left out, which only makes a push look forced. */
bool pack_read_commits(struct pack_reader *reader, const uint8_t *pack, size_t length, struct git_push *push);
void pack_reader_free(struct pack_reader *reader);
