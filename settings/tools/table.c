/* The settings files that come along. Each tool's own manual says where it looks. */
#include <string.h>

#include "common/file.h"
#include "common/listing.h"
#include "settings/collect/host_files.h"
#include "settings/collect/tree.h"
#include "settings/tools/tools.h"

/* A row with neither a format nor a filter comes along as it is. Addresses come before the logins for them.
 */
static const struct row {
    const char *tool;
    const char *path; /* Below the home, on both sides. A final slash means each file in that folder. */
    const struct format *format;
    const char *variable, *below; /* Where this is set, the user's file is there, or `below` it. */
    script_filter *filter;
} table[] = {
    {"git", ".config/git/ignore"},
    {"git", ".config/git/attributes"},
    {"npm", ".npmrc", &npmrc_format, "NPM_CONFIG_USERCONFIG"},
    {"pnpm", ".config/pnpm/config.yaml", &yaml_format},
    {"pnpm", ".config/pnpm/auth.ini", &npmrc_format},
    {"yarn", ".yarnrc", &yarnrc_format},
    {"yarn", ".yarnrc.yml", &yaml_format},
    {"bun", ".bunfig.toml", &toml_format},
    {"pip", ".pip/pip.conf", &ini_format},
    {"pip", ".config/pip/pip.conf", &ini_format, "PIP_CONFIG_FILE"},
    {"uv", ".config/uv/uv.toml", &toml_format, "UV_CONFIG_FILE"},
    {"conda", ".config/conda/.condarc", &yaml_format},
    {"conda", ".config/conda/condarc", &yaml_format},
    {"conda", ".config/conda/condarc.d/", &yaml_format},
    {"conda", ".conda/.condarc", &yaml_format},
    {"conda", ".conda/condarc", &yaml_format},
    {"conda", ".conda/condarc.d/", &yaml_format},
    {"conda", ".condarc", &yaml_format},
    {"conda", ".mambarc", &yaml_format, "MAMBARC"},
    {"cargo", ".cargo/config", &toml_format, "CARGO_HOME", "config"},
    {"cargo", ".cargo/config.toml", &toml_format, "CARGO_HOME", "config.toml"},
    {"cargo", ".cargo/credentials", &toml_format, "CARGO_HOME", "credentials"},
    {"cargo", ".cargo/credentials.toml", &toml_format, "CARGO_HOME", "credentials.toml"},
    {"go", ".config/go/env", &assignments_format, "GOENV"},
    {"maven", ".m2/settings.xml", &xml_format},
    {"maven", ".m2/toolchains.xml", &xml_format},
    {"gradle", ".gradle/gradle.properties", &properties_format, "GRADLE_USER_HOME", "gradle.properties"},
    {"gradle", ".gradle/init.gradle", NULL, "GRADLE_USER_HOME", "init.gradle", gradle_script_filter},
    {"gradle", ".gradle/init.gradle.kts", NULL, "GRADLE_USER_HOME", "init.gradle.kts", gradle_script_filter},
    {"gradle", ".gradle/init.d/", NULL, "GRADLE_USER_HOME", "init.d", gradle_script_filter},
    {"asdf", ".tool-versions"},
    {"mise", ".config/mise/config.toml", &toml_format, "MISE_GLOBAL_CONFIG_FILE"},
    {"netrc", ".netrc", &netrc_format, "NETRC"},
    {"ssh", ".ssh/known_hosts"},
    {"readline", ".inputrc", NULL, "INPUTRC", NULL, inputrc_filter},
    {"libedit", ".editrc", NULL, "EDITRC"},
    {"bash", ".bashrc", .filter = bashrc_filter},
    {"zsh", ".zshrc", NULL, "ZDOTDIR", ".zshrc", shell_filter},
    {"fish", ".config/fish/config.fish", .filter = shell_filter},
};

/* A sandbox sees these where they are, so one that holds a secret or a proxy is covered. */
static const struct row system_files[] = {
    {"npm", "/etc/npmrc", &npmrc_format},
    {"pip", "/etc/pip.conf", &ini_format},
    {"pip", "/etc/xdg/pip/pip.conf", &ini_format},
    {"uv", "/etc/uv/uv.toml", &toml_format},
    {"conda", "/etc/conda/.condarc", &yaml_format},
    {"conda", "/etc/conda/condarc", &yaml_format},
    {"maven", "/etc/maven/settings.xml", &xml_format},
};

void cover_file(struct collection *all, const char *tool, const char *path, const struct format *format,
                bool always)
{
    const unsigned edits = all->edits;
    scoped_text real = host_resolve(all, path);
    scoped_node root = {NODE_TABLE};
    scoped_buffer text = {0};

    if (!real || host_is_changing(all, real) || tree_read(all, tool, path, format, &root) == 0)
        return;
    tree_carry(all, tool, &root);
    format->print(&root, &text);
    if (always || all->edits != edits)
        collection_mount(all, SETTINGS_TEXT, buffer_text(&text), real);
}

static bool comes_unparsed(const struct row *row)
{
    return !row->format &&
           (!row->filter || row->filter == inputrc_filter || row->filter == gradle_script_filter);
}

/* Returns whether there is anything to write. */
static bool read_row(struct collection *all, const struct row *row, const char *source, struct buffer *into)
{
    scoped_node root = {NODE_TABLE};
    scoped_buffer text = {0};
    struct error err;

    if (row->format && tree_read(all, row->tool, source, row->format, &root) > 0) {
        tree_carry(all, row->tool, &root);
        row->format->print(&root, into);
    } else if (!row->format) {
        const int found = host_read_text(all, source, &text, &err);

        if (found > 0 && comes_unparsed(row) && !host_may_copy(all, source))
            return false;
        if (found < 0 || (found && row->filter && row->filter(all, buffer_text(&text), into, &err) < 0)) {
            report_unreadable(all, row->tool, &err);
            return false;
        }
        buffer_add(into, row->filter ? "" : buffer_text(&text));
    }
    return into->length > 0;
}

static void carry_file(struct collection *all, const struct row *row, const char *source, const char *path)
{
    scoped_text usual = path_join(all->job.home, path);
    scoped_buffer text = {0};

    all->origin = source;
    if (!row->format && !row->filter && text_equal(source, usual) && !host_is_changing(all, source)) {
        if (host_bring(all, source))
            host_report_brought(all, source, row->tool, NULL);
    } else if (read_row(all, row, source, &text)) {
        collection_put(all, HOME_FILE, path, text.data, text.length);
        report_carried(all, row->tool,
                       row->filter == shell_filter || row->filter == bashrc_filter
                           ? "only its line editing and plain aliases"
                           : NULL);
        if (comes_unparsed(row) && !host_is_copied_under_lock(all, source))
            report_unless_locked(all, NULL);
    }
}

static void carry_row(struct collection *all, const struct row *row)
{
    const char *set = row->variable ? collection_variable(all, row->variable) : NULL;
    scoped_text named = set ? host_path(all, set) : NULL;
    scoped_text source =
        named ? path_join(named, row->below ? row->below : "") : host_path_in_home(all, row->path);
    scoped_strings names = {0};

    if (!text_ends_with(row->path, "/")) {
        carry_file(all, row, source, row->path);
        return;
    }
    collection_watch(all, source);
    (void)folder_list(AT_FDCWD, source, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text file = path_normalise(source, names.items[i]);
        scoped_text path = text_format("%s%s", row->path, names.items[i]);

        carry_file(all, row, file, path);
    }
}

/* npm takes the place for global installs from its global file, which nvm, unlike ~/.npmrc, has no quarrel
 * with. The user's own global file lies beside node. */
static void carry_npm_global(struct collection *all)
{
    static const char path[] = ".config/npm/global-npmrc";
    scoped_text node = find_on_path(all, "node");
    scoped_text real = node ? realpath(node, NULL) : NULL;
    scoped_text own = real ? path_normalise(real, "../../etc/npmrc") : NULL;
    scoped_text inner = path_join(all->job.inner_home, path);
    const struct row row = {"npm", path, &npmrc_format};
    scoped_buffer text = {0};

    if (!real)
        return;
    if (!read_row(all, &row, own, &text))
        read_row(all, &row, "/etc/npmrc", &text);
    cover_file(all, "npm", own, &npmrc_format, false);
    buffer_printf(&text, "prefix=%s/.local\n", all->job.inner_home);
    collection_put(all, HOME_FILE, path, text.data, text.length);
    collection_set_variable(all, "NPM_CONFIG_GLOBALCONFIG", inner);
}

/* The private home and the workspace are two mounts, so nothing can be hard-linked between them. For that
 * reason pnpm would make its store in the repository, and uv would warn at every install. */
static void keep_stores_at_home(struct collection *all)
{
    static const struct row row = {"pnpm", ".config/pnpm/rc", &npmrc_format};
    scoped_text node = find_on_path(all, "node");
    scoped_text pnpm = find_on_path(all, "pnpm");
    scoped_text uv = find_on_path(all, "uv");
    scoped_text store = path_join(all->job.inner_home, ".local/share/pnpm/store");
    scoped_text source = host_path_in_home(all, row.path);
    scoped_buffer text = {0};

    if (node || pnpm) {
        buffer_printf(&text, "store-dir=%s\n", store);
        collection_set_variable(all, "pnpm_config_store_dir", store); /* From version 11 on. */
    }

    const size_t own_start = text.length;

    if (read_row(all, &row, source, &text))
        collection_put(all, HOME_FILE, row.path, text.data, text.length);
    if (text.length > own_start)
        report_carried(all, row.tool, NULL);
    if (uv)
        collection_set_variable(all, "UV_LINK_MODE", "copy");
}

void table_collect(struct collection *all)
{
    for (size_t i = 0; i < ARRAY_COUNT(system_files); i++)
        cover_file(all, system_files[i].tool, system_files[i].path, system_files[i].format, false);
    carry_npm_global(all);
    keep_stores_at_home(all);
    for (size_t i = 0; i < ARRAY_COUNT(table); i++)
        carry_row(all, &table[i]);
    /* Conda reads this one last, and beside the others. */
    if (collection_variable(all, "CONDARC"))
        carry_row(all, &(struct row){"conda", ".conda/condarc.d/variable.yml", &yaml_format, "CONDARC"});
}
