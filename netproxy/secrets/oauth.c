#include "netproxy/secrets/oauth.h"

#include <string.h>

#include "netproxy/netproxy.h"
#include "netproxy/secrets/swap.h"
#include "netproxy/wire/url.h"

/* For a token that the user's login doesn't keep. No credential answers to it. */
#define UNKEPT_TOKEN PLACEHOLDER_START "unkept"

static bool is_json(const struct buffer *body)
{
    const char *text = buffer_text(body);

    return text[strspn(text, " \t\r\n")] == '{';
}

static cJSON *read_fields(const struct buffer *body)
{
    cJSON *fields = NULL;

    if (!is_json(body))
        return form_parse(buffer_text(body));
    return json_parse(body->data, body->length, &fields, &(struct error){0}) < 0 ? NULL : fields;
}

static void replace_fields(struct buffer *body, const cJSON *fields)
{
    scoped_text text = is_json(body) ? json_print(fields) : form_print(fields);

    buffer_truncate(body, 0);
    buffer_add(body, text);
}

static const cJSON *credential_for(const cJSON *credentials, const char *field)
{
    const cJSON *credential;

    cJSON_ArrayForEach(credential, credentials)
        if (json_flag(credential, "renews") &&
            text_equal(json_text(json_get(credential, "refresh"), "field"), field))
            break;
    return credential;
}

bool oauth_reveal(struct buffer *body, const cJSON *credentials)
{
    static const char *const kept[] = {"grant_type", "client_id", "client_secret",
                                       "scope",      "resource",  "audience"};
    const cJSON *credential = credential_for(credentials, "refresh_token");
    scoped_json asked = read_fields(body);
    scoped_json sent = cJSON_CreateObject();

    if (!text_equal(json_text(asked, "grant_type"), "refresh_token") ||
        !swap_is_stand_in(json_text_or(asked, "refresh_token", ""), credential))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(kept); i++)
        json_set_text(sent, kept[i], json_text(asked, kept[i]));
    json_set_text(sent, "refresh_token", json_text(credential, "value"));
    /* JSON would also read as a form, if a text in it could bring fields of its own. */
    scoped_text text = json_print(sent);

    if (is_json(body) && strchr(text, '&'))
        return false;
    replace_fields(body, sent);
    return true;
}

cJSON *oauth_conceal(struct buffer *body, const cJSON *credentials)
{
    scoped_json fields = read_fields(body);
    scoped_json shown = json_copy(fields);
    const cJSON *field;
    bool has_token = false;

    cJSON_ArrayForEach(field, fields) {
        if (!cJSON_IsString(field) || !*field->valuestring || !text_ends_with(field->string, "_token"))
            continue;

        const cJSON *credential = credential_for(credentials, field->string);
        scoped_text stand_in =
            swap_stand_in(field->valuestring, json_text_or(credential, "placeholder", UNKEPT_TOKEN));

        json_set_text(shown, field->string, stand_in);
        has_token = true;
    }
    if (!has_token)
        return NULL;
    replace_fields(body, shown);
    return TAKE(fields);
}
