#include "common/image.h"

#include <errno.h>
#include <resolv.h>
#include <string.h>

enum {
    SIDE_MAX = 8000,
    HEADER_BYTES = 30,
};

struct size {
    uint32_t width, height;
};

static uint32_t big_endian(const unsigned char *bytes, size_t count)
{
    return count ? big_endian(bytes, count - 1) << 8 | bytes[count - 1] : 0;
}

static uint32_t little_endian(const unsigned char *bytes, size_t count)
{
    return count ? little_endian(bytes + 1, count - 1) << 8 | bytes[0] : 0;
}

static struct size png_size(const unsigned char *bytes, UNUSED size_t length)
{
    return memcmp(bytes + 12, "IHDR", 4) == 0
               ? (struct size){big_endian(bytes + 16, 4), big_endian(bytes + 20, 4)}
               : (struct size){0};
}

static struct size gif_size(const unsigned char *bytes, UNUSED size_t length)
{
    return (struct size){little_endian(bytes + 6, 2), little_endian(bytes + 8, 2)};
}

/* The size is in the segment that starts the frame. Three other kinds have markers in the same range. */
static struct size jpeg_size(const unsigned char *bytes, size_t length)
{
    for (size_t at = 2; at + 9 <= length && bytes[at] == 0xff;) {
        const unsigned marker = bytes[at + 1];

        if (marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc)
            return (struct size){big_endian(bytes + at + 7, 2), big_endian(bytes + at + 5, 2)};
        at += marker == 0xff ? 1 : 2 + big_endian(bytes + at + 2, 2);
    }
    return (struct size){0};
}

static struct size webp_size(const unsigned char *bytes, UNUSED size_t length)
{
    const uint32_t packed = little_endian(bytes + 21, 4), mask = 0x3fff;

    if (bytes[15] == 'X')
        return (struct size){little_endian(bytes + 24, 3) + 1, little_endian(bytes + 27, 3) + 1};
    if (bytes[15] == 'L')
        return (struct size){(packed & mask) + 1, (packed >> 14 & mask) + 1};
    return (struct size){little_endian(bytes + 26, 2) & mask, little_endian(bytes + 28, 2) & mask};
}

static const struct format {
    const char *media_type, *signature;
    size_t offset;
    struct size (*measure)(const unsigned char *bytes, size_t length);
} formats[] = {
    {"image/png", "\x89PNG\r\n\x1a\n", 0, png_size},
    {"image/jpeg", "\xff\xd8\xff", 0, jpeg_size},
    {"image/gif", "GIF87a", 0, gif_size},
    {"image/gif", "GIF89a", 0, gif_size},
    {"image/webp", "WEBPVP8", 8, webp_size},
};

static const struct format *format_of(const char *bytes, size_t length)
{
    for (const struct format *format = formats; format < formats + ARRAY_COUNT(formats); format++)
        if (length >= IMAGE_SIGNATURE_BYTES &&
            memcmp(bytes + format->offset, format->signature, strlen(format->signature)) == 0)
            return format;
    return NULL;
}

bool image_has_signature(const char *bytes, size_t length)
{
    return format_of(bytes, length);
}

int image_from_bytes(const char *bytes, size_t length, cJSON **ret, struct error *err)
{
    const struct format *format = format_of(bytes, length);

    if (!format)
        return error_say(err, EINVAL, "it is not a PNG, JPEG, GIF or WebP image");
    if (length > IMAGE_BYTES_MAX)
        return error_say(err, EFBIG, IMAGE_TOO_LARGE);

    const struct size size =
        length < HEADER_BYTES ? (struct size){0} : format->measure((const unsigned char *)bytes, length);

    if (size.width == 0 || size.height == 0)
        return error_say(err, EINVAL, "it begins as an image, but is damaged");
    if (size.width > SIDE_MAX || size.height > SIDE_MAX)
        return error_say(err, EFBIG, "it has %u x %u pixels, past the limit of %d a side; scale it down",
                         size.width, size.height, SIDE_MAX);

    const size_t room = length / 3 * 4 + 5;
    scoped_text data = must_allocate(room, 1);

    b64_ntop((const unsigned char *)bytes, length, data, room);
    *ret = cJSON_CreateObject();
    json_set_text(*ret, "media_type", format->media_type);
    json_set_text(*ret, "data", data);
    return 0;
}

int image_from_base64(const char *text, cJSON **ret, struct error *err)
{
    const size_t room = strlen(text) + 1;
    scoped_text bytes = must_allocate(room, 1);
    const int length = b64_pton(text, (unsigned char *)bytes, room);

    return length < 0 ? error_say(err, EINVAL, "its data is not base64")
                      : image_from_bytes(bytes, (size_t)length, ret, err);
}
