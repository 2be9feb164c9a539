#include "agent/model/provider.h"

const struct provider *provider_find(const char *name)
{
    static const struct provider *const providers[] = {&responses_provider, &chat_provider,
                                                       &anthropic_provider};

    for (size_t i = 0; i < ARRAY_COUNT(providers); i++)
        if (text_equal(name, providers[i]->name))
            return providers[i];
    return NULL;
}

cJSON *json_add_object(cJSON *array, const char *key, const char *text)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, key, text);
    cJSON_AddItemToArray(array, object);
    return object;
}

void tool_describe(cJSON *into, const cJSON *tool, const char *schema_key)
{
    json_set_text(into, "name", json_text(tool, "name"));
    json_set_text(into, "description", json_text(tool, "description"));
    json_set(into, schema_key, json_copy(json_get(tool, "parameters")));
}

char *image_url(const cJSON *image)
{
    return text_format("data:%s;base64,%s", json_text_or(image, "media_type", ""),
                       json_text_or(image, "data", ""));
}
