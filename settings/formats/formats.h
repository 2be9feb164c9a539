/* settings/formats/formats.h: settings files as one kind of tree, so that one pass finds the secrets in all.
 *
 * A file is written anew from its tree, without its comments, which often hold an old token.
 */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

enum {
    NODE_DEPTH_MAX = 32
};

enum node_kind {
    NODE_TEXT,
    NODE_BARE, /* A value that stood without quotes, and may be a number or a flag. */
    NODE_LIST,
    NODE_TABLE,
    NODE_HEADING, /* A table that TOML gives a heading. Its name has the brackets. */
};

struct node;

/* Says whether anything in a new table or list can be of use. One that can't is left out, and may stay empty.
 */
struct node_filter {
    bool (*wants)(const struct node *table, const void *context);
    const void *context;
};

struct node {
    enum node_kind kind;
    char *name;       /* NULL for the root and in a list. */
    char *text;       /* NULL unless it is a value. */
    char *attributes; /* An XML element's, as they are printed. */
    bool is_left_out;
    bool is_settled; /* It is known to hold no secret. */
    unsigned depth;
    const struct node_filter *filter; /* A root may have one while it is parsed. */
    struct node *parent, *first, *last, *next;
};

struct node *node_add(struct node *parent, enum node_kind kind, const char *name, const char *text);
struct node *node_child(const struct node *parent, const char *name); /* The last of that name, or NULL. */
/* The node after this one, where each comes before its children; NULL at the end. */
struct node *node_following(const struct node *node);
void node_free_children(struct node *node);

#define scoped_node SCOPED(node_free_children) struct node
/* NOLINTBEGIN(bugprone-macro-parentheses): `child` is being declared. */
#define FOREACH_KEPT(child, parent) \
    for (const struct node *child = node_kept((parent)->first); child; child = node_kept(child->next))
/* NOLINTEND(bugprone-macro-parentheses) */
const struct node *node_kept(const struct node *node); /* It, or its next sibling that is not left out. */

/* In double quotes, as JSON, TOML and YAML all read them. */
void print_quoted(const char *text, struct buffer *into);

/* Drops the comments, and the commas before a closing bracket. */
void json_make_strict(const char *text, struct buffer *into);
/* Sets each member of the object, and keeps the table's others. */
void node_merge_json(struct node *table, const cJSON *object);

struct format {
    const char *name;
    /* The text has no NUL, byte-order mark or CR LF. An error never quotes it, as it may hold a secret. */
    int (*parse)(const char *text, struct node *root, struct error *err);
    void (*print)(const struct node *root, struct buffer *into);
};

extern const struct format npmrc_format, yarnrc_format, ini_format, properties_format, assignments_format,
    env_format, netrc_format, toml_format, yaml_format, xml_format, json_format;
