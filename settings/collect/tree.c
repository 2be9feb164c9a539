#include "settings/collect/tree.h"

#include <fnmatch.h>
#include <string.h>

#include "settings/collect/host_files.h"
#include "settings/collect/logins.h"
#include "settings/collect/setting.h"

enum {
    NEIGHBOURS_MAX =
        64 /* A server's table is short, and searching a long one for each member would be slow. */
};

int tree_read(struct collection *all, const char *tool, const char *path, const struct format *format,
              struct node *root)
{
    scoped_buffer text = {0};
    struct error err;
    const int found = host_read_text(all, path, &text, &err);

    all->origin = path;
    if (found == 0 || (found > 0 && format->parse(buffer_text(&text), root, &err) == 0))
        return found;
    node_free_children(root);
    report_unreadable(all, tool, &err);
    return error_result(&err);
}

char *tree_path_of(const struct node *node)
{
    scoped_text path = text_copy("");

    for (; node; node = node->parent) {
        if (!node->name)
            continue;

        scoped_text rest = path;

        path = text_format("%s%s%s", node->name, *rest ? "." : "", rest);
    }

    char *to = path;

    for (const char *c = path; *c; c++)
        if (!strchr("[]\"' ", *c))
            *to++ = *c;
    *to = '\0';
    return text_lower(path);
}

static bool is_web_address(const char *text)
{
    return text && strstr(text, "http") && strstr(text, "://");
}

/* The length of what stands before one of these endings; -1 if the text has none. */
static int stem_length(const char *text, const char *const *endings)
{
    for (; *endings; endings++) {
        int length = (int)strlen(text) - (int)strlen(*endings);

        if (!text_ends_with(text, *endings))
            continue;
        while (length > 0 && strchr("._-", text[length - 1]))
            length--;
        return length;
    }
    return -1;
}

/* The text of a table's `id` or `name`. */
static const char *label_of(const struct node *table)
{
    const struct node *child = table->first;

    for (int i = 0; child && i < NEIGHBOURS_MAX; i++, child = child->next)
        if (text_equal(child->name, "id") || text_equal(child->name, "name"))
            return child->text;
    return NULL;
}

/* An address is known by the label beside it, or else by its path: registries.corp.index, corpUrl. */
static void note_server(struct collection *all, const char *tool, const struct node *node, const char *path)
{
    static const char *const endings[] = {"npmregistryserver", "registry", "index", "url", NULL};
    const int length = is_web_address(node->text) ? stem_length(path, endings) : -1;
    const char *label = length >= 0 && node->parent->parent ? label_of(node->parent) : NULL;
    scoped_text stem = length >= 0 ? text_copy_part(path, (size_t)length) : NULL;

    if (stem)
        server_note(all, tool, label ? label : stem, node->text);
}

/* An agent's provider or MCP server has its address in the same table as its key. */
static const char *address_in(const struct node *table)
{
    const struct node *child = table->first;

    for (int i = 0; child && i < NEIGHBOURS_MAX; i++, child = child->next)
        if (child->name && is_web_address(child->text) &&
            fnmatch("?(base?(_)|http)url", child->name, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return child->text;
    return NULL;
}

static const char *server_of(const struct collection *all, const char *tool, const struct node *node,
                             const char *path)
{
    static const char *const endings[] = {"npmauthtoken", "npmauthident", "_authtoken", "_auth", "token",
                                          "password",     "username",     "key",        "user",  NULL};

    for (const struct node *holder = node; holder->parent; holder = holder->parent) {
        const char *label = label_of(holder);

        if (holder->name && (text_starts_with(holder->name, "//") || is_web_address(holder->name)))
            return holder->name;
        if (label && !all->agent_programs)
            return server_find(all, tool, label);
        if (all->agent_programs && address_in(holder))
            return address_in(holder);
    }

    const int length = stem_length(path, endings);
    scoped_text stem = length >= 0 ? text_copy_part(path, (size_t)length) : NULL;

    return stem ? server_find(all, tool, stem) : NULL;
}

/* A list's members go by the list's name. */
static char *name_of(const struct node *node)
{
    while (!node->name && node->parent)
        node = node->parent;
    return text_lower(node->name ? node->name : "");
}

static void carry_node(struct collection *all, const char *tool, struct node *node)
{
    scoped_text written_name = TAKE(node->name);

    node->name = written_name ? logins_replace_in_urls(all, written_name) : NULL;

    scoped_text path = tree_path_of(node);
    scoped_text name = name_of(node);
    const struct setting setting = {tool, path, name, node->text, server_of(all, tool, node, path)};

    if (!node->text) {
        node->is_left_out = setting_is_refused(all, &setting);
        return;
    }

    scoped_text value = setting_carry(all, &setting);

    node->is_left_out = !value;
    /* Cargo and Maven refuse a variable or a header that has lost its value. */
    if (!value && text_equal(node->name, "value") && node->parent->parent)
        node->parent->is_left_out = true;
    if (value) {
        free(node->text);
        node->text = TAKE(value);
    }
}

void tree_carry(struct collection *all, const char *tool, struct node *root)
{
    for (struct node *node = root->first; node; node = node_following(node)) {
        scoped_text path = tree_path_of(node);

        note_server(all, tool, node, path);
    }
    for (struct node *node = root->first; node; node = node_following(node))
        if (!node->is_left_out && !node->is_settled)
            carry_node(all, tool, node);
}
