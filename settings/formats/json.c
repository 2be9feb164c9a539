/* JSON as agents keep their settings: with comments, and commas before a closing bracket. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "settings/formats/formats.h"

void node_merge_json(struct node *table, const cJSON *object)
{
    const cJSON *member;
    const bool is_new = !table->first;

    cJSON_ArrayForEach(member, object) {
        const enum node_kind kind = cJSON_IsArray(member)    ? NODE_LIST
                                    : cJSON_IsObject(member) ? NODE_TABLE
                                    : cJSON_IsString(member) ? NODE_TEXT
                                                             : NODE_BARE;
        scoped_text bare = kind != NODE_BARE         ? NULL
                           : json_is_integer(member) ? text_format("%" PRId64, (int64_t)member->valuedouble)
                                                     : json_print(member); /* It is slow with numbers. */
        struct node *old = is_new ? NULL : node_child(table, member->string);
        const bool merges = old && !old->is_left_out && old->kind == NODE_TABLE && kind == NODE_TABLE;

        if (old && !merges)
            old->is_left_out = true;

        struct node *node =
            merges ? old : node_add(table, kind, member->string, bare ? bare : member->valuestring);

        if (!node->is_left_out)
            node_merge_json(node, member);
    }
}

/* cJSON_Minify drops comments too, but loses its place after a backslash that ends a string. */
void json_make_strict(const char *text, struct buffer *into)
{
    for (size_t length; *text; text += length) {
        if (*text == '"') {
            for (length = 1; text[length] && text[length] != '"';)
                length += text[length] == '\\' && text[length + 1] ? 2 : 1;
            length += text[length] == '"';
            buffer_append(into, text, length);
        } else if (text[0] == '/' && text[1] == '/') {
            length = strcspn(text, "\n");
        } else if (text[0] == '/' && text[1] == '*' && strstr(text + 2, "*/")) {
            length = (size_t)(strstr(text + 2, "*/") + 2 - text);
        } else if (!(length = strspn(text, " \t\n"))) {
            if ((*text == ']' || *text == '}') && into->length && into->data[into->length - 1] == ',')
                buffer_truncate(into, into->length - 1);
            length = 1 + strcspn(text + 1, "\"/]} \t\n");
            buffer_append(into, text, length);
        }
    }
}

static int parse(const char *text, struct node *root, struct error *err)
{
    scoped_buffer strict = {0};
    scoped_json value = NULL;

    json_make_strict(text, &strict);
    if (strict.length && (json_parse(strict.data, strict.length, &value, err) < 0 || !cJSON_IsObject(value)))
        return error_say(err, EINVAL, "it is not a valid JSON object");
    node_merge_json(root, value);
    return 0;
}

static void print(const struct node *parent, struct buffer *into)
{
    const char *separator = "\n";

    buffer_add(into, parent->kind == NODE_LIST ? "[" : "{");
    FOREACH_KEPT(node, parent)
    {
        buffer_printf(into, "%s%*s", separator, (int)node->depth * 2, "");
        if (node->name) {
            print_quoted(node->name, into);
            buffer_add(into, ": ");
        }
        if (node->kind == NODE_TEXT)
            print_quoted(node->text, into);
        else if (node->text)
            buffer_add(into, node->text);
        else
            print(node, into);
        separator = ",\n";
    }
    buffer_printf(into, "\n%*s%s%s", (int)parent->depth * 2, "", parent->kind == NODE_LIST ? "]" : "}",
                  parent->parent ? "" : "\n");
}

const struct format json_format = {"json", parse, print};
