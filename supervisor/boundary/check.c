#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "supervisor/boundary/boundary.h"

static bool is_name(const cJSON *value)
{
    return cJSON_IsString(value) && strnlen(value->valuestring, BOUNDARY_NAME_MAX + 1) <= BOUNDARY_NAME_MAX;
}

static bool has_type(const cJSON *value, char type)
{
    const cJSON *item;

    if (isupper((unsigned char)type)) {
        cJSON_ArrayForEach(item, value)
            if (!has_type(item, (char)tolower((unsigned char)type)))
                return false;
        return cJSON_IsArray(value) && (type != 'N' || cJSON_GetArraySize(value) <= BOUNDARY_NAMES_MAX);
    }
    return type == 'i'   ? json_is_integer(value)
           : type == 'n' ? is_name(value)
           : type == 't' ? cJSON_IsString(value)
           : type == 'b' ? cJSON_IsBool(value)
           : type == 'o' ? cJSON_IsObject(value)
                         : type == 'v';
}

static int check_fields(const struct message_rule *rule, const cJSON *body, struct error *err)
{
    int known = 1; /* The type is one. */

    for (const char *field = rule->fields; *field; field += strspn(field, " ")) {
        scoped_text name = text_copy_part(field, strcspn(field, "?:"));
        const char *colon = strchr(field, ':');
        const cJSON *value = json_get(body, name);

        if (value ? !has_type(value, colon[1]) : colon[-1] != '?')
            return error_say(err, EPROTO, "the message \"%s\" has no sound \"%s\"", rule->type, name);
        known += value != NULL;
        field = colon + 2;
    }
    if (cJSON_GetArraySize(body) != known)
        return error_say(err, EPROTO, "the message \"%s\" has a field too many", rule->type);
    return 0;
}

int boundary_check(const struct boundary *boundary, unsigned state, const struct message *message,
                   struct error *err)
{
    const struct message_rule *rule = boundary->rules;

    while (rule->type && !text_equal(rule->type, message->type))
        rule++;
    if (!(rule->states & state) || message->fd_count > rule->fds_max)
        return error_say(err, EPROTO, "unexpected message \"%.64s\" from %s", message->type, boundary->peer);
    return check_fields(rule, message->body, err);
}

static int check(const void *boundary, unsigned state, const struct message *message, struct error *err)
{
    return boundary_check(boundary, state, message, err);
}

struct channel *boundary_open(const struct boundary *boundary, int socket, const struct channel_route *routes,
                              channel_end_handler *on_end, void *context)
{
    struct channel *channel = channel_open(uv_default_loop(), socket, routes, on_end, context);

    channel_guard(channel, check, boundary);
    channel_set_state(channel, STATE_STARTING);
    return channel;
}
