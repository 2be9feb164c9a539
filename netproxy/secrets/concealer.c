#include "netproxy/secrets/concealer.h"

#include <ctype.h>
#include <string.h>

#include "netproxy/secrets/swap.h"
#include "netproxy/wire/url.h"

enum {
    /* A shorter password turns up in other data by chance, so it is only replaced with its whole header. */
    SECRET_LENGTH_MIN = 8,
    HOLD_STEP = 256, /* What is held back is rounded up to this, to hide the credential's length. */
};

static void add(struct concealer *concealer, const char *secret, const char *replacement)
{
    const size_t length = strlen(secret);

    if (length == 0 || strings_contain(&concealer->secrets, secret))
        return;
    strings_add(&concealer->secrets, secret);
    strings_add(&concealer->replacements, replacement);
    for (size_t i = 0; i < length; i++)
        concealer->is_in_secret[(unsigned char)secret[i]] = true;
    if (length > concealer->longest)
        concealer->longest = (length / HOLD_STEP + 1) * HOLD_STEP;
}

static void add_json_forms(struct concealer *concealer, const char *secret, const char *replacement)
{
    scoped_buffer plain = {0};
    scoped_buffer with_slashes = {0};

    for (const char *at = secret; *at; at++) {
        buffer_printf(&plain, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
        buffer_printf(&with_slashes, "%s%c", strchr("\"\\/", *at) ? "\\" : "", *at);
    }
    add(concealer, plain.data, replacement);
    add(concealer, with_slashes.data, replacement);
}

/* Base64 has three spellings of a text, by where it begins. Its first and last letters depend on neighbours.
 */
static void add_base64_forms(struct concealer *concealer, const char *secret, const char *replacement)
{
    for (size_t offset = 0; offset < 3; offset++) {
        scoped_text shifted = text_format("%*s%s", (int)offset, "", secret);
        scoped_text encoded = base64_print(shifted, strlen(shifted));

        encoded[strlen(shifted) * 4 / 3] = '\0';
        add(concealer, encoded + (offset ? offset + 1 : 0), replacement);
    }
}

void concealer_add_credentials(struct concealer *concealer, const cJSON *credentials)
{
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials) {
        const char *secret = json_text_or(credential, "value", "");

        if (strlen(secret) < SECRET_LENGTH_MIN)
            continue;

        scoped_text stand_in = swap_stand_in(secret, json_text(credential, "placeholder"));
        scoped_text in_url = url_escape(secret);

        add(concealer, secret, stand_in);
        add(concealer, in_url, stand_in);
        add_json_forms(concealer, secret, stand_in);
        add_base64_forms(concealer, secret, stand_in);
    }
}

void concealer_add_header(struct concealer *concealer, const char *sent, const char *written)
{
    scoped_text pair = basic_decode(sent);
    scoped_text written_pair = basic_decode(written);
    scoped_text concealed = concealer_apply(concealer, sent);

    if (pair && written_pair) {
        add(concealer, strchr(sent, ' ') + 1, strchr(written, ' ') + 1);
        add(concealer, pair, written_pair);
    } else if (!text_equal(concealed, written)) {
        add(concealer, sent, written);
    }
}

bool concealer_is_idle(const struct concealer *concealer)
{
    return concealer->secrets.count == 0;
}

static void replace(struct concealer *concealer, size_t which, struct buffer *out)
{
    const char *replacement = concealer->replacements.items[which];
    const size_t length = strlen(concealer->keeps_length ? concealer->secrets.items[which] : replacement);
    char *room = buffer_reserve(out, length);

    memset(room, '*', length);
    memcpy(room, replacement, strnlen(replacement, length));
    buffer_commit(out, length);
    concealer->has_replaced = true;
}

/* Where the secret next occurs in what is held, or the end of that. */
static size_t find(const struct concealer *concealer, size_t which, size_t from)
{
    const struct buffer *held = &concealer->held;
    const char *secret = concealer->secrets.items[which];
    const char *found = memmem(held->data + from, held->length - from, secret, strlen(secret));

    return found ? (size_t)(found - held->data) : held->length;
}

/* Lets the held bytes before `end` out. Of two secrets that begin in one place, the longer is replaced. */
static void release(struct concealer *concealer, size_t end, struct buffer *out)
{
    char *const *secrets = concealer->secrets.items;
    const size_t count = concealer->secrets.count;
    SCOPED(pointer_drop) size_t *next = must_allocate(count + 1, sizeof *next);
    size_t at = 0;

    while (at < end) {
        size_t first = count;

        next[count] = end;
        for (size_t i = 0; i < count; i++) {
            if (at == 0 || next[i] < at)
                next[i] = find(concealer, i, at);
            if (next[i] < next[first] ||
                (next[i] == next[first] && first < count && strlen(secrets[i]) > strlen(secrets[first])))
                first = i;
        }
        buffer_append(out, concealer->held.data + at, next[first] - at);
        at = next[first] + (first < count ? strlen(secrets[first]) : 0);
        if (first < count)
            replace(concealer, first, out);
    }
    buffer_consume(&concealer->held, at);
}

static bool may_be_in_secret(const struct concealer *concealer, unsigned char byte)
{
    return isalnum(byte) || (byte && strchr("-._~+/=%\\", byte)) || concealer->is_in_secret[byte];
}

void concealer_feed(struct concealer *concealer, const char *bytes, size_t length, struct buffer *out)
{
    struct buffer *held = &concealer->held;
    size_t end;

    buffer_append(held, bytes, length);
    for (end = held->length; end > 0 && held->length - end < concealer->longest; end--)
        if (!may_be_in_secret(concealer, (unsigned char)held->data[end - 1]))
            break;
    release(concealer, end, out);
}

void concealer_finish(struct concealer *concealer, struct buffer *out)
{
    release(concealer, concealer->held.length, out);
}

char *concealer_apply(struct concealer *concealer, const char *text)
{
    scoped_buffer out = {0};

    concealer_feed(concealer, text, strlen(text), &out);
    concealer_finish(concealer, &out);
    return text_copy(buffer_text(&out));
}

void concealer_free(struct concealer *concealer)
{
    buffer_free(&concealer->held);
    strings_free(&concealer->secrets);
    strings_free(&concealer->replacements);
}
