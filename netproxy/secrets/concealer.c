#include "netproxy/secrets/concealer.h"

#include <ctype.h>
#include <string.h>

#include "netproxy/secrets/swap.h"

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

/* Libraries differ in which characters they escape, and how. */
static void add_escaped_forms(struct concealer *concealer, const char *secret, const char *replacement)
{
    static const char in_url[] = "/ !\"#$%&'()*+,:;<=>?@[\\]^`{|}";
    static const struct {
        const char *escaped, *before, *after;
        enum {
            ITSELF,
            LOWER_HEX,
            UPPER_HEX,
            DECIMAL
        } as;
    } forms[] = {
        {in_url, "%", "", UPPER_HEX},      {in_url + 1, "%", "", UPPER_HEX},
        {in_url, "%", "", LOWER_HEX},      {"\"\\", "\\", "", ITSELF},
        {"\"\\/", "\\", "", ITSELF},       {"<>&", "\\u00", "", LOWER_HEX},
        {"<>&='", "\\u00", "", LOWER_HEX}, {"<>&+'\"", "\\u00", "", UPPER_HEX},
        {"+", "&#", ";", DECIMAL},         {"+", "&#x", ";", UPPER_HEX},
        {"/=", "&#x", ";", UPPER_HEX},
    };

    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        scoped_buffer form = {0};

        for (const unsigned char *at = (const unsigned char *)secret; *at; at++) {
            const bool is_escaped = strchr(forms[i].escaped, *at) || (*at > 0x7f && *forms[i].before == '%');

            if (!is_escaped)
                buffer_append(&form, at, 1);
            else
                buffer_printf(&form,
                              forms[i].as == ITSELF      ? "%s%c%s"
                              : forms[i].as == LOWER_HEX ? "%s%02x%s"
                              : forms[i].as == UPPER_HEX ? "%s%02X%s"
                                                         : "%s%d%s",
                              forms[i].before, *at, forms[i].after);
        }
        add(concealer, form.data, replacement);
    }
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
        const char *value = json_text_or(credential, "value", "");
        const char *secret = value + claims_length(value),
                   *placeholder = json_text(credential, "placeholder");

        concealer->has_short_secret |= *value && strlen(secret) < SECRET_LENGTH_MIN;
        if (strlen(secret) < SECRET_LENGTH_MIN)
            continue;

        scoped_text lower = text_copy(secret);

        for (char *at = lower; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        add(concealer, secret, placeholder);
        add(concealer, lower, placeholder);
        add_escaped_forms(concealer, secret, placeholder);
        add_base64_forms(concealer, secret, placeholder);
    }
}

/* If the client's own text followed the secret, a match could reach into another copy of it in the response,
 * and leave the rest of that copy unrecognised. */
static bool ends_safely(const struct concealer *concealer, const char *text)
{
    for (size_t i = 0; i < concealer->secrets.count; i++)
        if (text_ends_with(text, concealer->secrets.items[i]))
            return true;
    return concealer->has_short_secret;
}

void concealer_add_header(struct concealer *concealer, const char *sent, const char *written)
{
    scoped_text pair = basic_decode(sent);
    scoped_text written_pair = basic_decode(written);
    scoped_text concealed = concealer_apply(concealer, sent);

    if (pair && written_pair) {
        const char *password = strchrnul(pair, ':');

        if (!text_equal(password, ":") && !text_equal(password, ":x-oauth-basic") &&
            !ends_safely(concealer, pair))
            return;
        add(concealer, strchr(sent, ' ') + 1, strchr(written, ' ') + 1);
        add(concealer, pair, written_pair);
    } else if (!text_equal(concealed, written) && ends_safely(concealer, sent)) {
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
    return isalnum(byte) || (byte && strchr("-._~+/=%\\&#;", byte)) || concealer->is_in_secret[byte];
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
