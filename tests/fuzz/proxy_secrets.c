/* What reads a server's bytes or a client's for credentials. The first byte chooses which. */
#include <string.h>

#include "netproxy/secrets/body.h"
#include "netproxy/secrets/oauth.h"
#include "netproxy/secrets/swap.h"
#include "netproxy/secrets/websocket.h"

#define SECRET "real-secret"

static void feed_in_pieces(struct concealer *concealer, struct buffer *in, size_t step)
{
    scoped_buffer out = {0};

    for (size_t at = 0; at < in->length; at += step)
        concealer_feed(concealer, in->data + at, in->length - at < step ? in->length - at : step, &out);
    concealer_finish(concealer, &out);
    if (memmem(buffer_text(&out), out.length, SECRET, strlen(SECRET)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const char list[] = "[{\"value\": \"" SECRET "\", \"placeholder\": \"<P>\", \"swap\": true,"
                               "\"renews\": true, \"refresh\": {\"field\": \"refresh_token\"}}]";
    SCOPED(concealer_free) struct concealer concealer = {0};
    scoped_json credentials = NULL;
    scoped_json concealed = cJSON_CreateArray();
    scoped_json fields = NULL;
    scoped_strings found = {0};
    scoped_buffer in = {0};
    scoped_buffer out = {0};

    if (length == 0 || json_parse(list, strlen(list), &credentials, &(struct error){0}) < 0)
        return 0;
    concealer_add_credentials(&concealer, credentials);
    buffer_append(&in, bytes + 1, length - 1);
    switch (bytes[0]) {
    case 'g':
        body_is_clean(&concealer, CODING_GZIP, &in);
        break;
    case 'w':
        websocket_filter_feed(&(struct websocket_filter){0}, &concealer, &in, &out);
        break;
    case 'o':
        oauth_reveal(&in, credentials);
        oauth_conceal(&in, credentials, concealed, &fields);
        break;
    case 'h':
        swap_find(in.data, &found);
        strings_add_owned(&found, swap_reveal(in.data, credentials));
        break;
    default:
        feed_in_pieces(&concealer, &in, 1 + bytes[0]);
    }
    return 0;
}
