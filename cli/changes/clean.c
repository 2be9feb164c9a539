/* postern clean: removes private homes, old sessions, and the stores of workspaces that have gone.
 *
 * Each is first renamed into STATE/trash while its lock is held, so nobody ever sees half of one.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/changes/environments.h"
#include "cli/commands.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/journal.h"
#include "common/random.h"
#include "common/status.h"
#include "common/tree.h"
#include "state/places.h"
#include "workspace/workspace.h"

static const char HELP[] =
    "Usage: postern clean [--older-than DAYS] [--dry-run] [--json]\n"
    "\n"
    "Remove the sandboxes' private homes, with their caches, and sessions older than 30 days, with their\n"
    "audit logs. Whatever is in use stays, and so does a session with staged or quarantined files.\n"
    "What undo and the quarantine keep goes only once its workspace no longer exists: at once if the folder\n"
    "above is still there, and otherwise after 30 days. Grants and trusted policies are not touched.\n"
    "\n"
    "  --older-than DAYS   remove only what has not been used for that long\n"
    "  --dry-run           list what would go, and remove nothing\n"
    "  --json              one object a line\n"
    "\n"
    "Examples\n"
    "  postern clean --dry-run\n"
    "  postern clean --older-than 7\n"
    "  postern clean --older-than 0      everything that is not in use\n";

enum {
    SESSION_DAYS = 30,
    DAYS_MAX = 36500,
    DAY_SECONDS = 24 * 60 * 60,
};

struct cleaning {
    uint64_t home_days, session_days;
    bool dry_run, json;
    char *trash;
    struct strings in_quarantine; /* Sessions. */
    size_t removed;
    int status;
};

static bool is_older(time_t last_used, uint64_t days)
{
    return days == 0 || time(NULL) - last_used >= (time_t)(days * DAY_SECONDS);
}

/* `key` says what `name` is: the "session" itself, or the "workspace" of a home or a store. */
static void print_removal(const struct cleaning *cleaning, const char *kind, const char *key,
                          const char *name)
{
    scoped_json row = cJSON_CreateObject();

    json_set_text(row, "kind", kind);
    json_set_text(row, key, name);
    json_set_flag(row, "removed", !cleaning->dry_run);

    scoped_text text = cleaning->json ? json_print(row) : text_escape(name);

    if (cleaning->json)
        puts(text);
    else
        printf("%s %s %s\n", cleaning->dry_run ? "would remove" : "removed",
               text_equal(kind, "home")   ? "the private home of"
               : text_equal(kind, "undo") ? "the undo store of"
                                          : kind,
               text);
}

static bool move_to_trash(struct cleaning *cleaning, const char *folder)
{
    char name[17];
    struct error err;

    random_hex(name, sizeof name);

    scoped_text target = text_format("%s/%s", cleaning->trash, name);

    /* Where it can't be moved, as on another file system, it is removed in place. */
    if (!cleaning->dry_run &&
        (folder_make(AT_FDCWD, cleaning->trash, 0700, &err) < 0 || rename(folder, target) < 0) &&
        tree_remove(AT_FDCWD, folder, &err) < 0) {
        cleaning->status = command_fail(EXIT_NO, &err);
        return false;
    }
    cleaning->removed++;
    return true;
}

static void clean_home(struct cleaning *cleaning, const char *workspace_state)
{
    SCOPED(private_home_close) struct private_home home = {.lock = -1};
    struct error err;

    if (private_home_open(workspace_state, &home, &err) < 0) {
        if (err.code == EBUSY)
            tell_user("kept a private home that is in use");
        else if (err.code != ENOENT && err.code != ENOTDIR)
            cleaning->status = command_fail(EXIT_NO, &err);
    } else if (is_older(home.last_used, cleaning->home_days) && move_to_trash(cleaning, home.folder)) {
        print_removal(cleaning, "home", "workspace", home.workspace);
    }
}

/* Where the folder above has gone too, a disk may only be unmounted. */
static void clean_store(struct cleaning *cleaning, const char *workspace_state)
{
    SCOPED(workspace_store_close) struct workspace_store store = {.lock = -1};
    scoped_text parent =
        workspace_store_open_abandoned(workspace_state, &store) == 0 ? path_parent(store.workspace) : NULL;

    if (parent &&
        is_older(store.last_used, access(parent, F_OK) == 0 ? cleaning->home_days : cleaning->session_days) &&
        move_to_trash(cleaning, workspace_state))
        print_removal(cleaning, "undo", "workspace", store.workspace);
    else
        workspace_sessions_in_quarantine(workspace_state, &cleaning->in_quarantine);
}

static bool has_staged_changes(const char *session)
{
    scoped_strings folders = {0};

    environment_folders(session, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        if (workspace_has_staged_writes(folders.items[i]))
            return true;
    }
    return false;
}

static void clean_session(struct cleaning *cleaning, const char *session)
{
    scoped_text folder = place_session(session);
    scoped_text log_path = place_audit_log(session);
    SCOPED(journal_close) struct journal log = {.fd = -1};
    struct stat status;
    struct error err;
    const bool has_log = stat(log_path, &status) == 0;

    /* A folder without a log may be that of a session which is starting at this moment. */
    if ((!has_log && (stat(folder, &status) < 0 || !is_older(status.st_mtime, 1))) ||
        !is_older(status.st_mtime, cleaning->session_days) || session_is_live(session) ||
        (has_log && status.st_size == 0 && !is_older(status.st_mtime, 1)))
        return;
    if (has_staged_changes(session)) {
        tell_user("kept session %s, which has staged changes; apply or discard them with `postern changes`",
                  session);
        return;
    }
    if (strings_contain(&cleaning->in_quarantine, session)) {
        tell_user(
            "kept session %s, which has files in quarantine; restore or discard them with `postern changes`",
            session);
        return;
    }
    /* Taking the writer's lock keeps the session from being resumed meanwhile. */
    if (has_log && !cleaning->dry_run && journal_open(AT_FDCWD, log_path, &log, &err) == -EWOULDBLOCK)
        return;
    if (move_to_trash(cleaning, folder))
        print_removal(cleaning, "session", "session", session);
}

static int read_flags(struct cleaning *cleaning, int argc, char **argv, struct error *err)
{
    const char *days = NULL;
    const struct flag flags[] = {{"--older-than", .value = &days},
                                 {"--dry-run", .on = &cleaning->dry_run},
                                 {"--json", .on = &cleaning->json},
                                 {0}};
    scoped_strings words = {0};

    if (flags_parse(&(struct flag_syntax){.help = HELP, .flags = flags}, argc, argv, &words, err) < 0)
        return error_result(err);
    if (days && !text_to_number(days, DAYS_MAX, &cleaning->home_days))
        return error_say(err, EINVAL, "--older-than takes a whole number of days up to %d, not \"%s\"",
                         DAYS_MAX, days);
    cleaning->session_days = days ? cleaning->home_days : SESSION_DAYS;
    return 0;
}

int command_clean(int argc, char **argv)
{
    scoped_text trash = text_format("%s/trash", place_state());
    scoped_text workspaces_folder = text_format("%s/workspaces", place_state());
    scoped_strings workspaces = {0};
    scoped_strings sessions = {0};
    struct cleaning cleaning = {.trash = trash};
    struct error err;

    if (read_flags(&cleaning, argc, argv, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (sessions_list(&sessions, &err) < 0)
        return command_fail(EXIT_NO, &err);
    folder_paths(workspaces_folder, &workspaces);
    for (size_t i = 0; i < workspaces.count; i++) {
        clean_home(&cleaning, workspaces.items[i]);
        clean_store(&cleaning, workspaces.items[i]);
    }
    for (size_t i = 0; i < sessions.count; i++)
        clean_session(&cleaning, sessions.items[i]);
    strings_free(&cleaning.in_quarantine);
    if (!cleaning.dry_run && tree_remove(AT_FDCWD, trash, &err) < 0)
        return command_fail(EXIT_NO, &err);
    if (cleaning.removed == 0 && cleaning.status == 0)
        tell_user("nothing to remove");
    return cleaning.status;
}
