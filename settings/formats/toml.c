/* TOML, for which Debian 12 has no C library. Keys, numbers and dates stay as they were written. */
#include <errno.h>
#include <string.h>
#include <unistr.h>

#include "settings/formats/formats.h"

#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-. \t"

static void skip_space(const char **at, bool over_lines)
{
    do {
        *at += strspn(*at, over_lines ? " \t\n" : " \t");
        if (**at == '#')
            *at = strchrnul(*at, '\n');
    } while (over_lines && **at == '\n');
}

static bool read_escape(const char **at, struct buffer *into)
{
    static const char names[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
    const char *name = **at ? strchr(names, **at) : NULL;
    const size_t digits = **at == 'u' ? 4 : **at == 'U' ? 8 : 0;

    if (name) {
        buffer_append(into, &meanings[name - names], 1);
        ++*at;
        return true;
    }
    if (digits == 0) { /* A backslash at the end of a line joins it to the next word. */
        const bool ends_line = (*at)[strspn(*at, " \t")] == '\n';

        *at += strspn(*at, " \t\n");
        return ends_line;
    }

    scoped_text hex = must_have(strndup(*at + 1, digits));
    const int length = u8_uctomb((uint8_t *)buffer_reserve(into, 6), (ucs4_t)strtoul(hex, NULL, 16), 6);

    if (strspn(hex, "0123456789abcdefABCDEF") < digits || length < 0)
        return false;
    buffer_commit(into, (size_t)length);
    *at += digits + 1;
    return true;
}

static bool read_string(const char **at, struct buffer *into)
{
    const char quote[] = {**at, '\0'};
    const size_t width = strspn(*at, quote) >= 3 ? 3 : 1;

    *at += width;
    *at += width == 3 && **at == '\n';
    /* A long string may end in one or two quotes of its own. */
    while (width == 1 ? **at != *quote : strspn(*at, quote) != 3) {
        const char c = *(*at)++;

        if (!c || (c == '\n' && width == 1)) {
            --*at;
            return false;
        }
        if (c != '\\' || *quote != '"')
            buffer_append(into, &c, 1);
        else if (!read_escape(at, into))
            return false;
    }
    *at += width;
    return true;
}

/* NULL if there is none. */
static char *read_key(const char **at)
{
    const char *start = *at;
    scoped_buffer unused = {0};

    while (*(*at += strspn(*at, BARE_KEY)) == '"' || **at == '\'')
        if (!read_string(at, &unused))
            return NULL;

    const char *end = *at;

    while (end > start && strchr(" \t", end[-1]))
        end--;
    return end > start ? text_copy_part(start, (size_t)(end - start)) : NULL;
}

static bool read_value(const char **at, struct node *parent, const char *name);

static bool read_pair(const char **at, struct node *table)
{
    scoped_text key = read_key(at);

    if (!key || **at != '=')
        return false;
    ++*at;
    skip_space(at, false);
    return read_value(at, table, key);
}

static bool read_members(const char **at, struct node *node)
{
    const char closer = node->kind == NODE_LIST ? ']' : '}';

    for (++*at, skip_space(at, true); **at != closer; skip_space(at, true)) {
        if (node->depth > NODE_DEPTH_MAX ||
            !(node->kind == NODE_LIST ? read_value(at, node, NULL) : read_pair(at, node)))
            return false;
        skip_space(at, true);
        if (**at != ',' && **at != closer)
            return false;
        *at += **at == ',';
    }
    ++*at;
    return true;
}

static bool read_value(const char **at, struct node *parent, const char *name)
{
    const bool is_quoted = **at == '"' || **at == '\'';
    scoped_buffer text = {0};

    if (**at == '[' || **at == '{')
        return read_members(at, node_add(parent, **at == '[' ? NODE_LIST : NODE_TABLE, name, NULL));
    if (!is_quoted) {
        buffer_append(&text, *at, strspn(*at, "0123456789abcdefABCDEFilnorstuxTZ_:.+-"));
        *at += text.length;
    }
    if (is_quoted ? !read_string(at, &text) : text.length == 0)
        return false;
    node_add(parent, is_quoted ? NODE_TEXT : NODE_BARE, name, buffer_text(&text));
    return true;
}

static bool read_heading(const char **at, struct node *root)
{
    const char *start = *at;
    const size_t brackets = strspn(*at, "[");

    *at += brackets;

    scoped_text key = read_key(at);

    if (!key || brackets > 2 || strspn(*at, "]") != brackets)
        return false;
    *at += brackets;

    scoped_text name = text_copy_part(start, (size_t)(*at - start));

    node_add(root, NODE_HEADING, name, NULL);
    return true;
}

static int parse(const char *text, struct node *root, struct error *err)
{
    const char *at = text;
    unsigned line = 1;

    for (skip_space(&at, true); *at; skip_space(&at, true)) {
        struct node *table = root->last && root->last->kind == NODE_HEADING ? root->last : root;
        const bool is_read = *at == '[' ? read_heading(&at, root) : read_pair(&at, table);

        skip_space(&at, false);
        if (is_read && (!*at || *at == '\n'))
            continue;
        for (; text < at; text++)
            line += *text == '\n';
        return error_say(err, EINVAL, "line %u is not valid TOML", line);
    }
    return 0;
}

static void print_member(const struct node *node, struct buffer *into)
{
    const char *separator = "";

    if (node->name)
        buffer_printf(into, "%s = ", node->name);
    if (node->kind == NODE_TEXT)
        print_quoted(node->text, into);
    else
        buffer_add(into, node->text ? node->text : node->kind == NODE_LIST ? "[" : "{");
    FOREACH_KEPT(child, node)
    {
        buffer_add(into, separator);
        print_member(child, into);
        separator = ", ";
    }
    if (!node->text)
        buffer_add(into, node->kind == NODE_LIST ? "]" : "}");
}

static void print(const struct node *table, struct buffer *into)
{
    FOREACH_KEPT(node, table)
    {
        if (node->kind == NODE_HEADING) {
            buffer_printf(into, "%s%s\n", into->length ? "\n" : "", node->name);
            print(node, into);
        } else {
            print_member(node, into);
            buffer_add(into, "\n");
        }
    }
}

const struct format toml_format = {"toml", parse, print};
