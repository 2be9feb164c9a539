/* An output schema for Anthropic's Messages, which refuses whatever it can't compile into a grammar. */
#include "agent/schema/schema.h"
#include "agent/values.h"

enum {
    DEPTH_MAX = 24, /* A schema that refers to itself ends here. */
    SCHEMAS_MAX = 4096,
};

struct fitting {
    const cJSON *root;
    int schemas_left;
};

static cJSON *fit(struct fitting *fitting, const cJSON *schema, int depth);

/* Fits each member of an object or an array. */
static cJSON *fit_each(struct fitting *fitting, const cJSON *schemas, int depth)
{
    scoped_json fitted = cJSON_IsArray(schemas) ? cJSON_CreateArray() : cJSON_CreateObject();
    const cJSON *schema;

    cJSON_ArrayForEach(schema, schemas) {
        cJSON *one = fit(fitting, schema, depth + 1);

        if (!one)
            return NULL;
        if (cJSON_IsArray(schemas))
            cJSON_AddItemToArray(fitted, one);
        else
            cJSON_AddItemToObject(fitted, schema->string, one);
    }
    return TAKE(fitted);
}

static bool has_type(const cJSON *schema, const char *type)
{
    return item_is(schema, type) || json_lists(json_get(schema, "type"), type);
}

/* An object can have only the keys that it lists, so one that is meant as a map can't be closed. */
static bool can_close(const cJSON *schema)
{
    const cJSON *properties = json_get(schema, "properties"),
                *more = json_get(schema, "additionalProperties");
    const cJSON *name;

    cJSON_ArrayForEach(name, json_get(schema, "required"))
        if (!cJSON_IsString(name) || !json_get(properties, name->valuestring))
            return false;
    return !json_get(schema, "patternProperties") &&
           (cJSON_IsFalse(more) || (!cJSON_IsObject(more) && properties && properties->child));
}

static bool is_enforced(const cJSON *keyword)
{
    static const char *const kept[] = {"type", "title", "description", "required", NULL};
    static const char *const formats[] = {"date-time", "time", "date", "duration", "email", "hostname",
                                          "uri",       "ipv4", "ipv6", "uuid",     NULL};

    if (text_equal(keyword->string, "format"))
        return cJSON_IsString(keyword) && text_is_one_of(keyword->valuestring, formats);
    if (text_equal(keyword->string, "minItems"))
        return cJSON_IsNumber(keyword) && keyword->valuedouble <= 1;
    if (text_equal(keyword->string, "enum") || text_equal(keyword->string, "const"))
        return text_equal(keyword->string, "enum") ? json_is_within_depth(keyword, 1)
                                                   : !cJSON_IsObject(keyword) && !cJSON_IsArray(keyword);
    return text_is_one_of(keyword->string, kept);
}

static cJSON *fit_typed(struct fitting *fitting, const cJSON *schema, int depth)
{
    scoped_json fitted = cJSON_CreateObject();
    const cJSON *keyword;

    cJSON_ArrayForEach(keyword, schema)
        if (is_enforced(keyword))
            json_set(fitted, keyword->string, json_copy(keyword));
    if (has_type(schema, "object")) {
        json_set(fitted, "properties", fit_each(fitting, json_get(schema, "properties"), depth));
        json_set_flag(fitted, "additionalProperties", false);
        if (!can_close(schema) || !json_get(fitted, "properties"))
            return NULL;
    }
    if (has_type(schema, "array")) {
        json_set(fitted, "items", fit(fitting, json_get(schema, "items"), depth + 1));
        if (json_get(schema, "prefixItems") || !json_get(fitted, "items"))
            return NULL;
    }
    return json_get(fitted, "type") || json_get(fitted, "enum") || json_get(fitted, "const") ? TAKE(fitted)
                                                                                             : NULL;
}

static cJSON *fit(struct fitting *fitting, const cJSON *schema, int depth)
{
    const cJSON *choices = json_get(schema, json_get(schema, "anyOf") ? "anyOf" : "oneOf");

    if (!cJSON_IsObject(schema) || depth > DEPTH_MAX || fitting->schemas_left-- <= 0 ||
        json_get(schema, "allOf") ||
        ((choices || json_get(schema, "$ref")) && json_get(schema, "properties")))
        return NULL;
    if (json_get(schema, "$ref"))
        return fit(fitting, schema_resolve(fitting->root, json_text(schema, "$ref")), depth + 1);
    if (!choices)
        return fit_typed(fitting, schema, depth);

    cJSON *any = fit_each(fitting, choices, depth), *fitted = any ? cJSON_CreateObject() : NULL;

    json_set(fitted, "anyOf", any);
    return fitted;
}

cJSON *schema_for_messages(const cJSON *schema)
{
    return fit(&(struct fitting){schema, SCHEMAS_MAX}, schema, 0);
}
