/* postern undo and postern redo. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/read/filter.h"
#include "cli/changes/environments.h"
#include "cli/changes/job.h"
#include "cli/commands.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"
#include "state/review.h"
#include "workspace/workspace.h"

static const char UNDO_HELP[] =
    "Usage: postern undo [SESSION|--last] [--call ID] [--since T] [--until T] [--path PATH] [--dry-run]\n"
    "\n"
    "Put back what a session changed: content, modes, links, folders, ignored files and git's own.\n"
    "Without SESSION, it takes this workspace's newest session that has changes left to undo.\n"
    "A file that you have changed since is left alone and named, and the status is then 1.\n"
    "Nothing is destroyed: `postern redo` reverses it.\n"
    "\n"
    "  --call ID     only that call's changes\n"
    "  --since T     only those since an age such as 10m, or a time such as 2026-01-31T09:00Z\n"
    "  --until T     only those before such an age or time\n"
    "  --path PATH   only this file or folder; repeatable\n"
    "  --dry-run     list what would be done, and do nothing\n"
    "  --json        list each path, one object a line\n"
    "  -C DIR        the workspace (default: the one that `postern run` would use)\n"
    "\n"
    "Examples\n"
    "  postern undo\n"
    "  postern undo --since 10m --dry-run\n"
    "  postern undo --path src/main.c\n";

static const char REDO_HELP[] =
    "Usage: postern redo [--dry-run] [--json] [-C DIR]\n"
    "\n"
    "Reverse this workspace's newest undo. Run again, it reverses the one before.\n"
    "A file that you have changed since is left alone and named, and the status is then 1.\n"
    "\n"
    "  --dry-run   list what would be done, and do nothing\n"
    "  --json      list each path, one object a line\n"
    "  -C DIR      the workspace (default: the one that `postern run` would use)\n"
    "\n"
    "Examples\n"
    "  postern undo; make test; postern redo\n";

/* The path may be a link, or gone, so only its folder is resolved. The session may have made that a link. */
static void set_paths(cJSON *fields, const struct strings *given, const char *folder)
{
    scoped_text base = realpath(folder ? folder : ".", NULL);
    scoped_strings paths = {0};

    for (size_t i = 0; i < given->count; i++) {
        scoped_text path = path_normalise(base ? base : "/", given->items[i]);
        scoped_text parent = path_parent(path);
        scoped_text real = path_real(parent);

        strings_add_owned(&paths, path_normalise(real, strrchr(path, '/') + 1));
        strings_add(&paths, path);
    }
    json_set_paths(fields, "paths", &paths);
}

/* A command may have removed the .git that marked the workspace's top. NULL if no session has run there. */
static char *find_known_workspace(const char *start, bool climbs)
{
    scoped_text marker = text_format("%s/.git", start);
    scoped_text folder = text_copy(start);

    for (climbs &= access(marker, F_OK) < 0; !text_equal(folder, "/");) {
        scoped_text state = place_workspace_state(folder);

        if (workspace_has_store(state))
            return TAKE(folder);
        if (!climbs)
            break;

        scoped_text child = folder;

        folder = path_parent(child);
    }
    return NULL;
}

static int run_in_workspace(const char *type, const char *folder, const cJSON *fields,
                            struct job_outcome *outcome, struct error *err)
{
    scoped_text workspace = NULL;

    if (workspace_find(folder, &workspace, err) < 0)
        return error_result(err);

    scoped_text known = find_known_workspace(workspace, !folder);

    if (known) {
        scoped_json request = review_request(type, known, 0);

        json_set_all(request, fields);
        review_run(request, outcome);
    }
    if (!outcome->acted)
        tell_user("there is nothing to %s in %s", type, known ? known : workspace);
    return 0;
}

int command_undo(int argc, char **argv)
{
    const char *call = NULL, *since = NULL, *until = NULL, *folder = NULL;
    bool last = false, dry_run = false, json = false;
    scoped_strings paths = {0};
    const struct flag flags[] = {
        {"--last", .on = &last},      {"--call", .value = &call},   {"--since", .value = &since},
        {"--until", .value = &until}, {"--path", .values = &paths}, {"--dry-run", .on = &dry_run},
        {"--json", .on = &json},      {"-C", .value = &folder},     {0}};
    scoped_strings words = {0};
    scoped_text session = NULL;
    scoped_json fields = cJSON_CreateObject();
    struct job_outcome outcome = {0};
    int64_t since_ms = 0, until_ms = 0;
    struct error err;

    if (flags_parse(&(struct flag_syntax){.help = UNDO_HELP, .flags = flags, .most_words = 1}, argc, argv,
                    &words, &err) < 0 ||
        (since && since_parse(since, &since_ms, &err) < 0) ||
        (until && since_parse(until, &until_ms, &err) < 0) ||
        ((words.count || last) &&
         session_find_for_review(words.count ? words.items[0] : NULL, last, &session, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    json_set_text(fields, "call", call);
    json_set_integer(fields, "since_ms", since_ms);
    json_set_integer(fields, "until_ms", until_ms);
    json_set_flag(fields, "dry_run", dry_run);
    json_set_flag(fields, "json", json);
    set_paths(fields, &paths, folder);
    if (!session && run_in_workspace("undo", folder, fields, &outcome, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (session)
        review_run_for_session("undo", session, fields, &outcome);
    if (session && !outcome.acted)
        tell_user("session %s has nothing left to undo", session);
    return outcome.status;
}

int command_redo(int argc, char **argv)
{
    const char *folder = NULL;
    bool dry_run = false, json = false;
    const struct flag flags[] = {
        {"--dry-run", .on = &dry_run}, {"--json", .on = &json}, {"-C", .value = &folder}, {0}};
    scoped_strings words = {0};
    scoped_json fields = cJSON_CreateObject();
    struct job_outcome outcome = {0};
    struct error err;

    if (flags_parse(&(struct flag_syntax){.help = REDO_HELP, .flags = flags}, argc, argv, &words, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    json_set_flag(fields, "dry_run", dry_run);
    json_set_flag(fields, "json", json);
    return run_in_workspace("redo", folder, fields, &outcome, &err) < 0 ? command_fail(EXIT_USAGE, &err)
                                                                        : outcome.status;
}
