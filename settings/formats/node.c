#include "settings/formats/formats.h"

static bool is_wanted(const struct node *table)
{
    const struct node *root = table;

    while (root->parent)
        root = root->parent;
    return !root->filter || root->filter->wants(table, root->filter->context);
}

struct node *node_add(struct node *parent, enum node_kind kind, const char *name, const char *text)
{
    struct node *node = NEW(struct node);

    *node =
        (struct node){kind, text_copy(name), text_copy(text), .depth = parent->depth + 1, .parent = parent};
    node->is_left_out = !text && !is_wanted(node);
    *(parent->last ? &parent->last->next : &parent->first) = node;
    return parent->last = node;
}

struct node *node_child(const struct node *parent, const char *name)
{
    struct node *found = NULL;

    for (struct node *child = parent->first; child; child = child->next)
        if (text_equal(child->name, name))
            found = child;
    return found;
}

struct node *node_following(const struct node *node)
{
    if (node->first && !node->is_left_out)
        return node->first;
    while (node && !node->next)
        node = node->parent;
    return node ? node->next : NULL;
}

const struct node *node_kept(const struct node *node)
{
    while (node && node->is_left_out)
        node = node->next;
    return node;
}

void node_free_children(struct node *node)
{
    for (struct node *child = node->first, *next; child; child = next) {
        next = child->next;
        node_free_children(child);
        free(child->name);
        free(child->text);
        free(child->attributes);
        free(child);
    }
    node->first = node->last = NULL;
}

void print_quoted(const char *text, struct buffer *into)
{
    buffer_add(into, "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            buffer_printf(into, "\\%c", *text == '\n' ? 'n' : *text);
        else if ((unsigned char)*text < ' ' || *text == 0x7f)
            buffer_printf(into, "\\u%04x", *text);
        else
            buffer_append(into, text, 1);
    }
    buffer_add(into, "\"");
}
