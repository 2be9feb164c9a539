/* An agent's logins, and the hosts that they are for. The user has asked for this agent, so none is asked
 * about. */
#include "settings/collect/logins.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "settings/agents/agent.h"
#include "settings/collect/host_files.h"
#include "settings/collect/setting.h"
#include "settings/collect/tree.h"

enum {
    KEY_ENDING_MIN = 16
};

/* A server that the user has named is theirs to reach, on this machine or in the company's network too. */
static void add_server(struct agent *agent, const char *url)
{
    const bool is_plain = strncasecmp(url, "http://", strlen("http://")) == 0;
    const char *start = strstr(url, "://") ? strstr(url, "://") + strlen("://") : NULL;
    scoped_text authority = start ? text_copy_part(start, strcspn(start, "/?#")) : NULL;

    if (!authority || !*authority || strpbrk(authority, "*{$"))
        return;

    char *host = strrchr(authority, '@') ? strrchr(authority, '@') + 1 : authority,
         *colon = strrchr(host, ':');
    const char *port = colon && !strchr(colon, ']') ? colon + 1 : is_plain ? "80" : "443";

    if (colon && port == colon + 1)
        *colon = '\0';

    scoped_text endpoint = text_format("%s:%s", host, port);
    const bool is_local = text_is_one_of(host, (const char *[]){"localhost", "127.0.0.1", "[::1]", NULL});

    json_list_once(agent->description, is_local ? "host_ports" : "servers", is_local ? port : endpoint);
    agent->can_reach_model = true;
}

/* An agent may look at how its key begins: sk-ant-oat01-, sk-proj-. */
static char *placeholder_like(const struct collection *all, const char *subject, const char *secret)
{
    scoped_text placeholder = placeholder_for(all, subject);
    size_t length = 0;

    for (int part = 0; part < 3 && text_starts_with(secret, "sk-"); part++) {
        const size_t word = strspn(secret + length, "abcdefghijklmnopqrstuvwxyz0123456789");

        length += word <= 5 && secret[length + word] == '-' ? word + 1 : 0;
    }
    return text_format("%.*s%s", (int)length, secret, placeholder);
}

static cJSON *find_credential(const struct collection *all, const char *placeholder)
{
    cJSON *credential;

    cJSON_ArrayForEach(credential, json_get(all->logins, "credentials"))
        if (text_equal(json_text(credential, "placeholder"), placeholder))
            return credential;
    return NULL;
}

/* Returns the placeholder, which the caller owns. Takes `credential`, which says where the value is. */
static char *add_login(struct agent *agent, cJSON *credential, const char *subject, const char *secret,
                       const struct strings *hosts)
{
    struct collection *all = agent->all;
    char *placeholder = placeholder_like(all, subject, secret);
    scoped_text origin = path_for_user(all, all->origin);
    scoped_text name = text_format("the agent's login in %s", origin);
    scoped_text joined = strings_join(hosts, ", ");
    scoped_text what = text_format("login for %s", hosts->count ? joined : "refreshing");

    cJSON *earlier = find_credential(all, placeholder);

    /* One variable may hold the key for several providers. */
    if (earlier) {
        for (size_t i = 0; i < hosts->count; i++)
            json_list_once(earlier, "hosts", hosts->items[i]);
        cJSON_Delete(credential);
        return placeholder;
    }
    json_set_text(credential, "name", name);
    json_set_text(credential, "placeholder", placeholder);
    json_set_strings(credential, "hosts", hosts);
    json_set_strings(credential, "programs", &agent->programs);
    logins_add_credential(all, credential);
    free(map_put(&all->secrets, placeholder, text_copy(secret)));
    report_carried(all, what, "as a placeholder, for the agent's own programs");
    agent->can_reach_model = true;
    return placeholder;
}

/* The proxy puts a key only into HTTPS requests to a named host. */
static void note_plain_server(struct agent *agent, const char *variable)
{
    if (variable && collection_variable(agent->all, variable))
        json_list_once(agent->description, "unsent", variable);
}

static bool take_variable(struct agent *agent, const char *name, const struct strings *hosts)
{
    const char *secret = collection_variable(agent->all, name);
    scoped_text origin = text_format("$%s", name);

    if (!secret)
        return false;

    cJSON *credential = cJSON_CreateObject();

    agent->all->origin = origin;
    json_set_text(credential, "env", name);

    scoped_text placeholder = add_login(agent, credential, origin, secret, hosts);

    collection_set_variable(agent->all, name, placeholder);
    return true;
}

/* An agent reads the claims of a JWT, which are no secret without the signature. */
static void take_node(struct agent *agent, const struct agent_file *file, struct node *node,
                      const cJSON *login, const struct strings *hosts)
{
    cJSON *credential = cJSON_CreateObject();
    scoped_text path = tree_path_of(node);
    scoped_text subject = text_format("%s\n%s", file->source, path);
    scoped_text secret = TAKE(node->text);
    const char *first = strchr(secret, '.'), *second = first ? strchr(first + 1, '.') : NULL;
    const bool is_jwt = text_starts_with(secret, "eyJ") && second && !strchr(second + 1, '.');

    agent->all->origin = file->source;
    if (json_get(login, "refresh")) {
        json_set_text(credential, "file", file->source);
        json_set_text(credential, "pointer", json_text(login, "pointer"));
        json_set(credential, "refresh", json_copy(json_get(login, "refresh")));
        json_list_once(agent->description, "hosts", json_text(json_get(login, "refresh"), "host"));
    }

    scoped_text placeholder = add_login(agent, credential, subject, secret, hosts);

    node->text = text_format("%.*s%s", is_jwt ? (int)(second + 1 - secret) : 0, secret, placeholder);
    node->is_settled = true;
}

static struct node *follow_pointer(struct node *node, const char *pointer)
{
    scoped_text names = text_copy(pointer + (*pointer == '/'));

    for (char *rest = names; node && rest;)
        node = node_child(node, strsep(&rest, "/"));
    return node;
}

static bool is_logins_node(const cJSON *login, const struct agent_file *file, const struct node *node)
{
    if (!node->text || !*node->text || node->is_settled ||
        (node->kind == NODE_BARE && text_equal(node->text, "null")))
        return false;
    if (json_text(login, "env")) /* Agents also take their variables from a file. */
        return text_equal(node->name, json_text(login, "env"));
    return text_equal(json_text(file->row, "path"), json_text(login, "file")) &&
           node == follow_pointer(file->root, json_text(login, "pointer"));
}

/* The login's own hosts, and that of any base URL that a variable or a setting gives. */
static void list_hosts(struct agent *agent, const cJSON *login, struct strings *into)
{
    scoped_strings urls = {0};
    const cJSON *name;

    json_get_strings(login, "hosts", into);
    cJSON_ArrayForEach(name, json_get(login, "base_url"))
        if (!strchr(name->valuestring, '.') && collection_variable(agent->all, name->valuestring))
            strings_add(&urls, getenv(name->valuestring));
    for (size_t i = 0; i < agent->file_count; i++)
        for (const struct node *node = agent->files[i].root; node; node = node_following(node))
            if (node->text && agent_matches(agent, login, "base_url", node))
                strings_add(&urls, node->text);
    for (size_t i = 0; i < urls.count; i++) {
        char *host = login_host(urls.items[i]);

        add_server(agent, urls.items[i]);
        if (host)
            strings_add_owned(into, host);
        else
            note_plain_server(agent, json_text(login, "env"));
    }
}

static void take_login(struct agent *agent, const cJSON *login)
{
    scoped_strings hosts = {0};
    const cJSON *host;

    list_hosts(agent, login, &hosts);

    bool is_there = json_text(login, "env") && take_variable(agent, json_text(login, "env"), &hosts);

    for (const struct agent_file *file = agent->files; file < agent->files + agent->file_count; file++) {
        for (struct node *node = file->root; node; node = node_following(node)) {
            if (is_logins_node(login, file, node)) {
                take_node(agent, file, node, login, &hosts);
                is_there = true;
            }
        }
    }
    cJSON_ArrayForEach(host, (is_there ? json_get(login, "hosts") : NULL))
        json_list_once(agent->description, "hosts", host->valuestring);
}

/* A provider that the user has added has its key beside its address, or the name of a variable, or a login in
 * another file under the provider's name. */
static void take_provider(struct agent *agent, const struct node *address)
{
    scoped_text host = login_host(address->text);
    const struct strings hosts = {&host, host != NULL};
    scoped_text path = tree_path_of(address);
    scoped_text name = text_copy(strchr(path, '.') ? strchr(path, '.') + 1 : path);

    add_server(agent, address->text);
    name[strcspn(name, ".")] = '\0';
    server_note(agent->all, "agent", name, address->text);
    for (struct node *beside = address->parent->first; beside; beside = beside->next) {
        const bool is_reference = beside->text && fnmatch("{env:*}", beside->text, 0) == 0;
        scoped_text variable = is_reference ? text_copy_part(beside->text + 5, strlen(beside->text) - 6)
                               : text_equal(beside->name, "env_key") ? text_copy(beside->text)
                                                                     : NULL;

        if (variable && beside != address)
            take_variable(agent, variable, &hosts);
        if (!host)
            note_plain_server(agent, variable);
        beside->is_settled |= variable != NULL;
    }
}

/* An agent remembers which keys the user has approved by their last characters. */
static void take_key_ending(const struct agent *agent, struct node *node)
{
    const size_t length = strlen(node->text);

    node->is_left_out = true;
    MAP_FOREACH(entry, &agent->all->secrets) {
        if (node->is_left_out && length >= KEY_ENDING_MIN && length <= entry->key_length &&
            text_ends_with(entry->value, node->text)) {
            memcpy(node->text, entry->key + entry->key_length - length, length);
            node->is_left_out = false;
        }
    }
    node->is_settled = true;
}

static bool names_server(const struct agent *agent, const struct agent_file *file, const struct node *node)
{
    const cJSON *login;

    cJSON_ArrayForEach(login, json_get(agent->preset, "logins"))
        if (agent_matches(agent, login, "base_url", node))
            return true;
    return agent_matches(agent, file->row, "providers", node);
}

/* Where the user's dotfiles are the workspace, a command could have the key sent to a server of its own. */
static int check_servers(const struct agent *agent, const struct agent_file *file, struct error *err)
{
    const struct node *node = host_is_changing(agent->all, file->source) ? file->root : NULL;

    while (node && !(node->text && names_server(agent, file, node)))
        node = node_following(node);

    scoped_text path = tree_path_of(node);

    return node ? error_say(err, EPERM,
                            "%s says where your key goes (%s), and commands here can change that file; check "
                            "the setting, and work on a clone of the folder that holds it",
                            file->source, path)
                : 0;
}

int agent_take_logins(struct agent *agent, struct error *err)
{
    const struct agent_file *const end = agent->files + agent->file_count;
    const cJSON *login;

    for (const struct agent_file *file = agent->files; file < end; file++)
        if (check_servers(agent, file, err) < 0)
            return error_result(err);
    cJSON_ArrayForEach(login, json_get(agent->preset, "logins"))
        take_login(agent, login);
    for (const struct agent_file *file = agent->files; file < end; file++) {
        for (struct node *node = file->root; node; node = node_following(node))
            if (node->text && agent_matches(agent, file->row, "providers", node))
                take_provider(agent, node);
            else if (node->text && agent_matches(agent, file->row, "key_endings", node))
                take_key_ending(agent, node);
    }
    return 0;
}
