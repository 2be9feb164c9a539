/* A tool's schema. One that an API refuses would fail every request. */
#include <string.h>

#include "agent/schema/schema.h"
#include "agent/values.h"
#include "common/shorten.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
    KEY_BYTES_MAX = 64,
    DEPTH_MAX = 32,
    MERGES_MAX = 256,
    QUOTED_BYTES_MAX = 16 * 1024,
};

static const char *const combinations[] = {"allOf", "anyOf", "oneOf", NULL};
static const char *const refused_at_top[] = {"allOf", "anyOf", "oneOf", "not",  "enum", "const",
                                             "$ref",  "if",    "then",  "else", NULL};

static void quote_schema(cJSON *tool, const cJSON *schema)
{
    scoped_text printed = json_print(schema);
    scoped_text quoted = text_shorten(printed, QUOTED_BYTES_MAX);
    scoped_text description = text_format("%s\n\nThe arguments must fit this JSON Schema: %s",
                                          json_text_or(tool, "description", ""), quoted);

    json_set_text(tool, "description", description);
}

static cJSON *any_object(void)
{
    cJSON *schema = json_typed("object");

    cJSON_AddObjectToObject(schema, "properties");
    return schema;
}

/* Alternatives that differ on a property, as those of a tagged union do, each keep their version of it. */
static void add_property(cJSON *properties, const cJSON *property)
{
    const cJSON *known = json_get(properties, property->string);

    if (known && json_same(known, property))
        return;

    cJSON *merged = known && json_get(known, "anyOf") ? json_copy(known) : NULL;

    if (known && !merged) {
        merged = cJSON_CreateObject();
        cJSON_AddItemToArray(cJSON_AddArrayToObject(merged, "anyOf"), json_copy(known));
    }
    if (cJSON_IsArray(json_get(merged, "anyOf")))
        cJSON_AddItemToArray(json_get(merged, "anyOf"), json_copy(property));
    json_set(properties, property->string, merged ? merged : json_copy(property));
}

static void gather_properties(const cJSON *root, const cJSON *schema, cJSON *properties, int *merges_left)
{
    const cJSON *member;

    if (!cJSON_IsObject(schema) || (*merges_left)-- <= 0)
        return;
    if (cJSON_IsObject(json_get(schema, "properties")))
        cJSON_ArrayForEach(member, json_get(schema, "properties"))
            add_property(properties, member);
    gather_properties(root, schema_resolve(root, json_text(schema, "$ref")), properties, merges_left);
    for (const char *const *keyword = combinations; *keyword; keyword++)
        cJSON_ArrayForEach(member, json_get(schema, *keyword))
            gather_properties(root, member, properties, merges_left);
}

/* Mends what older drafts allowed and servers often write. */
static void mend(cJSON *schema)
{
    static const char *const holds_one[] = {"items", "additionalProperties", "not", NULL};
    static const char *const holds_many[] = {"properties", "$defs", "definitions", "prefixItems",
                                             "allOf",      "anyOf", "oneOf",       NULL};
    const cJSON *type = json_get(schema, "type");
    cJSON *member, *inner;

    if (!cJSON_IsObject(schema))
        return;
    if (!cJSON_IsArray(json_get(schema, "required")))
        cJSON_DeleteItemFromObjectCaseSensitive(schema, "required");
    if (cJSON_IsArray(json_get(schema, "items")))
        json_set(schema, "prefixItems", cJSON_DetachItemFromObjectCaseSensitive(schema, "items"));
    if ((item_is(schema, "array") || json_lists(type, "array")) && !json_get(schema, "items"))
        cJSON_AddObjectToObject(schema, "items");
    cJSON_ArrayForEach(member, schema) {
        if (text_is_one_of(member->string, holds_one))
            mend(member);
        else if (text_is_one_of(member->string, holds_many))
            cJSON_ArrayForEach(inner, member)
                mend(inner);
    }
}

static bool has_portable_keys(const cJSON *properties)
{
    const cJSON *property;

    cJSON_ArrayForEach(property, properties) {
        const size_t length = strlen(property->string);

        if (length == 0 || length > KEY_BYTES_MAX || strspn(property->string, KEY_CHARACTERS) < length)
            return false;
    }
    return true;
}

void schema_set_parameters(cJSON *tool, const cJSON *schema)
{
    scoped_json fitted = any_object();
    int merges_left = MERGES_MAX;
    bool says_less = false;
    const cJSON *object = cJSON_IsObject(schema) ? schema : NULL, *member;

    gather_properties(schema, schema, json_get(fitted, "properties"), &merges_left);
    cJSON_ArrayForEach(member, object) {
        if (text_is_one_of(member->string, refused_at_top))
            says_less = true;
        else if (!json_get(fitted, member->string) && !text_equal(member->string, "$schema"))
            json_set(fitted, member->string, json_copy(member));
    }
    mend(fitted);

    const bool is_portable =
        has_portable_keys(json_get(fitted, "properties")) && json_is_within_depth(fitted, DEPTH_MAX);

    if (says_less || !is_portable)
        quote_schema(tool, schema);
    json_set(tool, "parameters", is_portable ? TAKE(fitted) : any_object());
}

void schema_loosen_parameters(cJSON *tool)
{
    if (json_get(json_get(tool, "parameters"), "properties")->child)
        quote_schema(tool, json_get(tool, "parameters"));
    json_set(tool, "parameters", any_object());
}
