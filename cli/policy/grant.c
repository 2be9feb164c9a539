/* `policy allow` and `policy deny`, which save a grant. */
#include <errno.h>

#include "cli/policy/cli.h"
#include "cli/policy/saved.h"
#include "common/clock.h"
#include "common/status.h"
#include "policy/file/review.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern policy allow PATTERN [--private] [--for TIME] [--everywhere] [--reason TEXT] [-C DIR]\n"
    "       postern policy deny PATTERN [--for TIME] [--everywhere] [--reason TEXT] [-C DIR]\n"
    "\n"
    "Saves a grant for this workspace, in place of an earlier one for the same pattern. Live sessions pick\n"
    "it up. `postern approvals grants` lists grants, and `postern approvals revoke` removes one.\n"
    "\n"
    "  --private      allow the host's private and loopback addresses too\n"
    "  --for TIME     it expires after 90m, 2h, 7d or the like, and its connections are closed\n"
    "  --everywhere   for every workspace\n"
    "  --reason TEXT  shown with each decision\n"
    "  -C DIR         the workspace\n"
    "\n"
    "Examples\n"
    "  postern policy allow '**.example.com'\n"
    "  postern policy allow mirror.corp.example:8443 --private --everywhere\n"
    "  postern policy allow uploads.example.com --for 2h\n"
    "  postern policy deny telemetry.example.org\n";

static void warn_if_useless(const struct grant *grant)
{
    const struct options options = {.folder = grant->workspace};
    const struct network_rule rule = {grant->subject, grant->id, .private = grant->private};
    SCOPED(diagnostics_free) struct diagnostics diagnostics = {0};
    scoped_loaded_policy loaded = {0};
    struct error err;

    if (loaded_policy_open(&loaded, &options, &err) < 0) {
        tell_user("warning: %s", err.text);
        return;
    }

    const struct grant *deny = pattern_index_find_cover(&loaded.grants.deny, &grant->pattern);

    if (deny)
        tell_user("warning: it can never match, as the grant %s denies \"%s\"; `postern approvals revoke %s` "
                  "removes that",
                  deny->id, deny->subject, deny->id);
    policy_review_allow(loaded.draft.policy, &rule, &diagnostics);
    for (size_t i = 0; i < diagnostics.count; i++)
        tell_user("warning: %s", diagnostics.items[i].text);
}

static int make_grant(bool allow, int argc, char **argv, struct grant **ret, struct error *err)
{
    struct grant_spec spec = {
        .kind = GRANT_NETWORK, .allow = allow, .by = "user", .wall_ms = clock_wall_ms()};
    const char *folder = NULL, *lifetime = NULL;
    uint64_t seconds = 0;
    bool everywhere = false;
    const struct flag flags[] = {
        {"-C", .value = &folder},
        {"--everywhere", .on = &everywhere},
        {"--for", .value = &lifetime},
        {"--reason", .value = &spec.reason},
        {allow ? "--private" : NULL, .on = &spec.private},
        {0},
    };
    scoped_strings words = {0};
    scoped_text workspace = NULL;

    if (flags_parse(&(struct flag_syntax){help, flags, .most_words = 1}, argc, argv, &words, err) < 0)
        return error_result(err);
    if (words.count == 0)
        return error_say(err, EINVAL, "name a pattern, as in `postern policy %s docs.example.com`", argv[0]);
    if ((lifetime && lifetime_parse(lifetime, &seconds, err) < 0) ||
        (!everywhere && workspace_find(folder, &workspace, err) < 0))
        return error_result(err);
    spec.expires_ms = lifetime ? spec.wall_ms + (int64_t)seconds * 1000 : 0;
    spec.subject = words.items[0];
    spec.workspace = workspace;
    spec.scope = everywhere ? GRANT_EVERYWHERE : GRANT_WORKSPACE;
    return grant_new(&spec, ret, err);
}

static int save_grant(bool allow, int argc, char **argv)
{
    struct grant *grant = NULL;
    char until[TIMESTAMP_SIZE];
    struct error err;

    if (make_grant(allow, argc, argv, &grant, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (saved_grant_add(grant, &err) < 0) {
        grant_free(grant);
        return command_fail(EXIT_NO, &err);
    }
    timestamp_format(grant->expires_ms, until);
    print_line("%s  %s %s%s %s%s%s%s", grant->id, allow ? "allows" : "denies", grant->subject,
               grant->private ? " (private)" : "", grant->workspace ? "in " : "everywhere",
               grant->workspace ? grant->workspace : "", grant->expires_ms ? ", until " : "",
               grant->expires_ms ? until : "");
    if (allow)
        warn_if_useless(grant);
    grant_free(grant);
    return 0;
}

int policy_command_allow(int argc, char **argv)
{
    return save_grant(true, argc, argv);
}

int policy_command_deny(int argc, char **argv)
{
    return save_grant(false, argc, argv);
}
