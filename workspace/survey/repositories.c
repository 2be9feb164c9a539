#include <limits.h>
#include <string.h>

#include "common/file.h"
#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/survey/findings.h"
#include "workspace/table/table.h"

/* NOLINTBEGIN(misc-no-recursion): submodules and alternates nest, within these bounds. */
enum {
    MODULE_DEPTH_MAX = 32,
    ALTERNATE_DEPTH_MAX = 5, /* As in git. */
    ALTERNATES_BYTES_MAX = 64 * 1024,
};

static bool has_entry(const char *folder, const char *name)
{
    scoped_text path = path_join(folder, name);

    return path_exists(path);
}

/* The real path that a pointer leads to, or NULL. */
static char *locate(const char *base, const char *pointer)
{
    scoped_text path = pointer ? path_join(pointer[0] == '/' ? "" : base, pointer) : NULL;

    return path ? realpath(path, NULL) : NULL;
}

static char *read_pointer(const char *folder, const char *name, const char *prefix)
{
    scoped_text file = path_join(folder, name);
    scoped_buffer text = {0};

    return content_read_at(AT_FDCWD, file, PATH_MAX, &text) < 0 ? NULL : git_pointer_parse(&text, prefix);
}

static char *follow_pointer(const char *folder, const char *name, const char *prefix)
{
    scoped_text pointer = read_pointer(folder, name, prefix);

    return locate(folder, pointer);
}

char *repository_git_folder(const char *checkout)
{
    scoped_text path = path_join(checkout, ".git");
    struct stamp stamp;

    stamp_take(AT_FDCWD, path, &stamp);
    return S_ISDIR(stamp.mode)   ? TAKE(path)
           : S_ISREG(stamp.mode) ? follow_pointer(checkout, ".git", "gitdir: ")
                                 : realpath(path, NULL);
}

char *repository_common_folder(const char *git_folder)
{
    char *common = follow_pointer(git_folder, "commondir", "");

    return common ? common : text_copy(git_folder);
}

/* The checkout that a linked worktree's or a submodule's git folder says it has. */
static char *claimed_checkout(const char *folder)
{
    scoped_text pointer = follow_pointer(folder, "gitdir", "");
    scoped_text file = path_join(folder, "config");
    scoped_git_config config = {0};

    if (pointer)
        return text_equal(path_name(pointer), ".git") ? path_parent(pointer) : NULL;
    git_config_read(file, &config);
    return locate(folder, git_config_get(&config, "core.worktree"));
}

/* Anyone can write a pointer. Only the repository's own record of this checkout shows that it is meant. */
void repositories_find_outside(struct findings *findings)
{
    scoped_text folder = repository_git_folder(findings->workspace);

    if (!folder || path_holder(folder, &findings->roots))
        return;

    scoped_text common = repository_common_folder(folder);
    scoped_text claimed = claimed_checkout(folder);
    scoped_text worktrees = path_join(common, "worktrees");
    scoped_text parent = path_parent(folder);

    if (text_equal(claimed, findings->workspace) &&
        (text_equal(common, folder) || text_equal(parent, worktrees)) && has_entry(common, "objects")) {
        strings_add(&findings->roots, common);
        findings->outside_git = TAKE(common);
    } else {
        strings_add_owned(
            &findings->warnings,
            text_format("git won't work here: .git leads to %s, which does not point back. If that "
                        "is this workspace's repository, add --write for it",
                        folder));
    }
}

/* No sandbox can write this file, so what it names is the user's choice. */
static void add_alternates(struct findings *findings, const char *objects, int depth)
{
    scoped_text file = path_join(objects, "info/alternates");
    scoped_buffer text = {0};

    if (depth > ALTERNATE_DEPTH_MAX || content_read_at(AT_FDCWD, file, ALTERNATES_BYTES_MAX, &text) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        scoped_text other = *line && *line != '#' ? locate(objects, line) : NULL;
        scoped_text repository = other ? path_parent(other) : NULL;

        if (!other || !text_equal(path_name(other), "objects") || !has_entry(repository, "HEAD") ||
            path_holder(other, &findings->roots) || strings_contain(&findings->borrowed_objects, other))
            continue;
        strings_add(&findings->borrowed_objects, other);
        add_alternates(findings, other, depth + 1);
    }
}

static struct named_paths *survey_git_folder(struct findings *findings, const char *folder, int depth);

/* To git in a sandbox, a worktree that is out of sight looks like one that has been deleted. */
static void survey_worktrees(struct findings *findings, const char *folder, int depth)
{
    scoped_text records = path_join(folder, "worktrees");
    scoped_strings names = {0};

    if (folder_list(AT_FDCWD, records, &names) == 0)
        set_add(&findings->watched_folders, records);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text record = path_join(records, names.items[i]);
        scoped_text file = path_join(record, "gitdir");
        scoped_text pointer = read_pointer(record, "gitdir", "");
        scoped_text target = pointer && *pointer ? path_normalise(record, pointer) : NULL;

        survey_git_folder(findings, record, depth + 1);
        set_add(&findings->watched_files, file);
        if (target && !path_holder(target, &findings->roots) &&
            (!text_starts_with(target, "/tmp/") || path_exists(target)))
            findings_mask(findings, record, MASK_READ_ONLY);
    }
}

/* A submodule's name may hold slashes, so its git folder can lie at any depth below modules/. */
static void survey_modules(struct findings *findings, const char *folder, int depth)
{
    scoped_strings names = {0};

    if (depth <= MODULE_DEPTH_MAX && path_exists(folder))
        folder_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text child = path_join(folder, names.items[i]);
        struct stamp stamp;

        if (stamp_take(AT_FDCWD, child, &stamp) < 0 || !S_ISDIR(stamp.mode))
            continue;
        if (has_entry(child, "HEAD") && has_entry(child, "objects") && has_entry(child, "refs"))
            survey_git_folder(findings, child, depth + 1);
        else
            survey_modules(findings, child, depth + 1);
    }
}

static struct named_paths *survey_git_folder(struct findings *findings, const char *folder, int depth)
{
    static const char *const configs[] = {"config", "config.worktree"};
    struct named_paths *named = map_get(&findings->git_folders, folder);

    if (named)
        return named;
    map_put(&findings->git_folders, folder, named = NEW(struct named_paths));
    set_add(&findings->watched_folders, folder);
    for (size_t i = 0; i < ARRAY_COUNT(configs); i++) {
        scoped_text path = path_join(folder, configs[i]);

        settings_read_file(findings, path, named, 0);
    }
    if (!path_holder(folder, &findings->roots) || depth > MODULE_DEPTH_MAX)
        return named;

    scoped_text hooks = path_join(folder, "hooks");
    scoped_text modules = path_join(folder, "modules");
    scoped_text objects = path_join(folder, "objects");

    findings_protect_targets(findings, hooks);
    if (strstr(objects, "/.git/") || strings_contain(&findings->roots, folder))
        add_alternates(findings, objects, 1);
    survey_modules(findings, modules, depth);
    survey_worktrees(findings, folder, depth);
    return named;
}
/* NOLINTEND(misc-no-recursion) */

static void survey_checkout(struct findings *findings, const char *checkout, const char *folder)
{
    scoped_text common = repository_common_folder(folder);

    settings_apply(findings, &findings->global, checkout);
    settings_apply(findings, survey_git_folder(findings, common, 0), checkout);
    if (!text_equal(common, folder))
        settings_apply(findings, survey_git_folder(findings, folder, 0), checkout);
}

/* A root may be a bare repository, or one folder of a larger one whose hooks lie in it. */
static void survey_root(struct findings *findings, const struct map *found, const char *root)
{
    scoped_text checkout = text_copy(root);
    scoped_text own = path_join(root, ".git");

    if (map_get(found, own))
        return;
    settings_apply(findings, &findings->global, root);
    if (has_entry(root, "HEAD") && has_entry(root, "objects")) {
        survey_checkout(findings, root, root);
        return;
    }
    while (path_climb(checkout)) {
        scoped_text folder = repository_git_folder(checkout);

        if (folder) {
            survey_checkout(findings, checkout, folder);
            return;
        }
    }
}

void repositories_survey(struct findings *findings, const struct map *found)
{
    settings_read_global(findings);
    for (size_t i = 0; i < findings->roots.count; i++)
        survey_root(findings, found, findings->roots.items[i]);
    MAP_FOREACH(entry, found) {
        const char *name = path_name(entry->key);
        scoped_text checkout = text_equal(name, ".git") ? path_parent(entry->key) : NULL;
        scoped_text folder = checkout ? repository_git_folder(checkout) : NULL;
        scoped_text hooks = text_equal(name, ".github") ? path_join(entry->key, "hooks") : NULL;

        if (folder)
            survey_checkout(findings, checkout, folder);
        if (table_has_name(name))
            findings_protect_targets(findings, hooks ? hooks : entry->key);
    }
}
