/* postern clean: removes the caches in private homes. What can't be made again goes only when the user names
 * it, or says yes.
 *
 * Distrusts: every name in a private home, which a sandbox has written.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/changes/environments.h"
#include "cli/changes/trash.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/policy/cli.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"
#include "workspace/workspace.h"

static const char HELP[] =
    "Usage: postern clean [--homes] [--undo] [--older-than DAYS] [--dry-run] [--json]\n"
    "\n"
    "Removes the caches in the sandboxes' private homes. What can't be made again goes only if you name it\n"
    "below, or say yes at a terminal. Whatever is in use stays. Sessions and their logs go only through\n"
    "`postern audit prune`, and staged work through `postern changes discard`.\n"
    "\n"
    "  --homes             whole private homes, with whatever was made in them\n"
    "  --undo              what undo and the quarantine keep for workspaces that no longer exist: at once if\n"
    "                      the folder above is still there, and otherwise after 30 days\n"
    "  --older-than DAYS   only what has not been used for that long\n"
    "  --dry-run           list what would go, and remove nothing\n"
    "  --json              one object a line\n"
    "\n"
    "Examples\n"
    "  postern clean --dry-run\n"
    "  postern clean --homes --older-than 30\n";

/* Folders whose programs fetch or build them again. */
static const char *const caches[] = {".cache",
                                     ".npm/_cacache",
                                     ".npm/_logs",
                                     ".npm/_npx",
                                     ".yarn/berry/cache",
                                     ".local/share/pnpm/store",
                                     ".bun/install/cache",
                                     ".cargo/registry",
                                     ".cargo/git",
                                     "go/pkg/mod",
                                     "go/pkg/sumdb",
                                     ".gradle/caches",
                                     ".gradle/wrapper/dists",
                                     ".nuget/packages",
                                     ".conda/pkgs",
                                     ".ccache"};

enum {
    UNMOUNTED_DAYS = 30
};

enum kind {
    KIND_CACHE,
    KIND_HOME,
    KIND_UNDO
};

static const struct {
    const char *name, *words, *flag, *loses;
} kinds[] = {
    [KIND_CACHE] = {"cache", "the caches in the private home of"},
    [KIND_HOME] = {"home", "the private home of", "--homes", "whatever was made in it"},
    [KIND_UNDO] = {"undo", "the undo store of", "--undo", "earlier versions of files, and any in quarantine"},
};

struct cleaning {
    uint64_t days, unmounted_days;
    bool named[ARRAY_COUNT(kinds)];
    bool dry_run, json;
    size_t removed;
    int status;
};

static void print_removal(struct cleaning *cleaning, enum kind kind, const char *workspace)
{
    cleaning->removed++;
    if (!cleaning->json) {
        print_line("%s %s %s", cleaning->dry_run ? "would remove" : "removed", kinds[kind].words, workspace);
        return;
    }

    cJSON *row = cJSON_CreateObject();

    json_set_text(row, "kind", kinds[kind].name);
    json_set_text(row, "workspace", workspace);
    json_set_flag(row, "removed", !cleaning->dry_run);
    print_json_line(row);
}

static bool throw_away(struct cleaning *cleaning, int dir, const char *path)
{
    struct error err;

    if (cleaning->dry_run || trash_move(dir, path, &err) == 0)
        return true;
    cleaning->status = command_fail(EXIT_NO, &err);
    return false;
}

static bool may_remove(const struct cleaning *cleaning, enum kind kind, const char *workspace)
{
    scoped_text name = text_escape(workspace);
    scoped_text question = text_format("Remove %s %s, with %s?", kinds[kind].words, name, kinds[kind].loses);

    if (cleaning->named[kind])
        return true;
    if (!cleaning->dry_run && !cleaning->json && can_confirm())
        return confirm(question);
    tell_user("kept %s %s, with %s; %s removes it", kinds[kind].words, workspace, kinds[kind].loses,
              kinds[kind].flag);
    return false;
}

/* Returns whether it was there. */
static bool remove_cache(struct cleaning *cleaning, int home, const char *path)
{
    scoped_text parent_path = path_parent(path);
    scoped_fd parent = open_beneath(home, parent_path, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;

    return parent >= 0 && fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode) && throw_away(cleaning, parent, path_name(path));
}

/* The lock is let go while the user is asked, because sessions wait for it. */
static void clean_home(struct cleaning *cleaning, const char *workspace_state, bool is_wanted)
{
    SCOPED(private_home_close) struct private_home home = {.lock = -1};
    bool had_cache = false;
    struct error err;

    if (private_home_open(workspace_state, &home, &err) < 0) {
        if (err.code == EBUSY)
            tell_user("kept a private home that is in use");
        else if (err.code != ENOENT && err.code != ENOTDIR)
            cleaning->status = command_fail(EXIT_NO, &err);
        return;
    }
    if (!is_older(home.last_used, cleaning->days))
        return;
    if (is_wanted) {
        if (throw_away(cleaning, AT_FDCWD, home.folder))
            print_removal(cleaning, KIND_HOME, home.workspace);
        return;
    }

    scoped_fd folder = open(home.folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    for (size_t i = 0; i < ARRAY_COUNT(caches); i++)
        had_cache |= remove_cache(cleaning, folder, caches[i]);
    if (had_cache)
        print_removal(cleaning, KIND_CACHE, home.workspace);
    fd_drop(&home.lock);
    if (may_remove(cleaning, KIND_HOME, home.workspace))
        clean_home(cleaning, workspace_state, true);
}

/* Where the folder above has gone too, a disk may only be unmounted. The private home lies beside the store.
 */
static void clean_store(struct cleaning *cleaning, const char *workspace_state)
{
    SCOPED(workspace_store_close) struct workspace_store store = {.lock = -1};
    scoped_text parent =
        workspace_store_open_abandoned(workspace_state, &store) == 0 ? path_parent(store.workspace) : NULL;
    scoped_text home_path = private_home_path(workspace_state);
    scoped_text store_path = path_join(workspace_state, FOLDER_STORE);
    const bool has_home = access(home_path, F_OK) == 0;

    if (parent &&
        is_older(store.last_used, access(parent, F_OK) == 0 ? cleaning->days : cleaning->unmounted_days) &&
        may_remove(cleaning, KIND_UNDO, store.workspace) &&
        throw_away(cleaning, AT_FDCWD, has_home ? store_path : workspace_state))
        print_removal(cleaning, KIND_UNDO, store.workspace);
}

static int read_flags(struct cleaning *cleaning, int argc, char **argv, struct error *err)
{
    const char *days = NULL;
    const struct flag flags[] = {{"--homes", .on = &cleaning->named[KIND_HOME]},
                                 {"--undo", .on = &cleaning->named[KIND_UNDO]},
                                 {"--older-than", .value = &days},
                                 {"--dry-run", .on = &cleaning->dry_run},
                                 {"--json", .on = &cleaning->json},
                                 {0}};
    scoped_strings words = {0};

    if (flags_parse(&(struct flag_syntax){.help = HELP, .flags = flags}, argc, argv, &words, err) < 0 ||
        (days && days_parse(days, &cleaning->days, err) < 0))
        return error_result(err);
    cleaning->unmounted_days = days ? cleaning->days : UNMOUNTED_DAYS;
    return 0;
}

int command_clean(int argc, char **argv)
{
    scoped_text workspaces_folder = path_join(place_state(), "workspaces");
    scoped_strings workspaces = {0};
    struct cleaning cleaning = {0};
    struct error err;

    if (read_flags(&cleaning, argc, argv, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    folder_paths(workspaces_folder, &workspaces);
    for (size_t i = 0; i < workspaces.count; i++) {
        clean_home(&cleaning, workspaces.items[i], cleaning.named[KIND_HOME]);
        clean_store(&cleaning, workspaces.items[i]);
    }
    if (!cleaning.dry_run && trash_empty(&err) < 0)
        return command_fail(EXIT_NO, &err);
    if (cleaning.removed == 0 && cleaning.status == 0)
        tell_user("nothing to remove");
    return cleaning.status;
}
