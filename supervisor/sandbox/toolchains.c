#include "supervisor/sandbox/toolchains.h"

#include <string.h>
#include <unistd.h>

#include "common/file.h"

static const struct toolchain {
    const char *variable; /* Names the root, where it is set. */
    const char *usual;    /* Else the root is here, below the home. */
    const char *part;     /* Only this is given: the root also holds credentials, and a cache that the tool */
                          /* must keep in the private home. The variable is then withheld. */
    const char *secret;   /* A file in the root that may hold a token. */
} table[] = {
    {"RUSTUP_HOME", ".rustup"},
    {"CARGO_HOME", ".cargo", .part = "bin"},
    {"GOROOT"},
    {"GOPATH", "go", .part = "bin"},
    {"NVM_DIR", ".nvm", .secret = ".npmrc"},
    {"FNM_DIR", ".local/share/fnm"},
    {"VOLTA_HOME", ".volta"},
    {"BUN_INSTALL", ".bun", .part = "bin"},
    {"DENO_INSTALL", ".deno", .part = "bin"},
    {NULL, ".npm-global", .secret = "etc/npmrc"},
    {"PYENV_ROOT", ".pyenv"},
    {"VIRTUAL_ENV", .secret = "pip.conf"},
    {"CONDA_PREFIX", .secret = ".condarc"},
    {"MAMBA_ROOT_PREFIX", "micromamba", .secret = ".condarc"},
    {NULL, "miniconda3", .secret = ".condarc"},
    {NULL, "miniforge3", .secret = ".condarc"},
    {NULL, "anaconda3", .secret = ".condarc"},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"},
    {"UV_TOOL_DIR", ".local/share/uv/tools"},
    {"PIPX_HOME", ".local/share/pipx", .part = "venvs"},
    {NULL, ".local/pipx", .part = "venvs"},
    {NULL, ".local/lib"}, /* What the scripts of `pip install --user` import. */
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
};

static void add_if_harmless(const struct off_limits *limits, const char *workspace, const char *path,
                            struct toolchains *found)
{
    const struct strings changing = {(char **)&workspace, 1};
    scoped_text real = NULL;
    struct error unfit;

    if (path_resolve(path, &changing, &real, &unfit) == 0 && off_limits_check(limits, real, &unfit) == 0 &&
        !text_equal(real, "/tmp") && !text_equal(real, "/var/tmp"))
        mount_list_add(&found->folders, MOUNT_BIND,
                       MOUNT_OPTIONAL | (path_holder(real, limits->homes) ? MOUNT_USERS : 0), real, path);
}

static char *find_root(const struct toolchain *row, const char *home)
{
    const char *set = row->variable ? getenv(row->variable) : NULL;
    scoped_text root = set && *set  ? text_copy(set)
                       : row->usual ? text_format("%s/%s", home, row->usual)
                                    : NULL;

    return root && access(root, F_OK) == 0 ? TAKE(root) : NULL;
}

void toolchains_find(const struct off_limits *limits, const char *home, const char *workspace,
                     struct toolchains *ret)
{
    scoped_text search_path = text_copy(getenv("PATH"));

    for (const struct toolchain *row = table; row < table + ARRAY_COUNT(table); row++) {
        scoped_text root = find_root(row, home);

        if (!root)
            continue;

        scoped_text folder = row->part ? text_format("%s/%s", root, row->part) : text_copy(root);
        scoped_text secret = row->secret ? text_format("%s/%s", root, row->secret) : NULL;
        char *real_secret = secret ? realpath(secret, NULL) : NULL;

        add_if_harmless(limits, workspace, folder, ret);
        if (real_secret)
            strings_add_owned(&ret->secrets, real_secret);
    }
    for (char *rest = search_path; rest;)
        add_if_harmless(limits, workspace, strsep(&rest, ":"), ret);
}

void toolchains_free(struct toolchains *found)
{
    mount_list_free(&found->folders);
    strings_free(&found->secrets);
}

bool toolchains_use_variable(const char *name)
{
    for (const struct toolchain *row = table; row < table + ARRAY_COUNT(table); row++)
        if (!row->part && text_equal(row->variable, name))
            return true;
    return false;
}
