/* netproxy/secrets/body.h: a response's body on its way to a sandbox, with every credential taken out.
 *
 * Promises: a body that holds none and states its length arrives byte for byte, so its checksum holds.
 */
#pragma once

#include "netproxy/secrets/concealer.h"
#include "netproxy/wire/coding.h"

struct body_filter {
    struct concealer *concealer; /* Borrowed. */
    enum coding coding;
    bool keeps_length;

    /* Private. */
    struct inflater inflater;
    struct deflater deflater;
    struct buffer uncleared;
};

/* Takes at most CODING_SLICE bytes of a coded body. Fails for one that can't be decoded, and for a coded body
 * that holds a credential but must keep its length. */
bool body_filter_feed(struct body_filter *filter, const char *bytes, size_t length, bool is_last,
                      struct buffer *out);
void body_filter_free(struct body_filter *filter);

/* Whether a whole body can be decoded, and holds no credential. */
bool body_is_clean(struct concealer *concealer, enum coding coding, const struct buffer *body);
bool body_decode(enum coding coding, const struct buffer *body, size_t limit, struct buffer *out);
