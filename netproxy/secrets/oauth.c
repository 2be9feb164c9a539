#include "netproxy/secrets/oauth.h"

#include <string.h>

#include "netproxy/netproxy.h"
#include "netproxy/secrets/swap.h"
#include "netproxy/wire/url.h"

/* For a token that the user's login doesn't keep. No credential answers to it. */
#define UNKEPT_TOKEN PLACEHOLDER_START "unkept"

/* Where a JSON object begins, or NULL for any other body. */
static const char *find_json(const struct buffer *body)
{
    const char *text = buffer_text(body);

    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    return text[strspn(text, " \t\r\n")] == '{' ? text : NULL;
}

static cJSON *read_fields(const struct buffer *body)
{
    const char *json = find_json(body);
    cJSON *fields = NULL;

    if (!json)
        return form_parse(buffer_text(body));
    json_parse_prose(json, body->length - (size_t)(json - body->data), &fields, &(struct error){0});
    return fields;
}

static void replace_fields(struct buffer *body, const cJSON *fields)
{
    scoped_text text = find_json(body) ? json_print(fields) : form_print(fields);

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

    if (find_json(body) && strchr(text, '&'))
        return false;
    replace_fields(body, sent);
    return true;
}

static void conceal_tokens(cJSON *holder, const cJSON *credentials, cJSON *concealed)
{
    cJSON *field;

    cJSON_ArrayForEach(field, holder) {
        conceal_tokens(field, NULL, concealed);
        if (!cJSON_IsString(field) || !*field->valuestring || !field->string ||
            !(text_ends_with(field->string, "_token") || text_ends_with(field->string, "Token")))
            continue;

        const char *placeholder =
            json_text_or(credential_for(credentials, field->string), "placeholder", UNKEPT_TOKEN);
        scoped_text stand_in = swap_stand_in(field->valuestring, placeholder);
        cJSON *token = cJSON_CreateObject();

        json_set_text(token, "value", field->valuestring);
        json_set_text(token, "placeholder", placeholder);
        cJSON_AddItemToArray(concealed, token);
        cJSON_SetValuestring(field, stand_in);
    }
}

bool oauth_conceal(struct buffer *body, const cJSON *credentials, cJSON *concealed, cJSON **ret_fields)
{
    scoped_json fields = read_fields(body);
    scoped_json shown = json_copy(fields);

    conceal_tokens(shown, credentials, concealed);
    if (!concealed->child)
        return json_get(fields, "error") != NULL;
    replace_fields(body, shown);
    *ret_fields = TAKE(fields);
    return true;
}
