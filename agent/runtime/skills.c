#include "agent/runtime/skills.h"

#include <errno.h>
#include <string.h>
#include <yaml.h>

#include "agent/values.h"
#include "common/file.h"
#include "common/shorten.h"

enum {
    HEADER_BYTES_MAX = 8 * 1024,
    NAME_BYTES_MAX = 64,
    DESCRIPTION_BYTES_MAX = 1024,
};

static bool is_rule(const char *line)
{
    return text_starts_with(line, "---") && strchr("\n", line[3 + strspn(line + 3, " \t\r")]);
}

/* The length up to the rule that closes the header, or 0. */
static size_t header_length(const char *text)
{
    for (const char *feed = text; is_rule(text) && (feed = strchr(feed + 1, '\n'));)
        if (is_rule(feed + 1))
            return feed - text < HEADER_BYTES_MAX ? (size_t)(feed + 1 - text) : 0;
    return 0;
}

static const char *scalar(yaml_document_t *header, int index)
{
    const yaml_node_t *node = yaml_document_get_node(header, index);

    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static const char *field(yaml_document_t *header, const char *key)
{
    const yaml_node_t *root = yaml_document_get_root_node(header);

    if (!root || root->type != YAML_MAPPING_NODE)
        return NULL;
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top;
         pair++)
        if (text_equal(scalar(header, pair->key), key))
            return scalar(header, pair->value);
    return NULL;
}

static void set_line(cJSON *skill, const char *key, const char *text, size_t most)
{
    scoped_text line = text_shorten(text, most);
    size_t length = 0;

    for (size_t at = 0; line[at]; at++)
        if ((unsigned char)line[at] > ' ')
            length = at + 1;
        else
            line[at] = ' ';
    line[length] = '\0';
    json_set_text(skill, key, line);
}

static int read_fields(yaml_document_t *header, cJSON *skill, struct error *err)
{
    scoped_text folder = path_parent(json_text_or(skill, "path", ""));
    const char *name = field(header, "name"), *description = field(header, "description");

    if (text_is_blank(description))
        return error_say(err, EINVAL, "its header has no description");
    set_line(skill, "name", text_is_blank(name) ? path_name(folder) : name, NAME_BYTES_MAX);
    set_line(skill, "description", description, DESCRIPTION_BYTES_MAX);
    return !text_equal(field(header, "disable-model-invocation"), "true");
}

int skill_read_header(cJSON *skill, struct error *err)
{
    const char *whole = json_text_or(skill, "text", "");
    const char *text = text_starts_with(whole, "\xef\xbb\xbf") ? whole + 3 : whole;
    const size_t length = header_length(text);
    yaml_parser_t parser;
    yaml_document_t header;
    int result;

    if (length == 0)
        return error_say(err, EINVAL,
                         "it must begin with a header of at most 8 KiB between two lines of ---");
    must_have(yaml_parser_initialize(&parser) ? &parser : NULL);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    if (yaml_parser_load(&parser, &header)) {
        result = read_fields(&header, skill, err);
        yaml_document_delete(&header);
    } else {
        result = error_say(err, EINVAL, "line %zu of its header is not YAML: %s",
                           parser.problem_mark.line + 1, parser.problem ? parser.problem : "it is malformed");
    }
    yaml_parser_delete(&parser);
    return result;
}
