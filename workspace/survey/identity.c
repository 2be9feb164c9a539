/* The name and address that a new private home's git gets. */
#include <fnmatch.h>
#include <string.h>

#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/survey/findings.h"

struct git_identity {
    char *name, *email;
    const char *workspace;
};

/* People keep a second address for work under includeIf "gitdir:FOLDER". No other condition is followed. */
static bool is_included(const struct git_setting *setting, const char *home, const char *workspace)
{
    const bool any_case = text_starts_with(setting->subsection, "gitdir/i:");

    if (!text_equal(setting->key, "includeif.*.path"))
        return text_equal(setting->key, "include.path");
    if (!any_case && !text_starts_with(setting->subsection, "gitdir:"))
        return false;

    const char *given = strchr(setting->subsection, ':') + 1;
    const bool from_home = text_starts_with(given, "~/");
    const char *before = from_home ? home : *given == '/' ? "" : "*/";
    scoped_text pattern =
        text_format("%s%s%s", before, given + from_home, text_ends_with(given, "/") ? "*" : "");
    scoped_text git_folder = repository_git_folder(workspace);

    return git_folder && fnmatch(pattern, git_folder, any_case ? FNM_CASEFOLD : 0) == 0;
}

/* `home` is for following includes, which is done one level deep; NULL in an included file. */
static void read_git_identity(const char *path, const char *home, struct git_identity *identity)
{
    scoped_git_config config = {0};
    scoped_buffer text = {0};
    struct error absent;

    if (file_read(AT_FDCWD, path, GIT_CONFIG_BYTES_MAX, &text, &absent) < 0)
        return;
    git_config_parse(buffer_text(&text), text.length, &config);
    for (const struct git_setting *setting = config.settings; setting < config.settings + config.count;
         setting++) {
        char **field = text_equal(setting->key, "user.name")    ? &identity->name
                       : text_equal(setting->key, "user.email") ? &identity->email
                                                                : NULL;

        if (field) {
            free(*field);
            *field = text_copy(setting->value);
        } else if (home && is_included(setting, home, identity->workspace)) {
            const bool from_home = text_starts_with(setting->value, "~/");
            scoped_text folder = setting->value[0] == '/' ? text_copy("")
                                 : from_home              ? text_copy(home)
                                                          : path_parent(path);
            scoped_text included = text_format("%s/%s", folder, setting->value + (from_home ? 2 : 0));

            read_git_identity(included, NULL, identity);
        }
    }
}

char *settings_identity(const char *home, const char *workspace)
{
    const char *config_home = text_equal(getenv("HOME"), home) ? getenv("XDG_CONFIG_HOME") : NULL;
    scoped_text shared = config_home && *config_home ? path_join(config_home, "git/config")
                                                     : path_join(home, ".config/git/config");
    scoped_text own = path_join(home, ".gitconfig");
    const struct git_setting name = {"user.name"}, email = {"user.email"};
    struct git_identity identity = {.workspace = workspace};
    struct buffer text = {0};

    read_git_identity(shared, home, &identity);
    read_git_identity(own, home, &identity);
    if (identity.name)
        git_setting_print(&text, &name, identity.name, NULL);
    if (identity.email)
        git_setting_print(&text, &email, identity.email, identity.name ? &name : NULL);
    free(identity.name);
    free(identity.email);
    return text.data;
}
