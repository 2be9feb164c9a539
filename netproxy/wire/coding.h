/* netproxy/wire/coding.h: HTTP's content codings gzip and deflate, through zlib. */
#pragma once

#define ZLIB_CONST
#include <stdbool.h>
#include <zlib.h>

#include "common/buffer.h"

enum coding {
    CODING_NONE,
    CODING_GZIP,
    CODING_DEFLATE,
    CODING_UNREADABLE,
};

enum {
    /* Inflate no more than this at once: it may grow a thousandfold. */
    CODING_SLICE = 4096
};

/* Adds what one Content-Encoding header says to what earlier ones said. */
enum coding coding_add(enum coding earlier, const char *header);
/* An Accept-Encoding header without the codings that can't be read here. The caller owns it. */
char *coding_narrow(const char *accepted);

/* A zeroed one is ready. It must not move once used. */
struct inflater {
    z_stream stream;
    bool is_midway; /* The input can't end here. */
};

bool inflater_feed(struct inflater *inflater, const char *bytes, size_t length, struct buffer *out);
void inflater_free(struct inflater *inflater);

/* Only wraps the bytes, as they go no further than loopback. A zeroed one is ready. */
struct deflater {
    z_stream stream;
};

/* All that went in comes out, so that streams don't stall. */
void deflater_feed(struct deflater *deflater, enum coding coding, const struct buffer *in, bool is_last,
                   struct buffer *out);
void deflater_free(struct deflater *deflater);
