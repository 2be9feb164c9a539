/* The formats that have one setting a line: npm's, Yarn 1's, Python's INI, Java's properties and Go's. */
#include <errno.h>
#include <string.h>

#include "settings/formats/formats.h"

#define BLANKS " \t\r"

struct dialect {
    const char *comments;   /* What begins a line that is one. */
    const char *separators; /* What may end a name. */
    bool has_headings, has_quotes;
    bool ends_at_comment;       /* A value without quotes does. */
    bool continues_indented;    /* An indented line belongs to the value above. */
    bool continues_backslashed; /* So does the line after a backslash, which also escapes a separator. */
};

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (char *end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

/* Returns what follows the closing quote, or NULL if there is none. */
static const char *read_quoted(const char *text, struct buffer *into)
{
    const char quote = *text++;

    for (; *text && *text != quote; text++) {
        const bool is_escape = quote == '"' && *text == '\\' && text[1];

        text += is_escape;
        buffer_append(into, is_escape && *text == 'n' ? "\n" : text, 1);
    }
    return *text ? text + 1 : NULL;
}

static void read_bare(const struct dialect *dialect, const char *text, struct buffer *into)
{
    const char *escaped = dialect->ends_at_comment ? ";#" : dialect->continues_backslashed ? ":=#!" : "";

    for (; *text && !(dialect->ends_at_comment && strchr(escaped, *text)); text++) {
        if (*text == '\\' && text[1] == '\\')
            buffer_append(into, text++, 1);
        else if (*text == '\\' && text[1] && strchr(escaped, text[1]))
            text++;
        buffer_append(into, text, 1);
    }
}

static bool read_setting(const struct dialect *dialect, const char *line, struct node *table)
{
    scoped_buffer name = {0};
    scoped_buffer value = {0};
    const char *rest = dialect->has_quotes && *line == '"' ? read_quoted(line, &name) : line;

    if (rest == line) {
        rest += strcspn(line, dialect->separators);
        buffer_append(&name, line, (size_t)(rest - line));
    }
    if (!rest || name.length == 0 || !*(rest += strspn(rest, BLANKS)))
        return false;
    rest += strchr(dialect->separators, *rest) != NULL;
    rest += strspn(rest, BLANKS);

    const bool is_quoted = dialect->has_quotes && (*rest == '"' || *rest == '\'');

    buffer_add(&value, "");
    if (!is_quoted)
        read_bare(dialect, rest, &value);
    else if (!read_quoted(rest, &value))
        return false;
    node_add(table, is_quoted ? NODE_TEXT : NODE_BARE, trim(name.data),
             is_quoted ? value.data : trim(value.data));
    return true;
}

/* Takes the next line from *rest, with those that continue it. Comments among them are skipped. */
static void take_line(const struct dialect *dialect, char **rest, unsigned *number, struct buffer *into)
{
    const size_t indent = strspn(*rest, " \t");

    for (bool goes_on = true; goes_on && *rest;) {
        const char *line = trim(strsep(rest, "\n"));
        const bool is_comment = !*line || strchr(dialect->comments, *line);

        ++*number;
        if (!is_comment)
            buffer_printf(into, "%s%s", into->length && dialect->continues_indented ? "\n" : "", line);
        goes_on = dialect->continues_backslashed && !is_comment && text_ends_with(line, "\\") &&
                  !text_ends_with(line, "\\\\");
        if (goes_on)
            buffer_truncate(into, into->length - 1);
        else if (dialect->continues_indented && into->length && *into->data != '[' && *rest)
            goes_on = strspn(*rest, " \t") > indent || (**rest && strchr("#;\n", **rest));
    }
}

static int parse_lines(const struct dialect *dialect, const char *text, struct node *root, struct error *err)
{
    scoped_text copy = text_copy(text);
    struct node *table = root;
    unsigned number = 0;

    for (char *rest = copy; rest;) {
        scoped_buffer line = {0};

        take_line(dialect, &rest, &number, &line);
        if (line.length == 0)
            continue;
        if (dialect->has_headings && *line.data == '[' && strchr(line.data, ']')) {
            *strchr(line.data, ']') = '\0';
            table = node_add(root, NODE_TABLE, line.data + 1, NULL);
        } else if (dialect->ends_at_comment &&
                   strspn(line.data, "abcdefghijklmnopqrstuvwxyz-") == line.length) {
            node_add(table, NODE_BARE, line.data, "true"); /* So npm reads a name that stands alone. */
        } else if (!read_setting(dialect, line.data, table)) {
            return error_say(err, EINVAL, "line %u is no setting", number);
        }
    }
    return 0;
}

static int parse_npmrc(const char *text, struct node *root, struct error *err)
{
    return parse_lines(
        &(struct dialect){";#", "=", .has_headings = true, .has_quotes = true, .ends_at_comment = true}, text,
        root, err);
}

static int parse_env(const char *text, struct node *root, struct error *err)
{
    const int result = parse_npmrc(text, root, err);

    for (struct node *node = root->first; node; node = node->next)
        if (text_starts_with(node->name, "export "))
            memmove(node->name, node->name + strlen("export "), strlen(node->name) - strlen("export"));
    return result;
}

static int parse_yarnrc(const char *text, struct node *root, struct error *err)
{
    return parse_lines(&(struct dialect){"#", " \t", .has_quotes = true}, text, root, err);
}

static int parse_ini(const char *text, struct node *root, struct error *err)
{
    return parse_lines(&(struct dialect){";#", "=:", .has_headings = true, .continues_indented = true}, text,
                       root, err);
}

static int parse_properties(const char *text, struct node *root, struct error *err)
{
    return parse_lines(&(struct dialect){"#!", "=: \t", .continues_backslashed = true}, text, root, err);
}

static int parse_assignments(const char *text, struct node *root, struct error *err)
{
    return parse_lines(&(struct dialect){"#", "="}, text, root, err);
}

/* `quoted` holds the characters that a bare value can't have. */
static void print_setting(const struct node *node, const char *separator, const char *quoted,
                          struct buffer *into)
{
    if (*separator == ' ' && !separator[1] && strpbrk(node->name, "@/: "))
        print_quoted(node->name, into);
    else
        buffer_add(into, node->name);
    buffer_add(into, separator);
    if (node->kind == NODE_TEXT || strpbrk(node->text, quoted))
        print_quoted(node->text, into);
    else
        for (const char *c = node->text; *c; c++)
            buffer_append(into, *c == '\n' ? "\n    " : c, *c == '\n' ? 5 : 1);
    buffer_add(into, "\n");
}

static void print_lines(const struct node *root, const char *separator, const char *quoted,
                        struct buffer *into)
{
    for (const struct node *node = root->first; node; node = node_following(node))
        if (!node->is_left_out && node->text)
            print_setting(node, separator, quoted, into);
        else if (!node->is_left_out)
            buffer_printf(into, "[%s]\n", node->name);
}

static void print_npmrc(const struct node *root, struct buffer *into)
{
    print_lines(root, "=", ";#", into);
}

static void print_yarnrc(const struct node *root, struct buffer *into)
{
    print_lines(root, " ", "", into);
}

static void print_ini(const struct node *root, struct buffer *into)
{
    print_lines(root, " = ", "", into);
}

static void print_assignments(const struct node *root, struct buffer *into)
{
    print_lines(root, "=", "", into);
}

const struct format npmrc_format = {"npmrc", parse_npmrc, print_npmrc};
const struct format env_format = {"env", parse_env, print_npmrc};
const struct format yarnrc_format = {"yarnrc", parse_yarnrc, print_yarnrc};
const struct format ini_format = {"ini", parse_ini, print_ini};
const struct format properties_format = {"properties", parse_properties, print_assignments};
const struct format assignments_format = {"assignments", parse_assignments, print_assignments};
