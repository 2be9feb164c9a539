#include "common/json.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/json_escape.h"
#include "common/map.h"

/* Integers beyond this are not exact in cJSON's doubles. */
#define EXACT_MAX 9007199254740992.0

static void *allocate(size_t size)
{
    return must_have(malloc(size));
}

__attribute__((constructor)) static void use_unfailing_allocator(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = free});
}

void json_free(void *value)
{
    cJSON_Delete(value);
}

void json_drop(cJSON **value)
{
    cJSON_Delete(TAKE(*value));
}

long json_escaped_unit(const char *text, size_t at, size_t length)
{
    char digits[5] = {0};

    if (length < at + 6 || text[at] != '\\' || text[at + 1] != 'u')
        return -1;
    memcpy(digits, text + at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Names the first thing that cJSON would let through and should not, or returns NULL. */
static const char *find_fault(const char *text, size_t length, size_t *ret_offset)
{
    bool in_string = false;
    int depth = 0;

    *ret_offset = utf8_valid_length(text, length);
    if (*ret_offset < length)
        return text[*ret_offset] ? "a byte that is not UTF-8" : "a NUL byte";
    for (size_t at = 0; at < length; at++) {
        const char byte = text[at];

        *ret_offset = at;
        if (in_string && byte == '\\') {
            /* cJSON reads a \u without four digits as \u0000. */
            if (at + 1 < length && text[at + 1] == 'u' && json_escaped_unit(text, at, length) <= 0)
                return "a \\u escape that is NUL or malformed";
            at++;
        } else if (byte == '"') {
            in_string = !in_string;
        } else if (!in_string && (byte == '[' || byte == '{') && ++depth > JSON_DEPTH_MAX) {
            return "nesting past the limit of 64 levels";
        } else if (!in_string && (byte == ']' || byte == '}')) {
            depth--;
        }
    }
    return NULL;
}

int json_parse_located(const char *text, size_t length, cJSON **ret, size_t *ret_offset, struct error *err)
{
    const char *fault = find_fault(text, length, ret_offset);
    const char *end = text;

    if (fault)
        return error_say(err, EBADMSG, "JSON with %s", fault);

    scoped_json value = length ? cJSON_ParseWithLengthOpts(text, length, &end, false) : NULL;

    *ret_offset = (size_t)(end - text);
    if (!value)
        return error_say(err, EBADMSG, "not valid JSON");
    while (*ret_offset < length && strchr(" \t\r\n", text[*ret_offset]))
        ++*ret_offset;
    if (*ret_offset < length)
        return error_say(err, EBADMSG, "text after the end of the JSON value");
    *ret = TAKE(value);
    return 0;
}

static const char *repeated_member(const cJSON *object)
{
    enum {
        FEW = 24 /* Comparing pairs is quicker than hashing up to about here. */
    };
    struct map seen = {0};
    const char *repeated = NULL;
    const bool few = cJSON_GetArraySize(object) <= FEW;

    for (cJSON *member = object->child; member && !repeated; member = member->next)
        if (few ? json_get(object, member->string) != member : map_put(&seen, member->string, member) != NULL)
            repeated = member->string;
    map_free(&seen, NULL);
    return repeated;
}

static const char *repeated_key(const cJSON *value)
{
    const char *repeated = cJSON_IsObject(value) ? repeated_member(value) : NULL;

    for (const cJSON *child = value->child; child && !repeated; child = child->next)
        repeated = child->child ? repeated_key(child) : NULL;
    return repeated;
}

int json_parse(const char *text, size_t length, cJSON **ret, struct error *err)
{
    scoped_json value = NULL;
    size_t offset;

    if (json_parse_located(text, length, &value, &offset, err) < 0)
        return error_wrap(err, "byte %zu", offset);

    const char *repeated = repeated_key(value);

    if (repeated)
        return error_say(err, EBADMSG, "JSON with the key \"%s\" twice", repeated);
    *ret = TAKE(value);
    return 0;
}

char *json_print(const cJSON *value)
{
    scoped_text text = must_have(cJSON_PrintUnformatted(value));
    const size_t length = strlen(text);
    struct buffer safe = {0};
    size_t copied = 0;

    /* cJSON has escaped what lies below a space. */
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        uint32_t code = (unsigned char)text[at];

        size = code < 0x80 ? 1 : utf8_decode(text + at, length - at, &code);
        if (code < 0x7f || (size > 0 && !steers_terminal(code)))
            continue;
        buffer_append(&safe, text + copied, at - copied);
        buffer_printf(&safe, "\\u%04x", size ? code : 0xfffd);
        copied = at + (size ? size : 1);
    }
    if (copied == 0)
        return TAKE(text);
    buffer_add(&safe, text + copied);
    return buffer_take(&safe);
}

/* cJSON prints a number as a double and reads it back, which takes longer than the rest of a message. */
cJSON *json_spell_integers(cJSON *object)
{
    for (cJSON *member = object->child; member; member = member->next)
        if (json_is_integer(member)) {
            member->valuestring = text_format("%lld", (long long)member->valuedouble);
            member->type = cJSON_Raw;
        }
    return object;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

const char *json_text_or(const cJSON *object, const char *key, const char *absent)
{
    const char *text = json_text(object, key);

    return text ? text : absent;
}

bool json_is_integer(const cJSON *value)
{
    return value && cJSON_IsNumber(value) && value->valuedouble >= -EXACT_MAX &&
           value->valuedouble <= EXACT_MAX && (double)(int64_t)value->valuedouble == value->valuedouble;
}

int64_t json_integer(const cJSON *object, const char *key, int64_t absent)
{
    const cJSON *value = json_get(object, key);

    return json_is_integer(value) ? (int64_t)value->valuedouble : absent;
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_get_strings(const cJSON *object, const char *key, struct strings *into)
{
    const cJSON *list = json_get(object, key), *item;

    if (cJSON_IsArray(list))
        cJSON_ArrayForEach(item, list)
            if (cJSON_IsString(item))
                strings_add(into, item->valuestring);
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    if (value && !(json_get(object, key) && cJSON_ReplaceItemInObjectCaseSensitive(object, key, value)))
        cJSON_AddItemToObject(object, key, value);
}

void json_set_text(cJSON *object, const char *key, const char *text)
{
    json_set(object, key, text ? cJSON_CreateString(text) : NULL);
}

void json_set_integer(cJSON *object, const char *key, int64_t number)
{
    json_set(object, key, cJSON_CreateNumber((double)number));
}

void json_set_flag(cJSON *object, const char *key, bool flag)
{
    json_set(object, key, cJSON_CreateBool(flag));
}

void json_set_strings(cJSON *object, const char *key, const struct strings *list)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(list->items[i]));
    json_set(object, key, array);
}

void json_set_all(cJSON *object, const cJSON *fields)
{
    const cJSON *field;

    cJSON_ArrayForEach(field, fields)
        json_set(object, field->string, json_copy(field));
}

void json_move_all(cJSON *object, cJSON *fields)
{
    while (fields && fields->child) {
        cJSON *field = cJSON_DetachItemViaPointer(fields, fields->child);

        cJSON_DeleteItemFromObjectCaseSensitive(object, field->string);
        cJSON_AddItemToArray(object, field); /* It keeps its key. */
    }
}

cJSON *json_copy(const cJSON *value)
{
    return cJSON_Duplicate(value, true);
}

cJSON *json_typed(const char *type)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "type", type);
    return object;
}
