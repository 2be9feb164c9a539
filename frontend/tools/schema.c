#include "frontend/tools/schema.h"

#include <errno.h>
#include <string.h>

#include "common/embed.h"
#include "frontend/tools/tools.h"

EMBED_TEXT(tool_schemas, "frontend/tools/schemas.json");

static const cJSON *all_tools(void)
{
    static cJSON *tools;
    const cJSON *tool;
    struct error err;

    if (tools)
        return tools;
    if (json_parse(tool_schemas, strlen(tool_schemas), &tools, &err) < 0)
        abort();
    cJSON_ArrayForEach(tool, tools) {
        cJSON *environment = json_typed("string");

        json_set_text(environment, "description", "Default: the first one.");
        json_set(json_get(json_get(tool, "parameters"), "properties"), "environment", environment);
    }
    return tools;
}

static const cJSON *parameters_of(const char *name)
{
    const cJSON *tool, *tools = all_tools();

    cJSON_ArrayForEach(tool, tools)
        if (text_equal(json_text(tool, "name"), name))
            return json_get(tool, "parameters");
    return NULL;
}

cJSON *tools_describe(void)
{
    return json_copy(all_tools());
}

bool tools_has(const char *name)
{
    return parameters_of(name) != NULL;
}

static bool holds_only_text(const cJSON *value)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, value)
        if (!cJSON_IsString(item))
            return false;
    return true;
}

static int check_value(const cJSON *property, const cJSON *value, struct error *err)
{
    const char *type = json_text(property, "type"), *name = value->string;
    const int64_t least = json_integer(property, "minimum", 0), most = json_integer(property, "maximum", 0);

    if (text_equal(type, "string"))
        return cJSON_IsString(value) ? 0 : error_say(err, EINVAL, "%s must be a string", name);
    if (text_equal(type, "boolean"))
        return cJSON_IsBool(value) ? 0 : error_say(err, EINVAL, "%s must be true or false", name);
    if (text_equal(type, "array") || text_equal(type, "object"))
        return (text_equal(type, "array") ? cJSON_IsArray(value) : cJSON_IsObject(value)) &&
                       holds_only_text(value)
                   ? 0
                   : error_say(err, EINVAL, "%s must be an %s of strings", name, type);

    const bool whole = text_equal(type, "integer");

    if (!cJSON_IsNumber(value) ||
        !(value->valuedouble >= (double)least && value->valuedouble <= (double)most) ||
        (whole && (double)(int64_t)value->valuedouble != value->valuedouble))
        return error_say(err, EINVAL, "%s must be a %snumber from %lld to %lld", name, whole ? "whole " : "",
                         (long long)least, (long long)most);
    return 0;
}

static int refuse_unknown(const cJSON *properties, const char *name, struct error *err)
{
    scoped_strings known = {0};
    const cJSON *property;

    cJSON_ArrayForEach(property, properties)
        strings_add(&known, property->string);

    scoped_text list = strings_join(&known, ", ");

    return error_say(err, EINVAL, "there is no argument \"%.80s\"; there are %s", name, list);
}

int schema_check(const char *tool, const cJSON *arguments, struct error *err)
{
    const cJSON *parameters = parameters_of(tool), *properties = json_get(parameters, "properties");
    const cJSON *item, *required = json_get(parameters, "required");

    if (!parameters)
        return error_say(err, ENOENT, "there is no such tool");
    if (!cJSON_IsObject(arguments))
        return error_say(err, EINVAL, "the arguments must be a JSON object");
    cJSON_ArrayForEach(item, arguments) {
        const cJSON *property = json_get(properties, item->string);

        if (!property)
            return refuse_unknown(properties, item->string, err);
        if (!cJSON_IsNull(item) && check_value(property, item, err) < 0)
            return error_result(err);
    }
    cJSON_ArrayForEach(item, required)
        if (!json_get(arguments, item->valuestring) || cJSON_IsNull(json_get(arguments, item->valuestring)))
            return error_say(err, EINVAL, "%s is required", item->valuestring);
    return 0;
}
