/* `policy trust`: shows what the workspace's file would loosen, then pins the very bytes that were shown. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/confined.h"
#include "cli/layers/build.h"
#include "cli/policy/cli.h"
#include "cli/policy/saved.h"
#include "common/results.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern policy trust [--yes | --revoke] [-C DIR]\n"
    "\n"
    "Shows what the workspace's .postern/policy.json would loosen, then pins its hash, so that all of it holds\n"
    "until the file changes. On a terminal it asks first.\n"
    "\n"
    "  --yes     don't ask\n"
    "  --revoke  remove the pin\n"
    "  -C DIR    the workspace\n"
    "\n"
    "Examples\n"
    "  postern policy trust\n"
    "  postern policy trust --revoke -C ~/src/project\n";

static void visit_loosening(const struct policy *ignored, policy_row_visitor *visit, struct columns *columns)
{
    if (ignored->network.unlisted_origin)
        policy_visit_default(ignored, visit, columns);
    policy_visit_rules(ignored, visit, columns);
    policy_visit_rest(ignored, visit, columns);
}

/* Trusting a file that loosens what is locked would stop every session in the workspace. */
static int check_as_trusted(struct sources *sources, struct error *err)
{
    scoped_draft draft = {0};
    char hash[DIGEST_SIZE];

    sources->files[SOURCE_WORKSPACE].text.trusted = true;
    draft_init(&draft);
    sources_build(sources, NULL, &draft, hash);
    return diagnostics_to_error(&draft.diagnostics, err);
}

/* Builds the layers up to the workspace's, as if that were not trusted. */
static int review(struct sources *sources, struct error *err)
{
    scoped_draft draft = {0};
    char hash[DIGEST_SIZE];
    struct columns columns = {0};

    if (check_as_trusted(sources, err) < 0)
        return error_result(err);
    sources->files[SOURCE_WORKSPACE].text.trusted = false;
    draft_init(&draft);
    sources_build(sources, NULL, &draft, hash);
    if (diagnostics_to_error(&draft.diagnostics, err) < 0)
        return error_result(err);
    print_line("%s", sources->files[SOURCE_WORKSPACE].name);
    visit_loosening(draft.ignored, measure_row, &columns);
    print_line(columns.key ? "Once trusted, it adds:" : "It loosens nothing.");
    visit_loosening(draft.ignored, print_row, &columns);
    if (draft.ignored->approvals.hook_count)
        print_line("Its hooks run outside the sandbox, with all your rights.");
    if (draft.ignored->agent.base_url || draft.ignored->approvals.guardian.base_url)
        print_line("Its base_url is sent your model key.");
    if (draft.ignored->agent.api_key_env)
        print_line("The value of your variable %s is sent to the model's server.",
                   draft.ignored->agent.api_key_env);
    if (draft.ignored->approvals.guardian.api_key_env)
        print_line("The value of your variable %s is sent to the guardian's server.",
                   draft.ignored->approvals.guardian.api_key_env);
    if (draft.ignored->git.fetch.count || draft.ignored->git.push_count ||
        draft.ignored->git.sign == VERDICT_ALLOW)
        print_line("Its git rules use your keys and logins without asking.");
    return 0;
}

static int revoke_pin(const char *workspace)
{
    scoped_text path = trust_path(workspace);
    scoped_json fields = cJSON_CreateObject();
    struct error err;

    json_set_text(fields, "workspace", workspace);
    if (access(path, F_OK) == 0)
        (void)record_saved_change("untrust", fields, false, &err);
    if (unlink(path) < 0 && errno != ENOENT) {
        (void)error_set(&err, errno, "remove %s", path);
        return command_fail(EXIT_NO, &err);
    }
    print_line("Not trusted: %s/" WORKSPACE_POLICY " can only tighten.", workspace);
    return 0;
}

static int pin(const char *workspace, bool ask)
{
    const struct options no_options = {0};
    SCOPED(diagnostics_free) struct diagnostics diagnostics = {0};
    scoped_sources sources = {0};
    const struct source *file = &sources.files[SOURCE_WORKSPACE];
    struct error err;
    int status;

    sources_open(&sources, &no_options, workspace, &diagnostics);
    if (diagnostics_to_error(&diagnostics, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (!file->text.present) {
        tell_user("there is no %s; `postern policy init` writes one", file->name);
        return EXIT_NO;
    }
    if (fork_reader(NULL, &status)) {
        become_reader();
        exit(command_flush(review(&sources, &err) < 0 ? command_fail(EXIT_USAGE, &err) : 0));
    }
    if (status != 0)
        return status;
    if (ask && !confirm("Trust it?")) {
        tell_user("nothing was changed");
        return EXIT_NO;
    }
    if (trust_pin(workspace, file->text.digest, &err) < 0)
        return command_fail(EXIT_NO, &err);
    print_line("Trusted until it changes (SHA-256 %s).", file->text.digest);
    return 0;
}

int policy_command_trust(int argc, char **argv)
{
    bool yes = false, revoke = false;
    const struct flag flags[] = {{"--yes", .on = &yes}, {"--revoke", .on = &revoke}, {0}};
    scoped_text workspace = NULL;
    struct error err;

    if (workspace_flags_parse(help, flags, argc, argv, &workspace, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return revoke ? revoke_pin(workspace) : pin(workspace, !yes && can_confirm());
}
