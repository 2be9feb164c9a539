/* What an ACP agent or editor sends, and the diff that a sandbox prints. */
#include "frontend/acp/editor/updates.h"
#include "frontend/acp/own/diff.h"
#include "frontend/acp/own/input.h"
#include "frontend/acp/relay/filter.h"
#include "tests/fuzz/fuzz.h"

static void check_id(const cJSON *call)
{
    require(json_text(call, "toolCallId") && !text_starts_with(json_text(call, "toolCallId"), OWN_ID_PREFIX));
    require(!json_get(call, "_meta"));
}

static void filter_one(struct filter *filter, const cJSON *params)
{
    scoped_json update = filter_update(filter, params);
    scoped_json question = filter_permission_request(filter, params);
    scoped_json handshake = filter_initialize_result(params);
    const cJSON *login;

    if (text_starts_with(json_text_or(json_get(update, "update"), "sessionUpdate", ""), "tool_call"))
        check_id(json_get(update, "update"));
    if (question) {
        check_id(json_get(question, "toolCall"));
        require(text_starts_with(json_text(json_get(question, "toolCall"), "title"), AGENT_TITLE_PREFIX));
    }
    cJSON_ArrayForEach(login, json_get(handshake, "authMethods"))
        require(!json_get(login, "type") && !json_get(login, "env") && !json_get(login, "_meta"));
    cJSON_Delete(filter_initialize_params(params));
    cJSON_Delete(filter_elicitation(params));
    cJSON_Delete(filter_result(params));
    cJSON_Delete(filter_error(params));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_text text = utf8_repair((const char *)data, size);
    scoped_json call = cJSON_CreateObject();
    scoped_json messages = NULL;
    scoped_json input = NULL;
    scoped_json servers = NULL;
    struct filter filter = {0};
    const cJSON *params;
    struct error err;

    require(diff_to_tool_call(text, "/work", call) == (json_get(call, "content") != NULL));
    if (json_parse(text, strlen(text), &messages, &err) < 0)
        return 0;
    cJSON_ArrayForEach(params, messages)
        filter_one(&filter, params);
    filter_free(&filter);
    require((input_from_prompt(messages, &input, &err) == 0) == (json_text(input, "text") != NULL));
    (void)input_from_mcp_servers(messages, &servers, &err);
    return 0;
}
