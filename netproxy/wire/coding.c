#include "netproxy/wire/coding.h"

#include <string.h>

#include "netproxy/wire/http.h"

enum {
    ROOM = 64 * 1024,
    WITH_GZIP_HEADER = 16,
    WITH_ANY_HEADER = 32,
    MEMORY_LEVEL = 8,
};

/* Object stores repeat whatever an uploader wrote there, such as "utf-8", so an unknown word is no coding. */
static enum coding coding_of(const char *word)
{
    static const char *const unreadable[] = {"br", "zstd", "compress", "x-compress", "dcb", "dcz", NULL};

    if (text_equal(word, "gzip") || text_equal(word, "x-gzip"))
        return CODING_GZIP;
    if (text_equal(word, "deflate"))
        return CODING_DEFLATE;
    return text_is_one_of(word, unreadable) ? CODING_UNREADABLE : CODING_NONE;
}

enum coding coding_add(enum coding earlier, const char *header)
{
    scoped_strings words = {0};

    http_split_list(header, &words);
    for (size_t i = 0; i < words.count; i++)
        if (coding_of(words.items[i]) != CODING_NONE)
            earlier = earlier == CODING_NONE ? coding_of(words.items[i]) : CODING_UNREADABLE;
    return earlier;
}

char *coding_narrow(const char *accepted)
{
    static const char *const readable[] = {"gzip", "x-gzip", "deflate", "identity", NULL};
    scoped_strings offers = {0};
    scoped_strings kept = {0};

    http_split_list(accepted, &offers);
    for (size_t i = 0; i < offers.count; i++) {
        scoped_text name = text_copy_part(offers.items[i], strcspn(offers.items[i], "; \t"));

        if (text_is_one_of(name, readable))
            strings_add(&kept, offers.items[i]);
    }
    return kept.count > 0 ? strings_join(&kept, ", ") : text_copy("identity");
}

static int run(z_stream *stream, int (*step)(z_stream *, int), int flush, struct buffer *out)
{
    stream->next_out = (unsigned char *)buffer_reserve(out, ROOM);
    stream->avail_out = ROOM;

    const int result = step(stream, flush);

    buffer_commit(out, ROOM - stream->avail_out);
    return result;
}

bool inflater_feed(struct inflater *inflater, const char *bytes, size_t length, struct buffer *out)
{
    z_stream *stream = &inflater->stream;

    if (!stream->state && inflateInit2(stream, MAX_WBITS + WITH_ANY_HEADER) != Z_OK)
        return false;
    stream->next_in = (const unsigned char *)bytes;
    stream->avail_in = (unsigned)length;
    while (stream->avail_in > 0 || (inflater->is_midway && stream->avail_out == 0)) {
        const int result = run(stream, inflate, Z_SYNC_FLUSH, out);

        inflater->is_midway = result != Z_STREAM_END;
        if (result == Z_STREAM_END) /* Another member may follow. */
            inflateReset(stream);
        else if (result != Z_OK && result != Z_BUF_ERROR)
            return false;
    }
    return true;
}

void inflater_free(struct inflater *inflater)
{
    inflateEnd(&inflater->stream);
}

void deflater_feed(struct deflater *deflater, enum coding coding, const struct buffer *in, bool is_last,
                   struct buffer *out)
{
    z_stream *stream = &deflater->stream;

    if (!stream->state) {
        deflateInit2(stream, Z_NO_COMPRESSION, Z_DEFLATED,
                     MAX_WBITS + (coding == CODING_GZIP ? WITH_GZIP_HEADER : 0), MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY);
        must_have(stream->state);
    }
    stream->next_in = (const unsigned char *)in->data;
    stream->avail_in = (unsigned)in->length;
    do
        run(stream, deflate, is_last ? Z_FINISH : Z_SYNC_FLUSH, out);
    while (stream->avail_out == 0);
}

void deflater_free(struct deflater *deflater)
{
    deflateEnd(&deflater->stream);
}
