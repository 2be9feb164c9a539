/* agent/model/provider.h: all that differs between the model APIs. Pure: values in, values out. */
#pragma once

#include "agent/model/conversation.h"
#include "agent/model/reply.h"

struct provider {
    const char *name;
    const char *path;           /* After the base URL. */
    const char *key_header;     /* The key follows it. */
    const char *version_header; /* Or NULL. */
    bool ends_with_done;        /* The terminal event is "[DONE]". */

    /* Fills `body`. What it adds to `origin` is stored in each "native" of the reply. */
    void (*write_request)(const struct model_prompt *prompt, const struct conversation *conversation,
                          cJSON *body, cJSON *origin);
    void (*read_event)(struct reply *reply, const cJSON *event);
    /* The reply is whole. */
    void (*finish)(struct reply *reply);
    /* As schema_for_messages; NULL if the API takes any output schema. */
    cJSON *(*fit_schema)(const cJSON *schema);
};

extern const struct provider responses_provider, chat_provider, anthropic_provider;

const struct provider *provider_find(const char *name); /* NULL if there is none. */

/* Adds {key: text} to the array, and returns it. */
cJSON *json_add_object(cJSON *array, const char *key, const char *text);
char *image_url(const cJSON *image); /* A data: URL, which the caller owns. */
/* Copies a tool's name and description, and its parameters as `schema_key`. */
void tool_describe(cJSON *into, const cJSON *tool, const char *schema_key);
