/* postern audit prune: the one command that removes logs. It first records which, so that the chain of
 * sessions still accounts for each. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/audit/check/chain.h"
#include "cli/audit/commands.h"
#include "cli/audit/write/record.h"
#include "cli/changes/environments.h"
#include "cli/changes/trash.h"
#include "cli/confined.h"
#include "cli/output.h"
#include "cli/recover.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/journal.h"
#include "common/status.h"
#include "common/store.h"
#include "state/places.h"
#include "workspace/workspace.h"

static const char help[] =
    "Usage: postern audit prune --older-than DAYS [--dry-run] [--json]\n"
    "\n"
    "Removes the sessions that have not been used for that long, with their logs and their agents' histories,\n"
    "and records that in a log of its own. A session stays while it runs, or has staged or quarantined files.\n"
    "The record also names each log that was broken or already missing, and `verify` then passes over them.\n"
    "\n"
    "  --dry-run  list what would go, and remove nothing\n"
    "  --json     one object a line\n"
    "\n"
    "Examples\n"
    "  postern audit prune --older-than 365 --dry-run\n"
    "  postern audit prune --older-than 365\n";

enum {
    IDS_IN_RECORD = 1000
};

/* Each is a list of sessions. `earlier` were pruned before, and are still named by a log that stays. */
enum list {
    REMOVED,
    BROKEN,
    MISSING,
    EARLIER,
    LIST_COUNT
};
static const char *const list_names[] = {"removed", "broken", "missing", "earlier"};

struct plan {
    uint64_t days;
    struct strings in_quarantine, lists[LIST_COUNT];
};

static void plan_free(struct plan *plan)
{
    strings_free(&plan->in_quarantine);
    for (enum list list = 0; list < LIST_COUNT; list++)
        strings_free(&plan->lists[list]);
}

static bool has_staged_changes(const char *session)
{
    scoped_strings folders = {0};

    environment_folders(session, &folders);
    for (size_t i = 0; i < folders.count; i++)
        if (workspace_has_staged_writes(folders.items[i]))
            return true;
    return false;
}

static bool is_due(const struct plan *plan, const char *session)
{
    scoped_text folder = place_session(session);
    scoped_text path = place_audit_log(session);
    struct stat status;

    /* A folder without records may be that of a session which is starting at this moment. */
    if ((stat(path, &status) < 0 || status.st_size == 0) &&
        (stat(folder, &status) < 0 || !is_older(status.st_mtime, 1)))
        return false;
    if (!is_older(status.st_mtime, plan->days) || session_is_live(session))
        return false;

    const char *holds = has_staged_changes(session)                      ? "staged changes; apply"
                        : strings_contain(&plan->in_quarantine, session) ? "files in quarantine; restore"
                                                                         : NULL;

    if (holds)
        tell_user("kept session %s, which has %s or discard them with `postern changes`", session, holds);
    return !holds;
}

static bool began_long_ago(const char *session, uint64_t days)
{
    struct tm parts = {0};

    return !strptime(session, "%Y%m%d-%H%M%S", &parts) || is_older(timegm(&parts), days);
}

static void print_id(enum list list, const char *session)
{
    if (!strchr(session, '\n'))
        printf("%d%s\n", list, session);
}

/* Runs confined, as it reads logs. It prints what the record must say beside the sessions that go. */
static int survey_logs(const struct plan *plan)
{
    SCOPED(catalogue_free) struct catalogue catalogue = {0};
    struct map going = {0};
    struct error err;

    become_reader();
    if (catalogue_open(&catalogue, NULL, &err) < 0)
        return command_fail(EXIT_NO, &err);
    for (size_t i = 0; i < plan->lists[REMOVED].count; i++)
        map_put(&going, plan->lists[REMOVED].items[i], &going);
    for (struct log_file **log = catalogue.logs; log < catalogue.logs + catalogue.count; log++) {
        const char *previous = json_text_or((*log)->previous, "session", "");
        struct chain chain = {*log, NULL, -1};

        if (map_get(&going, (*log)->session))
            chain_read(&chain);
        else if (map_get(&catalogue.pruned, previous))
            print_id(EARLIER, previous);
        if (chain.report.state == CHAIN_BROKEN)
            print_id(BROKEN, (*log)->session);
        if (!(*log)->path && began_long_ago((*log)->session, plan->days))
            print_id(MISSING, (*log)->session);
    }
    map_free(&going, NULL);
    return fflush(stdout) == 0 ? 0 : EXIT_NO;
}

static int make_plan(struct plan *plan, struct error *err)
{
    scoped_text workspaces_folder = path_join(place_state(), "workspaces");
    scoped_strings workspaces = {0};
    scoped_strings sessions = {0};
    scoped_fd printed = memfd_create("survey", MFD_CLOEXEC);
    scoped_buffer text = {0};
    int status;

    if (sessions_list(&sessions, err) < 0)
        return error_result(err);
    folder_paths(workspaces_folder, &workspaces);
    for (size_t i = 0; i < workspaces.count; i++)
        workspace_sessions_in_quarantine(workspaces.items[i], &plan->in_quarantine);
    for (size_t i = 0; i < sessions.count; i++)
        if (is_due(plan, sessions.items[i]))
            strings_add(&plan->lists[REMOVED], sessions.items[i]);
    if (fork_reader(NULL, &status))
        _exit(dup2(printed, STDOUT_FILENO) < 0 ? EXIT_NO : survey_logs(plan));
    if (status != 0 || lseek(printed, 0, SEEK_SET) < 0 || fd_read_all(printed, SIZE_MAX, &text) < 0)
        return error_say(err, EIO, "the logs could not be checked, so none was removed");
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (*line > '0' + REMOVED && *line < '0' + LIST_COUNT)
            strings_add(&plan->lists[*line - '0'], line + 1);
    return 0;
}

static int record_lists(struct audit_log *log, const struct plan *plan, struct error *err)
{
    for (size_t from = 0;; from += IDS_IN_RECORD) {
        scoped_json fields = cJSON_CreateObject();

        for (enum list list = 0; list < LIST_COUNT; list++) {
            const struct strings *all = &plan->lists[list];

            if (from < all->count)
                json_set_strings(fields, list_names[list],
                                 &(struct strings){all->items + from, MIN(all->count - from, IDS_IN_RECORD)});
        }
        if (!fields->child)
            return 0;
        json_set_integer(fields, "older_than_days", (int64_t)plan->days);
        if (audit_log_append(log, "audit.prune", fields, NULL, err) < 0)
            return error_result(err);
    }
}

static int record_plan(const struct plan *plan, struct error *err)
{
    struct audit_log *log;

    if (audit_begin_change("prune", NULL, &log, err) < 0)
        return error_result(err);
    if (record_lists(log, plan, err) == 0)
        return audit_end(log, 0, err);
    audit_log_close(log, false, false);
    return error_result(err);
}

static int remove_session(const struct plan *plan, const char *session, struct error *err)
{
    scoped_text folder = place_session(session);
    scoped_text path = place_audit_log(session);
    scoped_text marker = place_live_marker(session);
    SCOPED(journal_close) struct journal log = {.fd = -1};
    struct stat status;

    /* Taking the writer's lock keeps the session from being resumed meanwhile. */
    if (stat(path, &status) == 0 &&
        (!is_older(status.st_mtime, plan->days) || journal_open(AT_FDCWD, path, &log, err) == -EWOULDBLOCK))
        return error_say(err, EBUSY, "kept session %s, which has just been used", session);
    unlink(marker);
    return trash_move(AT_FDCWD, folder, err);
}

static void print_removal(const char *session, const char *kind, bool dry_run, bool json)
{
    cJSON *row = json ? cJSON_CreateObject() : NULL;
    scoped_text name = text_escape(session);

    if (!json) {
        if (text_equal(kind, "session"))
            printf("%s session %s\n", dry_run ? "would remove" : "removed", name);
        else
            printf("%s session %s as %s\n", dry_run ? "would record" : "recorded", name, kind);
        return;
    }
    json_set_text(row, "kind", kind);
    json_set_text(row, "session", session);
    json_set_flag(row, "removed", !dry_run);
    print_json_line(row);
}

static int carry_out(const struct plan *plan, bool dry_run, bool json)
{
    struct error err;
    int status = 0;

    if (plan->lists[REMOVED].count + plan->lists[MISSING].count == 0) {
        tell_user("nothing to remove");
        return 0;
    }
    if (!dry_run && record_plan(plan, &err) < 0) {
        tell_user("nothing was removed, as it could not be recorded: %s", err.text);
        return EXIT_NO;
    }
    for (enum list list = REMOVED; list < EARLIER; list++)
        for (char **session = plan->lists[list].items; session && *session; session++) {
            if (list == REMOVED && !dry_run && remove_session(plan, *session, &err) < 0)
                status = command_fail(EXIT_NO, &err);
            else
                print_removal(*session, list == REMOVED ? "session" : list_names[list], dry_run, json);
        }
    return !dry_run && trash_empty(&err) < 0 ? command_fail(EXIT_NO, &err) : status;
}

int audit_prune(int argc, char **argv)
{
    SCOPED(plan_free) struct plan plan = {0};
    const char *days = NULL;
    bool dry_run = false, json = false;
    const struct flag flags[] = {
        {"--older-than", .value = &days}, {"--dry-run", .on = &dry_run}, {"--json", .on = &json}, {0}};
    scoped_text sessions = path_join(place_state(), "sessions");
    scoped_strings words = {0};
    struct error err;

    if (flags_parse(&(struct flag_syntax){.help = help, .flags = flags}, argc, argv, &words, &err) < 0 ||
        days_parse(days ? days : "", &plan.days, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    audit_recover();

    /* A second prune could otherwise remove the record that accounts for what this one leaves named. */
    scoped_fd lock = store_lock_folder(sessions, STORE_LOCK_WAIT_MS, &err);

    return lock < 0 || make_plan(&plan, &err) < 0 ? command_fail(EXIT_NO, &err)
                                                  : carry_out(&plan, dry_run, json);
}
