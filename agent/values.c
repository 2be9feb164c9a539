#include "agent/values.h"

#include <string.h>
#include <strings.h>

#include "common/buffer.h"
#include "common/json_exact.h"
#include "common/map.h"

char *text_fence(const char *tag, const char *text)
{
    scoped_buffer fenced = {0};

    buffer_printf(&fenced, "<%s>\n", tag);
    for (const char *slash; (slash = strchr(text, '/')); text = slash + 1) {
        buffer_append(&fenced, text, (size_t)(slash - text));
        buffer_add(&fenced, strncasecmp(slash + 1, tag, strlen(tag)) == 0 ? "\\/" : "/");
    }
    buffer_printf(&fenced, "%s\n</%s>", text, tag);
    return buffer_take(&fenced);
}

bool text_is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\r\n\f\v")];
}

bool text_holds_any(const char *text, const char *const *markers)
{
    while (*markers && !strcasestr(text, *markers))
        markers++;
    return *markers;
}

bool item_is(const cJSON *item, const char *type)
{
    return text_equal(json_text(item, "type"), type);
}

cJSON *json_last(const cJSON *array)
{
    return array->child ? array->child->prev : NULL; /* cJSON keeps the tail there. */
}

cJSON *json_earlier(const cJSON *array, const cJSON *item)
{
    return item == array->child ? NULL : item->prev;
}

bool json_lists(const cJSON *array, const char *text)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, array)
        if (text_equal(cJSON_GetStringValue(item), text))
            return true;
    return false;
}

bool json_is_within_depth(const cJSON *value, int levels)
{
    for (const cJSON *child = value->child; child; child = child->next)
        if (levels == 0 || !json_is_within_depth(child, levels - 1))
            return false;
    return true;
}

bool json_can_nest(const cJSON *value)
{
    return json_is_within_depth(value, JSON_DEPTH_MAX - 4);
}

static bool same_members(const cJSON *a, const cJSON *b)
{
    struct map members = {0};
    bool same = true;

    for (cJSON *member = b->child; member; member = member->next)
        map_put(&members, member->string, member);
    for (const cJSON *member = a->child; member && same; member = member->next)
        same = json_same(member, map_remove(&members, member->string));
    same = same && members.count == 0;
    map_free(&members, NULL);
    return same;
}

bool json_same(const cJSON *a, const cJSON *b)
{
    long double first, second;

    if (!a || !b)
        return a == b;
    if (json_as_number(a, &first) && json_as_number(b, &second))
        return cJSON_IsRaw(a) == cJSON_IsRaw(b) ? first == second : (double)first == (double)second;
    if (cJSON_IsObject(a) && cJSON_IsObject(b))
        return same_members(a, b);
    if (!cJSON_IsArray(a) || !cJSON_IsArray(b))
        return cJSON_Compare(a, b, true);
    for (a = a->child, b = b->child; a && b && json_same(a, b); a = a->next)
        b = b->next;
    return !a && !b;
}
