#include "workspace/table/table.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/git/repository.h"
#include "workspace/table/names.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char RUN_BY_TOOLS[] = "tools outside the sandbox would run it";
static const char STEERS_GIT[] = "it could make git run a program or write elsewhere";

/* ---- The table. Names are in lower case, and a folder stands for all that is in it. */

/* What editors, shells, hook managers and agents run, in any folder but one of dependencies. */
static const char *const RUN_BY_HOST[] = {
    ".postern",
    /* Shells. */
    ".envrc", ".mise.toml", "mise.toml", ".mise.local.toml", "mise.local.toml",
    /* Editors. */
    ".vscode", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".exrc", ".nvim.lua", ".nvimrc",
    ".dir-locals.el", ".helix",
    /* Hook managers, whose installed hooks run what these say. */
    ".husky", ".pre-commit-config.yaml", ".lefthook", "lefthook.yml", "lefthook.yaml", ".lefthook.yml",
    ".lefthook.yaml", "lefthook.toml", "lefthook.json", "lefthook-local.yml", ".lefthook-local.yml",
    /* Coding agents, whose settings name hooks and MCP servers. */
    ".mcp.json", ".agents", ".aider.conf.yml", ".amazonq", ".claude", ".clinerules/hooks", ".codex",
    ".continue", ".cursor", ".factory", ".gemini", ".github/copilot", ".github/hooks", ".github/mcp.json",
    ".junie", ".kiro", ".opencode", "opencode.json", "opencode.jsonc", ".qwen", ".roo", ".windsurf"};

/* A git folder, as gitrepository-layout(5) and git's commands use it. The first row that matches decides, and
 * what none names goes to quarantine: hooks, the old remotes/ and branches/, and whatever git adds next. */
static const struct git_row {
    enum rule rule;
    const char *folder;
    const char *const *names;
} GIT_FOLDER[] = {
    {RULE_QUARANTINE, "objects/info/", LIST("alternates", "http-alternates")},
    {RULE_BRANCH, "", LIST("refs/heads", "packed-refs")},
    {RULE_OPTIONS, "", LIST("bisect_names", "bisect_start", "bisect_terms", "sequencer/opts")},
    {RULE_PATHS, "", LIST("merge_rr")},
    {RULE_GIT_DATA, "",
     LIST("objects", "refs", "logs", "reftable", "packed-refs.new", "head", "*_head", "index", "index.*",
          "sharedindex[._]*", "next-index-*", "*_editmsg", "*_msg", "merge_mode", "merge_autostash",
          "auto_merge", "bisect_*", "notes_merge_*", "edit_description", "replace_editobj", "add_edit.patch",
          "addp-hunk-edit.diff", "rebased-patches", "rr-cache", "shallow", "shallow_*", "description",
          "locked", "gc.pid", "gc.log", "lost-found", "fast_import_crash_*", "lfs", "t??????",
          "hooks/*.sample")},
    {RULE_GIT_DATA, "info/", LIST("exclude", "attributes", "sparse-checkout", "refs", "refs_*")},
    {RULE_CONFIG, "", LIST("config", "config.worktree")},
    {RULE_GITDIR, "", LIST("gitdir")},
    {RULE_COMMONDIR, "", LIST("commondir")},
    {RULE_TODO, "", LIST("rebase-merge/git-rebase-todo", "sequencer/todo")},
    {RULE_GIT_DATA, "sequencer/", LIST("head", "abort-safety")},
    {RULE_OPTIONS, "rebase-*/", LIST("strategy", "strategy_opts", "apply-opt", "gpg_sign_opt")},
    {RULE_GIT_DATA, "rebase-*/",
     LIST("[0-9]*", "abort-safety", "allow_rerere_autoupdate", "amend", "applying", "author-script",
          "autostash", "cdate_is_adate", "current-fixups", "dirtyindex", "done", "drop_redundant_commits",
          "dropped", "end", "final-commit", "git-rebase-todo.*", "head", "head-name", "ignore_date", "info",
          "interactive", "keep", "keep_redundant_commits", "last", "message*", "msg", "msgnum", "next",
          "*reschedule-failed-exec", "onto", "orig-head", "original-commit", "patch", "patch-merge-*",
          "quiet", "quoted-cr", "rebasing", "refs-to-delete", "rerere-autoupdate", "rewritten*", "scissors",
          "sign", "signoff", "squash-onto", "stopped-sha", "threeway", "update-refs", "utf8", "verbose")},
    /* These hold git folders of their own, which are judged whole once git would use them. */
    {RULE_GIT_DATA, "", LIST("modules", "worktrees")},
};

/* ---- Reading it */

static enum rule look_up_in_git(const char *path)
{
    for (const struct git_row *row = GIT_FOLDER; row < GIT_FOLDER + ARRAY_COUNT(GIT_FOLDER); row++) {
        for (const char *const *name = row->names; *name; name++) {
            char pattern[64];

            stpcpy(stpcpy(pattern, row->folder), *name);
            if ((pattern[0] == path[0] || pattern[0] == '*') &&
                fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return row->rule;
        }
    }
    return RULE_QUARANTINE;
}

/* A worktree's records lie one level below worktrees/, whether or not they are whole yet. */
static enum rule judge_in_git(const char *below, mode_t type)
{
    scoped_text folded = path_fold(below);
    char *path = folded;
    const bool in_worktree = text_starts_with(path, "worktrees/") && strchr(path + strlen("worktrees/"), '/');
    const bool is_lock = !S_ISDIR(type) && text_ends_with(path, ".lock");

    if (in_worktree)
        path = strchr(path + strlen("worktrees/"), '/') + 1;
    if (is_lock)
        path[strlen(path) - strlen(".lock")] = '\0';

    const enum rule rule = look_up_in_git(path);

    if (rule == RULE_COMMONDIR && (!in_worktree || !S_ISREG(type)))
        return RULE_REFUSE;
    if (S_ISLNK(type))
        return RULE_QUARANTINE;
    if (!S_ISREG(type) && !S_ISDIR(type))
        return RULE_REFUSE;
    if (is_lock)
        return rule <= RULE_BRANCH ? RULE_GIT_DATA : RULE_LOCK;
    return rule;
}

static bool is_git_folder(const struct table *table, const char *folder)
{
    const char *moved = table->moving_to ? path_below(folder, table->moving_to) : NULL;
    scoped_text now = moved ? path_join(table->moving_from, moved) : NULL;

    return name_is_dot_git(path_name(folder)) || text_equal(folder, table->completing) ||
           text_equal(folder, table->outside_git) ||
           git_folder_is_whole(table->roots, now ? now : folder, NULL);
}

/* Finds the git folders above a path, outermost first. Most paths share their folders with the one before. */
static void find_git_folders(struct table *table, const struct root *root, const char *path)
{
    char *folder = text_copy_part(path, (size_t)(path_name(path) - path));
    const char *cached = table->cached_folder;
    size_t shared = 0;

    if (cached && roots_find(table->roots, cached) == root)
        while (cached[shared] && cached[shared] == folder[shared])
            shared++;
    while (table->cached_count > 0 && table->cached_git_folders[table->cached_count - 1] >= shared)
        table->cached_count--;
    for (size_t length = strlen(root->path); length < strlen(folder); length++) {
        if (folder[length] != '/' || length < shared)
            continue;
        folder[length] = '\0';
        if (is_git_folder(table, folder))
            *ARRAY_APPEND(table->cached_git_folders, table->cached_count) = length;
        folder[length] = '/';
    }
    free(table->cached_folder);
    table->cached_folder = folder;
}

static void tighten(struct verdict *verdict, enum rule rule, const char *reason)
{
    if (rule > verdict->rule) {
        verdict->rule = rule;
        verdict->reason = reason;
    }
}

static void judge_git(struct table *table, const struct root *root, const char *path, mode_t type,
                      struct verdict *verdict)
{
    find_git_folders(table, root, path);
    for (size_t i = 0; i < table->cached_count; i++) {
        scoped_text folder = text_copy_part(path, table->cached_git_folders[i]);
        scoped_text parent = path_parent(folder);
        const size_t length = strlen(folder);

        if (name_is_dot_git(path_name(folder)) || roots_find(table->roots, parent) != root)
            verdict->dot_git = length;
        /* The outer folder has judged a worktree's records already. */
        if (i > 0 && text_equal(path_name(parent), "worktrees") &&
            strlen(parent) == table->cached_git_folders[i - 1] + strlen("/worktrees"))
            continue;
        tighten(verdict, judge_in_git(path + length + 1, type), STEERS_GIT);
        verdict->git_folder = length;
    }
    if (name_is_dot_git(path_name(path)) && !S_ISDIR(type))
        tighten(verdict, S_ISREG(type) ? RULE_DOT_GIT : RULE_QUARANTINE, STEERS_GIT);
}

/* A link in place of a row's first name would lead the rest of it elsewhere. */
static bool starts_with_row(const char *rest, bool is_link)
{
    for (size_t i = 0; i < ARRAY_COUNT(RUN_BY_HOST); i++)
        if (RUN_BY_HOST[i][0] == rest[0] && RUN_BY_HOST[i][1] == rest[1] &&
            (path_is_within(rest, RUN_BY_HOST[i]) || (is_link && path_is_within(RUN_BY_HOST[i], rest))))
            return true;
    return false;
}

static bool is_initial[UCHAR_MAX + 1]; /* The search's threads ask about every name. */

__attribute__((constructor)) static void note_initials(void)
{
    for (size_t i = 0; i < ARRAY_COUNT(RUN_BY_HOST); i++)
        is_initial[(unsigned char)RUN_BY_HOST[i][0]] = true;
}

bool table_has_name(const char *name)
{
    return is_initial[(unsigned char)*name] && starts_with_row(name, true);
}

static void judge_names(const struct table *table, const struct root *root, const char *path, mode_t type,
                        struct verdict *verdict)
{
    scoped_text folded = path_fold(path);
    const size_t top = (size_t)(path_name(root->path) - root->path);
    bool in_dependencies = false;

    /* The two spellings advance together, a name at a time. */
    for (const char *name = path + 1, *plain = folded + 1; *name;) {
        const size_t at = (size_t)(name - path), length = strcspn(plain, "/");
        scoped_text own = text_copy_part(plain, length);

        if (map_find(&table->named, folded, (size_t)(plain - folded) + length))
            tighten(verdict, RULE_VOUCHED, RUN_BY_TOOLS);
        if (at >= top && !in_dependencies && is_initial[(unsigned char)*plain] &&
            starts_with_row(plain, S_ISLNK(type))) {
            const enum rule policy = at == strlen(root->path) + 1 ? RULE_POLICY : RULE_QUARANTINE;

            tighten(verdict, text_equal(own, ".postern") ? policy : RULE_VOUCHED, RUN_BY_TOOLS);
        }
        in_dependencies |= at > top && name_holds_dependencies(own);
        name += strcspn(name, "/");
        plain += length + (*name == '/');
        name += *name == '/';
    }
    if (S_ISLNK(type) && map_get(&table->no_links, folded))
        tighten(verdict, RULE_QUARANTINE, STEERS_GIT);
}

static void judge_by_policy(const struct table *table, const char *path, struct verdict *verdict)
{
    const char *in_git = table->outside_git ? path_below(path, table->outside_git) : NULL;
    scoped_text relative = in_git ? path_join(".git", in_git) : text_copy(path_below(path, table->workspace));

    if (!relative)
        return;
    if (verdict->rule == RULE_LOCK)
        relative[strlen(relative) - strlen(".lock")] = '\0';
    if (patterns_match(&table->policies, relative))
        tighten(verdict, RULE_POLICY, "it is this session's policy");
    else if (patterns_decide(&table->protect, &table->unprotect, relative, false))
        tighten(verdict, RULE_VOUCHED, "files.protect names it");
    else if (verdict->rule != RULE_BRANCH && patterns_match(&table->unprotect, relative))
        verdict->rule = RULE_ORDINARY;
}

struct verdict table_judge(struct table *table, const char *path, mode_t type)
{
    const struct root *root = roots_find(table->roots, path);
    struct verdict verdict = {0};

    /* A root itself is a folder, or the one file that the user named. */
    if (!root || text_equal(path, root->path))
        return verdict;
    judge_git(table, root, path, type, &verdict);
    judge_names(table, root, path, type, &verdict);
    if (table->protect.count || table->unprotect.count)
        judge_by_policy(table, path, &verdict);
    if (!rule_is_plain(verdict.rule) && !S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type))
        verdict.rule = RULE_REFUSE;
    return verdict;
}

bool verdict_is_object(const struct verdict *verdict, const char *path)
{
    return verdict->git_folder && text_starts_with(path + verdict->git_folder, "/objects/");
}

/* ---- What the survey adds */

void table_forbid_links(struct table *table, const char *path)
{
    scoped_text folded = path_fold(path);

    do
        set_add(&table->no_links, folded);
    while (path_climb(folded));
}

void table_add_named(struct table *table, const char *path)
{
    scoped_text folded = path_fold(path);

    set_add(&table->named, folded);
    table_forbid_links(table, path);
}

int table_load(struct table *table, const cJSON *rules, struct error *err)
{
    scoped_strings named = {0};
    scoped_strings no_links = {0};

    free(table->workspace);
    free(table->outside_git);
    strings_free(&table->hooks);
    strings_free(&table->global_hooks);
    table->workspace = json_bytes(rules, "workspace");
    table->outside_git = json_bytes(rules, "outside_git");
    json_get_paths(rules, "hooks", &table->hooks);
    json_get_paths(rules, "global_hooks", &table->global_hooks);
    json_get_paths(rules, "named", &named);
    json_get_paths(rules, "no_links", &no_links);
    for (size_t i = 0; i < named.count; i++)
        table_add_named(table, named.items[i]);
    for (size_t i = 0; i < no_links.count; i++)
        table_forbid_links(table, no_links.items[i]);
    if (!table->workspace)
        return error_say(err, EBADMSG, "the rules name no workspace");
    if (patterns_load(&table->protect, rules, "protect", err) < 0 ||
        patterns_load(&table->policies, rules, "policies", err) < 0)
        return error_result(err);
    return patterns_load(&table->unprotect, rules, "unprotect", err);
}

void table_forget(struct table *table)
{
    pointer_drop(&table->cached_folder);
    table->cached_count = 0;
}

void table_free(struct table *table)
{
    table_forget(table);
    free(table->cached_git_folders);
    free(table->workspace);
    free(table->outside_git);
    patterns_free(&table->protect);
    patterns_free(&table->unprotect);
    patterns_free(&table->policies);
    set_free(&table->named);
    set_free(&table->no_links);
    strings_free(&table->hooks);
    strings_free(&table->global_hooks);
}
