/* The keys of git-config(1) that can neither run a program nor name a path. Any other is quarantined. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/config.h"
#include "workspace/table/content.h"
#include "workspace/table/redact.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct merge {
    struct table *table;
    const char *path;
    struct git_config host, theirs;
};

typedef bool value_check(const struct merge *merge, const char *value);

/* A local path is left out: git runs the hooks of a repository that it pushes to. */
static bool is_network_address(const char *value)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://"};
    const size_t host = strcspn(value, ":/");

    for (size_t i = 0; i < ARRAY_COUNT(schemes); i++)
        if (text_starts_with(value, schemes[i]))
            return !strchr("-/%", value[strlen(schemes[i])]) && !strstr(value, "@-");
    /* "host:path" is ssh, but "helper::address" and an unknown scheme name a program. */
    return isalnum((unsigned char)value[0]) && value[host] == ':' && value[host + 1] != ':' &&
           !text_starts_with(value + host, "://") && !strstr(value, "@-") &&
           strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@._-") == host;
}

/* A root can't be swapped for another repository, so a clone of one may name it. */
static bool is_address(const struct merge *merge, const char *value)
{
    scoped_text path = value[0] == '/' && !strstr(value, "..") ? path_normalise("/", value) : NULL;
    const struct root *root = path ? roots_find(merge->table->roots, path) : NULL;

    return is_network_address(value) || (root && text_equal(root->path, path));
}

static bool has_remote(const struct merge *merge, const struct git_config *config, const char *name)
{
    for (const struct git_setting *setting = config->settings; setting < config->settings + config->count;
         setting++)
        if (text_equal(setting->key, "remote.*.url") && text_equal(setting->subsection, name) &&
            (config == &merge->host || is_address(merge, setting->value)))
            return true;
    return false;
}

/* Git takes the name of a remote that it doesn't know for a path. */
static bool is_remote(const struct merge *merge, const char *value)
{
    return text_equal(value, ".") || is_network_address(value) || has_remote(merge, &merge->host, value) ||
           has_remote(merge, &merge->theirs, value);
}

static bool is_not_command(UNUSED const struct merge *merge, const char *value)
{
    return !strchr(value, '!');
}

static bool is_plain_format(UNUSED const struct merge *merge, const char *value)
{
    return !strchr(value, ':');
}

/* core.worktree may name only a plain folder of the workspace, or git would write files somewhere else. */
static bool is_submodule_checkout(const struct merge *merge, const char *value)
{
    scoped_text git_folder = path_parent(merge->path);
    scoped_text checkout = path_normalise(git_folder, value);
    const struct root *root = roots_find(merge->table->roots, checkout);
    const char *below = root ? path_below(checkout, root->path) : "";
    scoped_place place = NO_PLACE;

    while (text_starts_with(value, "../"))
        value += strlen("../");
    if (!strstr(git_folder, "/modules/") || !*below || strstr(value, "..") ||
        table_judge(merge->table, checkout, S_IFDIR).rule != RULE_ORDINARY ||
        text_equal(path_name(below), ".git") || place_find(merge->table->roots, checkout, &place) < 0 ||
        place.dir == -ELOOP || S_ISLNK(place.stamp.mode))
        return false;
    table_forbid_links(merge->table, checkout);
    return true;
}

static const struct {
    const char *section;
    const char *const *names;
    value_check *check;
} INERT[] = {
    {"core.", LIST("repositoryformatversion", "filemode", "bare", "logallrefupdates", "symlinks",
                   "ignorecase", "precomposeunicode", "autocrlf", "eol", "safecrlf", "sparsecheckout",
                   "sparsecheckoutcone", "quotepath", "abbrev", "whitespace", "untrackedcache", "splitindex",
                   "commitgraph", "compression", "longpaths")},
    {"core.", LIST("worktree"), is_submodule_checkout},
    {"extensions.", LIST("objectformat", "refstorage", "relativeworktrees", "worktreeconfig"),
     is_plain_format},
    {"remote.\\*.", LIST("url", "pushurl"), is_address},
    {"remote.\\*.",
     LIST("fetch", "tagopt", "prune", "promisor", "partialclonefilter", "mirror", "gh-resolved")},
    {"branch.\\*.", LIST("remote", "pushremote"), is_remote},
    {"branch.\\*.", LIST("merge", "rebase", "description", "vscode-merge-base")},
    {"remote.", LIST("pushdefault"), is_remote},
    {"submodule.\\*.", LIST("url"), is_address},
    {"submodule.\\*.", LIST("update"), is_not_command},
    {"submodule.", LIST("active", "\\*.active", "\\*.branch", "\\*.ignore", "\\*.shallow")},
    {"user.", LIST("name", "email")},
    {"",
     LIST("advice.*", "color.*", "branch.autosetup*", "commit.gpgsign", "tag.gpgsign", "diff.renames",
          "fetch.prune", "gc.auto", "index.*", "init.defaultbranch", "lfs.repositoryformatversion",
          "lfs.\\*.access", "maintenance.auto", "merge.conflictstyle", "merge.ff", "pull.ff", "pull.rebase",
          "push.autosetupremote", "push.default", "rebase.autosquash", "rebase.autostash", "rerere.*")},
};

static bool is_inert(const struct merge *merge, const struct git_setting *setting)
{
    if (!merge->table)
        return true;
    for (size_t row = 0; row < ARRAY_COUNT(INERT); row++) {
        for (const char *const *name = INERT[row].names; *name; name++) {
            char pattern[64];

            stpcpy(stpcpy(pattern, INERT[row].section), *name);
            if (fnmatch(pattern, setting->key, 0) == 0)
                return !INERT[row].check || INERT[row].check(merge, setting->value);
        }
    }
    return false;
}

/* Taking a remote or a submodule away makes git run nothing, whatever its address. */
static bool may_be_removed(const struct merge *merge, const struct git_setting *setting)
{
    return text_starts_with(setting->key, "remote.*.") || text_starts_with(setting->key, "branch.*.") ||
           text_starts_with(setting->key, "submodule.*.") || text_equal(setting->key, "core.worktree") ||
           is_inert(merge, setting);
}

static char *describe(const struct git_setting *setting, const char *value)
{
    return text_format("%s\n%s\n%s", setting->key, setting->subsection, value);
}

/* Finds the sandbox's copy of each of the host's settings. `matches` has them by the host's index, and
 * `is_old` marks them by the sandbox's. A secret setting that the sandbox never saw is its own match. */
static void pair_up(const struct merge *merge, const struct git_setting **matches, bool *is_old)
{
    const size_t count = merge->theirs.count;
    struct git_setting **next_alike = must_allocate(count + 1, sizeof(void *));
    struct map unpaired = {0};

    for (size_t i = count; i-- > 0;) {
        scoped_text text = describe(&merge->theirs.settings[i], merge->theirs.settings[i].value);

        next_alike[i] = map_put(&unpaired, text, &merge->theirs.settings[i]);
    }
    for (size_t i = 0; i < merge->host.count; i++) {
        const struct git_setting *setting = &merge->host.settings[i];
        scoped_text seen = redact_setting(setting);
        scoped_text whole = describe(setting, setting->value);
        scoped_text text = seen && !map_get(&unpaired, whole) ? describe(setting, seen) : TAKE(whole);

        if ((matches[i] = map_get(&unpaired, text))) {
            is_old[matches[i] - merge->theirs.settings] = true;
            map_put(&unpaired, text, next_alike[matches[i] - merge->theirs.settings]);
        } else if (!seen) {
            matches[i] = setting;
        }
    }
    map_free(&unpaired, NULL);
    free(next_alike);
}

/* Writes the host's text without what the sandbox took out. Returns false if some of that has to stay. */
static bool remove_settings(const struct merge *merge, const struct git_setting **matches,
                            const struct buffer *text, struct map *removed_values, struct buffer *into)
{
    size_t copied = 0;
    bool whole = true;

    for (size_t i = 0; i < merge->host.count; i++) {
        const struct git_setting *setting = &merge->host.settings[i];
        scoped_text seen = matches[i] ? NULL : redact_setting(setting);
        size_t start = setting->start;

        if (matches[i] || !may_be_removed(merge, setting)) {
            whole &= matches[i] != NULL;
            continue;
        }
        map_put(removed_values, seen, setting->value);
        while (start > copied && strchr(" \t", text->data[start - 1]))
            start--;
        buffer_append(into, text->data + copied, start - copied);
        if (start > 0 && text->data[start - 1] != '\n')
            buffer_add(into, "\n");
        copied = setting->end;
    }
    buffer_append(into, buffer_text(text) + copied, text->length - copied);
    return whole;
}

/* After a backslash, even a line end leaves the last value open. */
static void end_last_line(struct buffer *text)
{
    while (text->length && (!text_ends_with(text->data, "\n") || text_ends_with(text->data, "\\\n") ||
                            text_ends_with(text->data, "\\\r\n")))
        buffer_add(text, "\n");
}

/* A remote that was renamed gets the token in its address back. */
static bool add_settings(const struct merge *merge, const bool *is_old, const struct map *removed_values,
                         struct buffer *into)
{
    const struct git_setting *previous = NULL;
    bool whole = true;

    for (size_t i = 0; i < merge->theirs.count; i++) {
        const struct git_setting *setting = &merge->theirs.settings[i];
        const char *original =
            text_ends_with(setting->key, "url") ? map_get(removed_values, setting->value) : NULL;

        if (is_old[i] || !is_inert(merge, setting)) {
            whole &= is_old[i];
            continue;
        }
        if (!previous)
            end_last_line(into);
        git_setting_print(into, setting, original ? original : setting->value, previous);
        previous = setting;
    }
    return whole;
}

/* Of several values the last one wins, so another order can wake one that the user has overridden. */
static bool keeps_order(const struct merge *merge, const struct git_setting **matches)
{
    const struct git_setting *last = NULL;

    for (size_t i = 0; i < merge->host.count; i++) {
        if (!matches[i] || is_inert(merge, &merge->host.settings[i]))
            continue;
        if (last && matches[i] < last)
            return false;
        last = matches[i];
    }
    return true;
}

bool config_merge(struct table *table, const char *path, const struct buffer *host,
                  const struct buffer *theirs, struct buffer *ret)
{
    struct merge merge = {table, path};
    struct map removed_values = {0};
    scoped_buffer redacted = {0};

    git_config_parse(buffer_text(host), host->length, &merge.host);
    git_config_parse(buffer_text(theirs), theirs->length, &merge.theirs);

    const struct git_setting **matches = must_allocate(merge.host.count + 1, sizeof(void *));
    bool *is_old = must_allocate(merge.theirs.count + 1, sizeof *is_old);
    bool whole = !merge.theirs.malformed && !merge.host.malformed && theirs->length <= GIT_CONFIG_BYTES_MAX;

    if (whole) {
        pair_up(&merge, matches, is_old);
        whole &= remove_settings(&merge, matches, host, &removed_values, ret);
        whole &= add_settings(&merge, is_old, &removed_values, ret);
    } else {
        buffer_append(ret, buffer_text(host), host->length);
    }
    /* Where nothing speaks against it, the host gets the very bytes that git wrote. */
    if (whole && !redact_git_config(host, &redacted) && keeps_order(&merge, matches)) {
        buffer_truncate(ret, 0);
        buffer_append(ret, buffer_text(theirs), theirs->length);
    }
    free(matches);
    free(is_old);
    map_free(&removed_values, NULL);
    git_config_free(&merge.host);
    git_config_free(&merge.theirs);
    return whole;
}

bool config_holds_secret(int handle)
{
    scoped_buffer text = {0};
    scoped_buffer redacted = {0};

    return content_read(handle, JUDGED_BYTES_MAX, &text) < 0 || redact_git_config(&text, &redacted);
}
