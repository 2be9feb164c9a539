/* Where developers keep compilers, interpreters and programs outside the system's folders. Nobody asked for
 * these by name, so any that can't be given is left out. */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/listing.h"
#include "settings/collect/host_files.h"
#include "settings/tools/tools.h"

/* A file would be copied into the private home, so one that is on PATH brings nothing. */
static bool bring_folder(struct collection *all, const char *path)
{
    struct stat status;

    return (stat(path, &status) < 0 || S_ISDIR(status.st_mode)) && host_bring(all, path);
}

static const struct toolchain {
    const char *variable; /* Names the root, where it is set. */
    const char *usual;    /* Else the root is here, below the home. */
    /* Tools install into this part of the root, which may be "". The rest holds credentials and caches.
     * Inside, they install at the usual place, in the private home, so the variable is withheld. */
    const char *installs;
} table[] = {
    {NULL, ".local", .installs = "bin"},
    {NULL, ".local", .installs = "lib"},
    {"CARGO_HOME", ".cargo", .installs = "bin"},
    {"GOPATH", "go", .installs = "bin"},
    {"BUN_INSTALL", ".bun", .installs = "bin"},
    {"DENO_INSTALL", ".deno", .installs = "bin"},
    {NULL, ".yarn", .installs = "bin"},
    {NULL, ".dotnet", .installs = "tools"},
    {"UV_TOOL_DIR", ".local/share/uv/tools", .installs = ""},
    {"PIPX_HOME", ".local/share/pipx", .installs = "venvs"},
    {NULL, ".local/pipx", .installs = "venvs"},
    {"PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright"},
    {"RUSTUP_HOME", ".rustup"},
    {"GOROOT"},
    {"NVM_DIR", ".nvm"},
    {"FNM_DIR", ".local/share/fnm"},
    {"VOLTA_HOME", ".volta"},
    {NULL, ".npm-global"},
    {"PYENV_ROOT", ".pyenv"},
    {"VIRTUAL_ENV"},
    {"CONDA_PREFIX"},
    {"MAMBA_ROOT_PREFIX", "micromamba"},
    {NULL, "miniconda3"},
    {NULL, "miniforge3"},
    {NULL, "anaconda3"},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"},
    {"SDKMAN_DIR", ".sdkman"},
    {"JAVA_HOME"},
    {"RBENV_ROOT", ".rbenv"},
    {"ASDF_DATA_DIR", ".asdf"},
    {"MISE_DATA_DIR", ".local/share/mise"},
    {"DOTNET_ROOT"},
    {"HOMEBREW_PREFIX"},
    {NULL, ".ghcup"},
    {"OPAMROOT", ".opam"},
    {"TERMINFO", ".terminfo"}, /* Newer terminals bring their own description. */
    {"LOCALE_ARCHIVE"},
};

/* A toolchain's own settings, which may hold a token. */
static const struct {
    const char *tool, *path;
    const struct format *format;
} own_files[] = {
    {"npm", ".npmrc", &npmrc_format},
    {"npm", "etc/npmrc", &npmrc_format},
    {"pip", "pip.conf", &ini_format},
    {"conda", ".condarc", &yaml_format},
    {"maven", "conf/settings.xml", &xml_format},
    {"gradle", "gradle.properties", &properties_format},
};

/* Tools install into these even where the host has no such folder yet. */
static const char *const always_on_path[] = {".local/bin", ".cargo/bin", "go/bin"};

static bool is_folder(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Fills a folder of the private home with links to what the host has installed in it, so that both can be
 * used and more can be added. Python finds the host's packages by a path file, and then upgrades none. */
static void link_entries(struct collection *all, const char *real, const char *aside, const char *below_home)
{
    scoped_strings names = {0};

    collection_watch(all, real);
    (void)folder_list(AT_FDCWD, real, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        scoped_text entry = path_join(real, name);
        scoped_text target = path_join(aside, name);
        scoped_text place = path_join(below_home, name);
        char link[PATH_MAX] = "";

        if (text_equal(name, "site-packages")) {
            scoped_text file = path_join(place, "postern-host.pth");
            scoped_text line = text_format("import site; site.addsitedir('%s')\n", target);

            collection_put(all, HOME_FILE, file, line, strlen(line));
        } else if (is_folder(entry) &&
                   (text_equal(name, "node_modules") || *name == '@' ||
                    (text_starts_with(name, "python") && text_ends_with(below_home, "/lib")))) {
            link_entries(all, entry, target, place);
        } else if (*name != '.') {
            /* A link leads where the host's does. Beside the host's, a relative one would lead nowhere. */
            const bool is_link = readlink(entry, link, sizeof link - 1) > 0;
            scoped_text resolved = is_link ? path_normalise(real, link) : TAKE(target);

            collection_put(all, HOME_LINK, place, resolved, strlen(resolved));
        }
    }
}

static bool add_installs(struct collection *all, const char *folder)
{
    scoped_text real = host_resolve(all, folder);

    /* A second way to a writable folder would lead round the covers on its secrets. */
    for (size_t i = 0; real && i < all->changing.count; i++)
        if (path_is_within(all->changing.items[i], real) || path_is_within(real, all->changing.items[i]))
            return host_bring(all, folder);
    if (!real)
        return false;

    scoped_text aside = host_set_aside(all, real);

    link_entries(all, real, aside, path_below(folder, all->job.inner_home));
    strings_add(&all->shown, folder);
    return true;
}

static void add_toolchain(struct collection *all, const struct toolchain *row)
{
    const char *set = row->variable ? collection_variable(all, row->variable) : NULL;
    scoped_text usual = row->usual ? path_join(all->job.inner_home, row->usual) : NULL;
    scoped_text root = set ? host_path(all, set) : text_copy(usual);

    if (set && !row->installs)
        collection_set_variable(all, row->variable, set);
    if (!root)
        return;

    scoped_text folder = path_join(root, row->installs ? row->installs : "");
    scoped_text origin = set ? text_format("$%s", row->variable) : text_copy(folder);

    all->origin = origin;
    if (!(row->installs && text_equal(root, usual) ? add_installs(all, folder) : host_bring(all, folder)))
        return;
    host_report_brought(all, folder, folder,
                        row->installs ? "what you install inside goes to the private home" : "read-only");
    if (!row->installs)
        strings_add(&all->toolchains, root);
}

static void list_path(struct collection *all, struct strings *into)
{
    const char *set = collection_variable(all, "PATH");
    scoped_text folders = text_copy(set ? set : "/usr/local/bin:/usr/bin:/bin");

    for (char *rest = folders; rest;)
        strings_add(into, strsep(&rest, ":"));
}

char *find_on_path(struct collection *all, const char *name)
{
    scoped_strings folders = {0};

    list_path(all, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        scoped_text folder = host_path(all, folders.items[i]);
        scoped_text program = folder ? path_join(folder, name) : NULL;

        if (program && !host_is_changing(all, folder) && access(program, X_OK) == 0)
            return TAKE(program);
    }
    return NULL;
}

/* A folder that a sandbox can write changes all the time, and is in view anyway. */
static void add_path(struct collection *all)
{
    scoped_strings folders = {0};
    scoped_strings given = {0};
    scoped_strings searched = {0};

    all->origin = "$PATH";
    list_path(all, &folders);
    for (size_t i = 0; i < ARRAY_COUNT(always_on_path); i++) {
        scoped_text folder = path_join(all->job.inner_home, always_on_path[i]);

        if (!strings_contain(&folders, folder))
            strings_add(&folders, folder);
    }
    for (size_t i = 0; i < folders.count; i++) {
        scoped_text folder = host_path(all, folders.items[i]);
        scoped_text real = folder && !path_holder(folder, &all->changing) ? host_resolve(all, folder) : NULL;
        scoped_text toolchain = real ? host_toolchain_of(real) : NULL;

        if (toolchain && host_bring(all, toolchain))
            strings_add(&all->toolchains, toolchain);
        /* Each is searched once, though /bin and /usr/bin are one. */
        if (real && bring_folder(all, folder) && !strings_contain(&searched, real)) {
            strings_add(&searched, real);
            strings_add(&given, folder);
        }
    }
    for (size_t i = 0; i < given.count; i++)
        host_bring_linked(all, given.items[i]);

    scoped_text path = strings_join(&folders, ":");

    collection_set_variable(all, "PATH", path);
}

static void cover_own_files(struct collection *all, const char *root)
{
    collection_watch(all, root);
    for (size_t i = 0; i < ARRAY_COUNT(own_files); i++) {
        scoped_text file = path_join(root, own_files[i].path);

        /* The root's own time tells of a file that is made in it later, and saves each start a look. */
        if (strchr(own_files[i].path, '/') || access(file, F_OK) == 0)
            cover_file(all, own_files[i].tool, file, own_files[i].format, true);
    }
}

void toolchains_collect(struct collection *all)
{
    for (const struct toolchain *row = table; row < table + ARRAY_COUNT(table); row++)
        add_toolchain(all, row);
    add_path(all);

    scoped_text maven = find_on_path(all, "mvn");
    scoped_text real = maven ? realpath(maven, NULL) : NULL;

    if (real && !text_starts_with(real, "/usr/share/"))
        strings_add_owned(&all->toolchains, path_normalise(real, "../.."));
    for (size_t i = 0; i < all->toolchains.count; i++)
        cover_own_files(all, all->toolchains.items[i]);
}
