/* common/image.h: an image in the form that the model APIs take: {"media_type", "data"}, in base64. Pure.
 *
 * Distrusts: the bytes. Only a header is read; nothing is decoded.
 */
#pragma once

#include "common/json.h"

#define IMAGE_TOO_LARGE "it is past the limit of 3.75 MiB for an image; scale it down"

enum {
    IMAGE_SIGNATURE_BYTES = 16,
    IMAGE_BYTES_MAX = 5 * 1024 * 1024 / 4 * 3, /* Messages takes 5 MiB of base64. */
};

/* Whether the bytes begin as a PNG, JPEG, GIF or WebP file does. */
bool image_has_signature(const char *bytes, size_t length);
/* These fail, in words that follow the image's name, for another format and past a limit of the APIs. */
int image_from_bytes(const char *bytes, size_t length, cJSON **ret, struct error *err);
int image_from_base64(const char *text, cJSON **ret, struct error *err);
