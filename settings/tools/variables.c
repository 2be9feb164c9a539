/* The variables that are settings of a tool. Those that find a toolchain are in toolchains.c. */
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "settings/collect/host_files.h"
#include "settings/collect/setting.h"
#include "settings/tools/tools.h"

#define NPM_KEYS \
    "@(registry|*:registry|ignore?scripts|strict?ssl|cafile|audit|fund|save?exact|min?release?age|before)"

/* `rest` is a pattern of ksh for what follows the prefix, in any case. */
static const struct variable {
    const char *tool, *prefix, *rest;
} table[] = {
    {"npm", "NPM_CONFIG_", NPM_KEYS},
    {"npm", "npm_config_", NPM_KEYS},
    {"npm", "COREPACK_NPM_REGISTRY", ""},
    {"yarn", "YARN_", "@(registry|npm_registry_server|enable_scripts|ignore_scripts|enable_strict_ssl)"},
    {"pip", "PIP_",
     "@(?(extra_)index_url|trusted_host|require_*|only_binary|no_index|cert|?(default_)timeout)"},
    {"uv", "UV_", "@(?(default_|extra_)index?(_url)|index_*|native_tls|exclude_newer|python_install_mirror)"},
    {"conda", "CONDA_", "@(channels|channel_alias|default_channels|ssl_verify)"},
    {"cargo", "CARGO_", "@(registries_*_@(index|token)|registry_default|net_*|http_cainfo)"},
    {"rustup", "RUSTUP_", "@(dist_server|update_root)"},
    {"go", "GO", "@(proxy|noproxy|private|sumdb|nosumdb|insecure|flags|toolchain|vcs)"},
    {"certificates", "SSL_CERT_", "@(file|dir)"},
    {"certificates", "NIX_SSL_CERT_FILE", ""},
    {"certificates", "NODE_EXTRA_CA_CERTS", ""},
    {"certificates", "REQUESTS_CA_BUNDLE", ""},
    {"certificates", "CURL_CA_BUNDLE", ""},
    {"certificates", "AWS_CA_BUNDLE", ""},
    {"certificates", "GIT_SSL_CAINFO", ""},
    {"certificates", "DENO_CERT", ""},
};

/* These pass as they are. */
static const char *const plain[] = {"SHELL",
                                    "EDITOR",
                                    "VISUAL",
                                    "PAGER",
                                    "GIT_EDITOR",
                                    "GIT_PAGER",
                                    "MANPAGER",
                                    "LS_COLORS",
                                    "EMAIL",
                                    "LESS",
                                    "CC",
                                    "CXX",
                                    "CI",
                                    "GIT_AUTHOR_NAME",
                                    "GIT_AUTHOR_EMAIL",
                                    "GIT_COMMITTER_NAME",
                                    "GIT_COMMITTER_EMAIL",
                                    "RUSTUP_TOOLCHAIN",
                                    "PYENV_VERSION",
                                    "RBENV_VERSION",
                                    "CONDA_DEFAULT_ENV"};

static const struct variable *find_row(const char *name)
{
    for (const struct variable *row = table; row < table + ARRAY_COUNT(table); row++)
        if (text_starts_with(name, row->prefix))
            return row;
    return NULL;
}

static bool is_listed(const struct variable *row, const char *name)
{
    return fnmatch(row->rest, name + strlen(row->prefix), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* The name that ties CARGO_REGISTRIES_NAME_TOKEN or UV_INDEX_NAME_PASSWORD to its address. */
static char *server_name(const char *name)
{
    const char *start = text_starts_with(name, "uv_index_") ? name + strlen("uv_index_")
                        : text_starts_with(name, "cargo_")  ? name + strlen("cargo_")
                                                            : NULL;

    return start && strchr(start, '_') ? text_copy_part(start, (size_t)(strrchr(start, '_') - start)) : NULL;
}

static void carry_variable(struct collection *all, const struct variable *row, const char *name,
                           const char *value)
{
    const char *tool = row->tool;
    scoped_text origin = text_format("$%s", name);
    scoped_text lower = text_lower(name);
    scoped_text server = server_name(lower);

    all->origin = origin;
    if (!is_listed(row, name)) {
        /* The other tables see to those that name a place. */
        if (text_ends_with(row->prefix, "_") &&
            fnmatch("*_@(HOME|PREFIX|DIR|FILE|USERCONFIG|TOOLCHAIN|DEFAULT_ENV)", name, FNM_EXTMATCH) != 0)
            report_left_out(all, tool, "Postern doesn't know this variable; --env gives it");
        return;
    }
    if (server && text_ends_with(lower, "_index"))
        server_note(all, tool, server, value);

    scoped_text carried = setting_carry(
        all, &(struct setting){tool, lower, lower, value, server ? server_find(all, tool, server) : NULL});

    if (carried) {
        collection_set_variable(all, name, carried);
        report_carried(all, tool, NULL);
    }
}

void variables_collect(struct collection *all)
{
    for (size_t i = 0; i < ARRAY_COUNT(table); i++)
        collection_watch_variables(all, table[i].prefix);
    for (size_t i = 0; i < ARRAY_COUNT(plain); i++)
        if (collection_variable(all, plain[i]) || getenv(plain[i]))
            collection_set_variable(all, plain[i], getenv(plain[i]));
    /* Tokens go last, when every address is known. */
    for (int tokens = 0; tokens < 2; tokens++) {
        for (char **setting = environ; *setting; setting++) {
            scoped_text name = text_copy_part(*setting, strcspn(*setting, "="));
            const struct variable *row = find_row(name);

            if (row && collection_variable(all, name) && text_ends_with(name, "_TOKEN") == tokens)
                carry_variable(all, row, name, collection_variable(all, name));
        }
    }
}
