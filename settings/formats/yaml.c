#include <errno.h>
#include <string.h>
#include <yaml.h>

#include "settings/formats/formats.h"

enum {
    NODES_MAX = 100000 /* Aliases can make a short text a large tree. */
};

static bool add_value(yaml_document_t *document, int index, struct node *parent, const char *name,
                      int *budget);

static bool add_members(yaml_document_t *document, const yaml_node_t *from, struct node *into, int *budget)
{
    if (from->type == YAML_SEQUENCE_NODE) {
        for (const yaml_node_item_t *item = from->data.sequence.items.start;
             item < from->data.sequence.items.top; item++)
            if (!add_value(document, *item, into, NULL, budget))
                return false;
        return true;
    }
    for (const yaml_node_pair_t *pair = from->data.mapping.pairs.start; pair < from->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);

        if (key->type != YAML_SCALAR_NODE ||
            !add_value(document, pair->value, into, (const char *)key->data.scalar.value, budget))
            return false;
    }
    return true;
}

static bool add_value(yaml_document_t *document, int index, struct node *parent, const char *name,
                      int *budget)
{
    const yaml_node_t *from = yaml_document_get_node(document, index);

    *budget -= 1 + (from->type == YAML_SCALAR_NODE ? (int)(from->data.scalar.length / 64) : 0);
    if (*budget < 0 || parent->depth > NODE_DEPTH_MAX)
        return false;
    if (from->type != YAML_SCALAR_NODE)
        return add_members(
            document, from,
            node_add(parent, from->type == YAML_SEQUENCE_NODE ? NODE_LIST : NODE_TABLE, name, NULL), budget);
    node_add(parent, from->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? NODE_BARE : NODE_TEXT, name,
             (const char *)from->data.scalar.value);
    return true;
}

static int parse(const char *text, struct node *root, struct error *err)
{
    SCOPED(yaml_parser_delete) yaml_parser_t parser = {0};
    SCOPED(yaml_document_delete) yaml_document_t document = {0};

    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    if (!yaml_parser_load(&parser, &document))
        return error_say(err, EINVAL, "line %zu is not valid YAML", parser.problem_mark.line + 1);

    const yaml_node_t *top = yaml_document_get_root_node(&document);

    if (top && (top->type != YAML_MAPPING_NODE || !add_members(&document, top, root, &(int){NODES_MAX})))
        return error_say(err, EINVAL, "it is not a plain table of settings");
    return 0;
}

static void print_scalar(const char *text, bool is_bare, struct buffer *into)
{
    if (is_bare && !strpbrk(text, " \t\n#'\"") && !strchr("@%*&!|>[{`,?", *text) &&
        !text_ends_with(text, ":"))
        buffer_add(into, text);
    else if (*text || !is_bare)
        print_quoted(text, into);
}

static void print(const struct node *parent, struct buffer *into)
{
    FOREACH_KEPT(node, parent)
    {
        buffer_printf(into, "%*s", (int)parent->depth * 2, "");
        if (node->name)
            print_scalar(node->name, true, into);
        buffer_add(into, node->name ? ":" : "-");
        if (node->text) {
            buffer_add(into, " ");
            print_scalar(node->text, node->kind == NODE_BARE, into);
        } else if (!node_kept(node->first)) {
            buffer_add(into, node->kind == NODE_LIST ? " []" : " {}");
        }
        buffer_add(into, "\n");
        print(node, into);
    }
}

const struct format yaml_format = {"yaml", parse, print};
