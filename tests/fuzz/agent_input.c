/* Any bytes as an image, a skill, an MCP result, and a schema with a value: [SCHEMA, VALUE]. */
#include <string.h>

#include "agent/mcp/translate.h"
#include "agent/runtime/skills.h"
#include "agent/schema/schema.h"
#include "common/image.h"
#include "common/json_exact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What was parsed exactly is passed on, so it must print as JSON. */
static void check_printing(const cJSON *value)
{
    scoped_text printed = json_print(value);
    scoped_json again = NULL;

    if (json_parse_exact(json_parse, printed, strlen(printed), &again, &(struct error){0}) < 0)
        abort();
}

static void use_json(const cJSON *value)
{
    const cJSON *schema = cJSON_GetArrayItem(value, 0), *answer = cJSON_GetArrayItem(value, 1);
    scoped_json tool = cJSON_CreateObject();
    scoped_json images = cJSON_CreateArray();

    check_printing(value);
    free(translate_result(value, images, &(bool){false}));
    schema_set_parameters(tool, schema);
    schema_loosen_parameters(tool);
    cJSON_Delete(schema_for_messages(schema));
    if (schema)
        schema_check_usable(schema, &(struct error){0});
    if (answer)
        schema_validate(schema, answer, &(struct error){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = size ? (const char *)data : "";
    scoped_text text = utf8_repair(bytes, size);
    scoped_json skill = cJSON_CreateObject();
    scoped_json image = NULL;
    scoped_json outline = NULL;
    scoped_json value = NULL;
    struct error err;

    image_from_bytes(bytes, size, &image, &err);
    json_set_text(skill, "path", "skills/a/SKILL.md");
    json_set_text(skill, "text", text);
    skill_read_header(skill, &err);
    json_parse_outline(bytes, size, 1, &outline, &err);
    if (json_parse_exact(json_parse_prose, bytes, size, &value, &err) == 0)
        use_json(value);
    return 0;
}
