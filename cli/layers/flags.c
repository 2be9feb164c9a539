#include "cli/layers/flags.h"

#include <string.h>
#include <unistd.h>

#include "state/places.h"

struct flag_layer {
    struct draft *draft;
    struct buffer *inputs;
    const char *folder;
};

static void add(const struct flag_layer *flags, const char *flag, const char *section, const char *key,
                cJSON *value)
{
    const struct layer layer = {flag, true, place_home(), flags->folder};
    scoped_text printed = json_print(value);

    buffer_printf(flags->inputs, "%s %s\n", flag, printed);
    draft_add_value(flags->draft, &layer, section, key, value);
}

static cJSON *list_of(cJSON *item)
{
    cJSON *list = cJSON_CreateArray();

    cJSON_AddItemToArray(list, item);
    return list;
}

static cJSON *as_text(const char *text)
{
    return cJSON_CreateString(text);
}

static cJSON *as_private_rule(const char *text)
{
    cJSON *rule = cJSON_CreateObject();

    json_set_text(rule, "host", text);
    json_set_flag(rule, "private", true);
    return rule;
}

static cJSON *as_number(const char *text)
{
    uint64_t number;

    return text_to_number(text, UINT32_MAX, &number) ? cJSON_CreateNumber((double)number) : as_text(text);
}

static void add_lists(const struct flag_layer *flags, const struct options *options)
{
    const struct {
        const char *flag, *section, *key;
        const struct strings *values;
        cJSON *(*convert)(const char *text);
    } rows[] = {
        {"--allow", "network", "allow", &options->allow, as_text},
        {"--allow-private", "network", "allow", &options->allow_private, as_private_rule},
        {"--deny", "network", "deny", &options->deny, as_text},
        {"--host-port", "network", "host_ports", &options->host_ports, as_number},
        {"--publish", "network", "publish", &options->publish, as_number},
        {"--read", "files", "read", &options->read, as_text},
        {"--write", "files", "write", &options->write, as_text},
        {"--unhide", "files", "unhide", &options->unhide, as_text},
    };

    for (size_t row = 0; row < ARRAY_COUNT(rows); row++)
        for (size_t i = 0; i < rows[row].values->count; i++)
            add(flags, rows[row].flag, rows[row].section, rows[row].key,
                list_of(rows[row].convert(rows[row].values->items[i])));
}

static void add_variable(const struct flag_layer *flags, const char *text)
{
    const char *equals = strchr(text, '=');

    if (!equals) {
        add(flags, "--env", "env", "pass", list_of(as_text(text)));
        return;
    }

    scoped_text name = text_copy_part(text, (size_t)(equals - text));
    cJSON *assignment = cJSON_CreateObject();

    json_set_text(assignment, name, equals + 1);
    add(flags, "--env", "env", "set", assignment);
}

void flag_layer_add(const struct options *options, const char *here, struct draft *draft,
                    struct buffer *inputs)
{
    const struct flag_layer flags = {draft, inputs, here ? here : "/nonexistent"};

    add_lists(&flags, options);
    for (size_t i = 0; i < options->env.count; i++)
        add_variable(&flags, options->env.items[i]);
    if (options->timeout_seconds)
        add(&flags, "--timeout", "limits", "seconds", cJSON_CreateNumber((double)options->timeout_seconds));
    if (options->ask_timeout_seconds)
        add(&flags, "--ask-timeout", "approvals", "timeout_seconds",
            cJSON_CreateNumber((double)options->ask_timeout_seconds));
    if (options->provider)
        add(&flags, "--provider", "agent", "provider", as_text(options->provider));
    if (options->model)
        add(&flags, "--model", "agent", "model", as_text(options->model));
    if (options->base_url)
        add(&flags, "--base-url", "agent", "base_url", as_text(options->base_url));
    if (options->api_key_env)
        add(&flags, "--api-key-env", "agent", "api_key_env", as_text(options->api_key_env));
}
