/* postern changes: what a session changed, staged or quarantined. */
#include <unistd.h>

#include "cli/changes/environments.h"
#include "cli/changes/job.h"
#include "cli/commands.h"
#include "common/flags.h"
#include "common/status.h"
#include "state/places.h"
#include "workspace/workspace.h"

static const char HELP[] =
    "Usage: postern changes list|diff|apply|discard|restore SESSION|--last\n"
    "\n"
    "Review what a session changed, and what it kept out of the workspace.\n"
    "\n"
    "  list      each path, and whether it was created, modified, deleted, renamed or quarantined\n"
    "              --call ID   only that call's\n"
    "              --json      one object a line, with git's own files too\n"
    "  diff      the same as a unified diff. It takes --call and --json too.\n"
    "              --raw       give the files byte for byte, binary ones too\n"
    "              --left      leave out what has been undone\n"
    "  apply     write a --staged session's changes to the workspace. What the host would run goes to\n"
    "            quarantine, and files that you have changed meanwhile are left out; the status is then 1.\n"
    "            If it is killed or the disk fills, it is rolled back, and is safe to run again.\n"
    "  restore   let quarantined files in. Read them first: tools on your machine will run them.\n"
    "              --path PATH   only this one; repeatable\n"
    "  discard   throw staged and quarantined files away. It takes --path, for quarantined ones.\n"
    "\n"
    "Examples\n"
    "  postern changes list --last\n"
    "  postern run --staged -- npm run format\n"
    "  postern changes diff --last\n"
    "  postern changes apply --last\n"
    "  postern changes restore --last --path .vscode\n";

struct request {
    const char *call;
    bool json, raw, only_left;
    struct strings paths;
};

static void request_free(struct request *request)
{
    strings_free(&request->paths);
}

#define scoped_request SCOPED(request_free) struct request

static const char *nothing_found(const char *type, const struct request *request)
{
    if (request->paths.count)
        return "has no such path in quarantine";
    if (text_equal(type, "list") || text_equal(type, "diff"))
        return request->call ? "has no changes on record from that call" : "has no changes on record";
    return text_equal(type, "restore") ? "has nothing in quarantine" : "has nothing staged";
}

static int run(const struct request *request, const struct flag *own_flags, int argc, char **argv)
{
    const char *type = argv[0];
    bool last = false;
    const struct flag flags[] = {{"--last", .on = &last}, {0}};
    const struct flag_syntax syntax = {
        .help = HELP, .flags = flags, .more_flags = own_flags, .most_words = 1};
    scoped_strings words = {0};
    scoped_text session = NULL;
    scoped_json fields = cJSON_CreateObject();
    struct job_outcome outcome = {0};
    struct error err;

    if (flags_parse(&syntax, argc, argv, &words, &err) < 0 ||
        session_find_for_review(words.count ? words.items[0] : NULL, last, &session, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if ((text_equal(type, "apply") || (text_equal(type, "discard") && !request->paths.count)) &&
        session_is_live(session)) {
        tell_user("session %s is still running; wait for it to end", session);
        return EXIT_NO;
    }
    json_set_text(fields, "call", request->call);
    json_set_flag(fields, "json", request->json);
    json_set_flag(fields, "raw", request->raw);
    json_set_flag(fields, "only_left", request->only_left);
    json_set_flag(fields, "terminal", isatty(STDOUT_FILENO));
    json_set_flag(fields, "colour", !request->raw && wants_colour(STDOUT_FILENO));
    json_set_paths(fields, "paths", &request->paths);
    review_run_for_session(type, session, fields, &outcome);
    if (outcome.acted)
        return outcome.status;
    tell_user("session %s %s", session, nothing_found(type, request));
    return text_equal(type, "restore") || request->paths.count ? EXIT_NO : 0;
}

static int changes_list(int argc, char **argv)
{
    struct request request = {0};

    return run(&request,
               (struct flag[]){{"--call", .value = &request.call}, {"--json", .on = &request.json}, {0}},
               argc, argv);
}

static int changes_diff(int argc, char **argv)
{
    struct request request = {0};

    return run(&request,
               (struct flag[]){{"--call", .value = &request.call},
                               {"--json", .on = &request.json},
                               {"--raw", .on = &request.raw},
                               {"--left", .on = &request.only_left},
                               {0}},
               argc, argv);
}

static int changes_apply(int argc, char **argv)
{
    return run(&(struct request){0}, NULL, argc, argv);
}

static int changes_by_path(int argc, char **argv)
{
    scoped_request request = {0};

    return run(&request, (struct flag[]){{"--path", .values = &request.paths}, {0}}, argc, argv);
}

int command_changes(int argc, char **argv)
{
    static const struct command commands[] = {{"list", changes_list},       {"diff", changes_diff},
                                              {"apply", changes_apply},     {"discard", changes_by_path},
                                              {"restore", changes_by_path}, {0}};

    return command_dispatch(commands, "postern changes", HELP, argc, argv);
}
