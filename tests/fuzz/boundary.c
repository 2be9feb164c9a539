/* A message against every table, in every state. Whatever passes has a known type, and no more than its
 * fields. */
#include <string.h>

#include "tests/boundary/all.h"

static void check_passed(const struct boundary *table, unsigned state, const struct message *message)
{
    const struct message_rule *rule = table->rules;
    const cJSON *field;

    while (!text_equal(rule->type, message->type))
        if (!(rule++)->type)
            abort();
    cJSON_ArrayForEach(field, message->body)
        if (!(rule->states & state) ||
            !(text_equal(field->string, "type") || strstr(rule->fields, field->string)))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_json body = NULL;
    struct error err;

    if (json_parse((const char *)data, size, &body, &err) < 0 || !json_text(body, "type"))
        return 0;

    const struct message message = {body, json_text(body, "type"), .fd_count = size % 3};

    for (size_t i = 0; all_boundaries[i]; i++)
        for (unsigned state = 1; state <= STATE_AWAITS_REPLY; state *= 2)
            if (boundary_check(all_boundaries[i], state, &message, &err) == 0)
                check_passed(all_boundaries[i], state, &message);
    return 0;
}
