/* XML as Maven uses it: an element holds either text or other elements. */
#include <errno.h>
#include <expat.h>
#include <string.h>

#include "settings/formats/formats.h"

struct reader {
    XML_Parser parser;
    struct node *open;
    struct buffer text;
};

static void print_escaped(const char *text, struct buffer *into)
{
    for (; *text; text++) {
        if (strchr("<>&\"", *text))
            buffer_printf(into, "&#%d;", *text);
        else
            buffer_append(into, text, 1);
    }
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    struct buffer printed = {0};

    /* Settings use attributes only to name their schema, so no other is searched for secrets, or kept. */
    for (; *attributes; attributes += 2) {
        if (text_starts_with(*attributes, "xmlns") || text_starts_with(*attributes, "xsi:")) {
            buffer_printf(&printed, " %s=\"", attributes[0]);
            print_escaped(attributes[1], &printed);
            buffer_add(&printed, "\"");
        }
    }
    reader->open = node_add(reader->open, NODE_TABLE, name, NULL);
    reader->open->attributes = buffer_take(&printed);
    buffer_free(&reader->text);
    if (reader->open->depth > NODE_DEPTH_MAX)
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *reader, const char *text, int length)
{
    buffer_append(&((struct reader *)reader)->text, text, (size_t)length);
}

static void on_end(void *context, UNUSED const char *name)
{
    struct reader *reader = context;
    const char *text = buffer_text(&reader->text);
    size_t length = strlen(text += strspn(text, " \t\n"));

    while (length > 0 && strchr(" \t\n", text[length - 1]))
        length--;
    if (!reader->open->first) {
        reader->open->kind = NODE_TEXT;
        reader->open->text = text_copy_part(text, length);
    }
    reader->open = reader->open->parent;
}

static int parse(const char *text, struct node *root, struct error *err)
{
    struct reader reader = {must_have(XML_ParserCreate(NULL)), root};

    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);

    const int result =
        XML_Parse(reader.parser, text, (int)strlen(text), XML_TRUE) == XML_STATUS_OK
            ? 0
            : error_say(err, EINVAL, "line %lu is not valid XML", XML_GetCurrentLineNumber(reader.parser));

    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    return result;
}

static void print(const struct node *parent, struct buffer *into)
{
    const int indent = (int)parent->depth * 2;

    FOREACH_KEPT(node, parent)
    {
        buffer_printf(into, "%*s<%s%s>", indent, "", node->name, node->attributes ? node->attributes : "");
        print_escaped(node->text ? node->text : "\n", into);
        print(node, into);
        buffer_printf(into, "%*s</%s>\n", node->text ? 0 : indent, "", node->name);
    }
}

const struct format xml_format = {"xml", parse, print};
