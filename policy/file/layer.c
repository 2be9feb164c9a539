#include "policy/file/layer.h"

#include <string.h>
#include <strings.h>

#include "policy/file/reader.h"
#include "policy/file/review.h"

void draft_init(struct draft *draft)
{
    *draft = (struct draft){.policy = policy_new(), .ignored = policy_new(), .refused = policy_new()};
}

void draft_free(struct draft *draft)
{
    policy_free(draft->policy);
    policy_free(draft->ignored);
    policy_free(draft->refused);
    strings_free(&draft->locking);
    for (size_t i = 0; i < draft->test_count; i++) {
        free(draft->tests[i].program);
        free(draft->tests[i].origin);
    }
    free(draft->tests);
    diagnostics_free(&draft->diagnostics);
    map_free(&draft->positions, free);
    *draft = (struct draft){0};
}

static void finish_reading(struct reader *reader)
{
    if (reader->set_aside.count) {
        scoped_text keys = strings_join(&reader->set_aside, ", ");

        diagnostics_add(&reader->draft->diagnostics, DIAGNOSTIC_WARNING, reader->layer->name,
                        "not trusted, so it can only tighten, and these are ignored: %s. Review them with "
                        "`postern policy trust`",
                        keys);
    }
    strings_free(&reader->set_aside);
    buffer_free(&reader->path);
}

/* Without a final slash or "/v1", which a resume adds. */
static size_t endpoint_length(const char *url)
{
    size_t length = strlen(url);

    while (url[length - 1] == '/')
        length--;
    return strncmp(url + length - strlen("/v1"), "/v1", strlen("/v1")) == 0 ? length - strlen("/v1") : length;
}

/* A model's endpoint and the name of its key, as the earlier layers left them. */
struct pairing {
    const char *setting;
    char **base_url, **key_variable;
    char *earlier_url, *earlier_variable;
};

/* A key was named for its endpoint, so it does not follow a layer that names another and no key. */
static void keep_or_drop_key(struct policy *policy, struct pairing *pairing)
{
    scoped_text url = pairing->earlier_url;
    scoped_text variable = pairing->earlier_variable;

    if (*pairing->key_variable || !variable)
        return;
    if (!url || (endpoint_length(url) == endpoint_length(*pairing->base_url) &&
                 strncasecmp(url, *pairing->base_url, endpoint_length(url)) == 0)) {
        *pairing->key_variable = TAKE(variable);
        return;
    }
    for (size_t i = 0; i < policy->setting_count; i++) {
        if (text_equal(policy->settings[i].key, pairing->setting)) {
            free(policy->settings[i].value);
            policy->settings[i].value = text_format("%s (not sent, as base_url was replaced)", variable);
        }
    }
}

static void add_layer(struct draft *draft, const struct layer *layer, const struct document *document,
                      const cJSON *root)
{
    struct reader reader = {.draft = draft, .layer = layer, .document = document, .policy = draft->policy};
    struct policy *policy = draft->policy;
    struct pairing pairings[] = {
        {"agent.api_key_env", &policy->agent.base_url, &policy->agent.api_key_env},
        {"approvals.guardian.api_key_env", &policy->approvals.guardian.base_url,
         &policy->approvals.guardian.api_key_env},
    };

    for (size_t i = 0; i < ARRAY_COUNT(pairings); i++) {
        pairings[i].earlier_url = text_copy(*pairings[i].base_url);
        pairings[i].earlier_variable = TAKE(*pairings[i].key_variable);
    }
    if (layer->is_system)
        draft->system_name = layer->name;
    read_object(&reader, policy_keys, root, policy);
    for (size_t i = 0; i < ARRAY_COUNT(pairings); i++)
        keep_or_drop_key(policy, &pairings[i]);
    if (layer->is_system)
        locks_close(draft);
    finish_reading(&reader);
}

void draft_add_pieces(struct draft *draft, const struct layer *layer, const cJSON *pieces)
{
    struct reader reader = {.draft = draft, .layer = layer, .policy = draft->policy};
    const cJSON *piece;

    cJSON_ArrayForEach(piece, pieces) {
        reader.line = (unsigned)json_integer(piece, "line", 0);
        if (json_text(piece, "set_aside"))
            strings_add(&reader.set_aside, json_text(piece, "set_aside"));
        else
            read_object(&reader, policy_keys, json_get(piece, "policy"), draft->policy);
    }
    finish_reading(&reader);
}

bool draft_add_text(struct draft *draft, const struct layer *layer, const char *text, size_t length)
{
    struct document document;
    struct place fault;
    struct error err;

    if (length > POLICY_BYTES_MAX) {
        diagnostics_add(&draft->diagnostics, DIAGNOSTIC_FAULT, layer->name,
                        "larger than the limit of 16 MiB for a policy");
        return true;
    }
    if (document_parse(text, length, &document, &fault, &err) < 0) {
        scoped_text place = text_format("%s:%u:%u", layer->name, fault.line, fault.column);

        diagnostics_add(&draft->diagnostics, DIAGNOSTIC_FAULT, place, "%s", err.text);
        return true;
    }

    const bool filled = !cJSON_IsInvalid(&document.root.value);

    if (filled)
        add_layer(draft, layer, &document, &document.root.value);
    document_free(&document);
    return filled;
}

void draft_add_value(struct draft *draft, const struct layer *layer, const char *section, const char *key,
                     cJSON *value)
{
    scoped_json root = cJSON_CreateObject();

    json_set(cJSON_AddObjectToObject(root, section), key, value);
    add_layer(draft, layer, NULL, root);
}

void draft_finish(struct draft *draft)
{
    policy_review(draft->policy, &draft->diagnostics);
}

int policy_from_text(const char *text, struct policy **ret, struct error *err)
{
    const struct layer layer = {.name = "policy", .trusted = true, .home = "/", .folder = "/"};
    scoped_draft draft = {0};

    draft_init(&draft);
    draft_add_text(&draft, &layer, text, strlen(text));
    draft_finish(&draft);
    if (diagnostics_to_error(&draft.diagnostics, err) < 0)
        return error_result(err);
    *ret = TAKE(draft.policy);
    return 0;
}
