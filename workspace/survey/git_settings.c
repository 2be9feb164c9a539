#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/survey/findings.h"
#include "workspace/table/names.h"
#include "workspace/table/redact.h"

/* NOLINTBEGIN(misc-no-recursion): includes nest, within these bounds. */
enum {
    INCLUDE_DEPTH_MAX = 10, /* As in git. */
    INCLUDES_MAX = 1000,
    LINKS_MAX = 40,
};

/* The keys of git-config(1) whose value is a command line that git runs. */
static const char *const PROGRAM_KEYS[] = {"hook.*.command",
                                           "core.fsmonitor",
                                           "core.sshcommand",
                                           "core.askpass",
                                           "core.gitproxy",
                                           "core.editor",
                                           "core.pager",
                                           "core.alternaterefscommand",
                                           "sequence.editor",
                                           "filter.*",
                                           "diff.external",
                                           "diff.*.command",
                                           "diff.*.textconv",
                                           "merge.*.driver",
                                           "*tool.*.cmd",
                                           "*tool.*.path",
                                           "gpg.*program",
                                           "gpg.*command",
                                           "credential.*helper",
                                           "interactive.difffilter",
                                           "pager.*",
                                           "trailer.*.cmd",
                                           "trailer.*.command",
                                           "remote.*.uploadpack",
                                           "remote.*.receivepack",
                                           "submodule.*.update",
                                           "lfs.*.path",
                                           "sendemail.*cmd"};

/* One walk, where asking each name takes as many as the path has. Every call waits for several of these. */
static bool leads_through_link(const char *path)
{
    scoped_fd found = path_open(path, O_PATH);

    return found == -ELOOP;
}

/* Returns the path with its first link resolved, or NULL if it has none. */
static char *resolve_first_link(const char *path)
{
    for (const char *end = leads_through_link(path) ? path : ""; *end;) {
        end = strchrnul(end + 1, '/');

        scoped_text front = text_copy_part(path, (size_t)(end - path));
        scoped_text target = link_target(AT_FDCWD, front);

        if (!target && errno != EINVAL)
            return NULL;
        if (target) {
            scoped_text folder = path_parent(front);
            scoped_text rest = text_format("%s%s", target, end);

            return path_normalise(folder, rest);
        }
    }
    return NULL;
}

/* Returns the real path. A root can't be protected whole, or nothing in it could be written. */
static char *protect_chain(struct findings *findings, const char *path)
{
    char *step = text_copy(path);

    for (int links = 0;; links++) {
        if (path_holder(step, &findings->roots) && !strings_contain(&findings->roots, step))
            set_add(&findings->named, step);

        char *next = links < LINKS_MAX ? resolve_first_link(step) : NULL;

        if (!next)
            return step;
        free(step);
        step = next;
    }
}

static void protect_links_in(struct findings *findings, const char *folder)
{
    DIR *stream = opendir(folder);

    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        scoped_text path =
            entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN ? path_join(folder, entry->d_name) : NULL;
        scoped_text target = path ? resolve_first_link(path) : NULL;

        if (target)
            free(protect_chain(findings, target));
    }
    if (stream)
        closedir(stream);
}

/* The table knows the path by its name already, so only what it leads to is added. */
void findings_protect_targets(struct findings *findings, const char *path)
{
    scoped_text target = resolve_first_link(path);
    scoped_text real = target ? protect_chain(findings, target) : NULL;

    protect_links_in(findings, real ? real : path);
}

static void protect(struct findings *findings, const char *path)
{
    scoped_text real = protect_chain(findings, path);

    protect_links_in(findings, real);
}

static char *expand(const struct findings *findings, const char *value)
{
    const char *home = getenv("HOME");

    value += text_starts_with(value, ":(optional)") ? strlen(":(optional)") : 0;
    return text_starts_with(value, "~/") ? path_join(home ? home : findings->home, value + 2)
                                         : text_copy(value);
}

static void add_words(const struct findings *findings, const char *command, struct strings *into)
{
    scoped_text words = text_copy(command);

    for (char *rest = words, *word; (word = strsep(&rest, " \t\n\"'!;&|()<>="));)
        if (*word && *word != '-' && *word != '%' && *word != '$')
            strings_add_owned(into, expand(findings, word));
}

static void take_setting(struct findings *findings, const char *key, const char *value, const char *folder,
                         struct named_paths *into, int depth)
{
    scoped_text path = expand(findings, value);

    findings->has_own_ignore_file |= into != &findings->global && text_equal(key, "core.excludesfile");
    if (!*path)
        return;
    if (text_equal(key, "core.hookspath") || text_equal(key, "init.templatedir"))
        strings_add(&into->hooks, path);
    if (text_equal(key, "include.path") || fnmatch("includeif.*.path", key, 0) == 0) {
        scoped_text included = path_normalise(folder, path);

        protect(findings, included);
        settings_read_file(findings, included, into, depth + 1);
    }
    for (size_t i = 0; i < ARRAY_COUNT(PROGRAM_KEYS); i++)
        if ((PROGRAM_KEYS[i][0] == key[0] || PROGRAM_KEYS[i][0] == '*') &&
            fnmatch(PROGRAM_KEYS[i], key, 0) == 0)
            add_words(findings, value, &into->programs);
}

static void hide_tokens(struct findings *findings, const char *path, const struct buffer *text, int depth)
{
    scoped_buffer redacted = {0};

    if (!path_holder(path, &findings->roots) || !redact_git_config(text, &redacted) ||
        secrets_shown_by_choice(findings, path))
        return;
    buffer_add(&findings_mask(findings, path, MASK_HIDE)->text, redacted.data);
    if (depth == 0)
        set_add(&findings->redacted, path);
}

void settings_read_file(struct findings *findings, const char *path, struct named_paths *into, int depth)
{
    const bool is_within_limits = depth <= INCLUDE_DEPTH_MAX && into->files_read++ < INCLUDES_MAX;
    scoped_text real = !is_within_limits          ? NULL
                       : leads_through_link(path) ? realpath(path, NULL)
                                                  : path_normalise("/", path);
    scoped_text folder = path_parent(path);
    scoped_buffer text = {0};
    scoped_git_config config = {0};
    const int result = real ? content_read_at(AT_FDCWD, real, 16 * GIT_CONFIG_BYTES_MAX, &text) : -ENOENT;

    if (result == -EFBIG || into->files_read > INCLUDES_MAX)
        (void)error_say(&findings->fault, EFBIG,
                        "%s is past the limit for git settings: 16 MiB a file, %d included files", path,
                        INCLUDES_MAX);
    if (result < 0)
        return;
    if (!text_equal(real, path))
        protect(findings, path);
    set_add(&findings->watched_files, real);
    hide_tokens(findings, real, &text, depth);
    git_config_parse(buffer_text(&text), text.length, &config);
    for (size_t i = 0; i < config.count; i++) {
        const struct git_setting *setting = &config.settings[i];
        scoped_text checkout =
            text_equal(setting->key, "core.worktree") ? path_normalise(folder, setting->value) : NULL;

        if (checkout)
            set_add(&findings->no_links, checkout);
        take_setting(findings, setting->key, setting->value, folder, into, depth);
    }
}
/* NOLINTEND(misc-no-recursion) */

static void read_variables(struct findings *findings)
{
    for (unsigned i = 0; i < INCLUDES_MAX; i++) {
        scoped_text key_name = text_format("GIT_CONFIG_KEY_%u", i);
        scoped_text value_name = text_format("GIT_CONFIG_VALUE_%u", i);
        const char *key = getenv(key_name), *value = getenv(value_name);
        scoped_text folded = key && value ? path_fold(key) : NULL;

        if (!folded)
            return;
        take_setting(findings, folded, value, "/", &findings->global, 1);
    }
}

/* The variables are those of this shell. Git in another may lack them, so the usual files count as well. */
void settings_read_global(struct findings *findings)
{
    const char *const homes[] = {findings->home,
                                 text_equal(getenv("HOME"), findings->home) ? NULL : getenv("HOME")};
    const char *const named[] = {"/etc/gitconfig", getenv("GIT_CONFIG_SYSTEM"), getenv("GIT_CONFIG_GLOBAL")};
    const char *config_home = getenv("XDG_CONFIG_HOME");
    scoped_strings files = {0};

    for (size_t i = 0; i < ARRAY_COUNT(named); i++)
        if (named[i] && *named[i])
            strings_add_owned(&files, path_normalise(findings->workspace, named[i]));
    for (size_t i = 0; i < ARRAY_COUNT(homes) && homes[i]; i++) {
        strings_add_owned(&files, path_join(homes[i], ".gitconfig"));
        strings_add_owned(&files, path_join(homes[i], ".config/git/config"));
    }
    if (config_home && config_home[0] == '/')
        strings_add_owned(&files, path_join(config_home, "git/config"));
    for (size_t i = 0; i < files.count; i++) {
        if (path_holder(files.items[i], &findings->roots))
            protect(findings, files.items[i]);
        settings_read_file(findings, files.items[i], &findings->global, 1);
    }
    read_variables(findings);
}

/* A word of a command is taken for a program if it is a file, or a path to nothing yet. */
void settings_apply(struct findings *findings, const struct named_paths *named, const char *checkout)
{
    for (size_t i = 0; i < named->hooks.count; i++) {
        scoped_text path = path_normalise(checkout, named->hooks.items[i]);

        protect(findings, path);
        if (named->hooks.items[i][0] != '/' && !strings_contain(&findings->hooks, named->hooks.items[i]))
            strings_add(&findings->hooks, named->hooks.items[i]);
    }
    for (size_t i = 0; i < named->programs.count; i++) {
        scoped_text path = path_normalise(checkout, named->programs.items[i]);
        struct stat status;

        if (stat(path, &status) == 0 ? S_ISREG(status.st_mode)
                                     : strchr(named->programs.items[i], '/') != NULL)
            protect(findings, path);
    }
}

void named_paths_free(struct named_paths *named)
{
    strings_free(&named->hooks);
    strings_free(&named->programs);
}
