#include "supervisor/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "common/listing.h"
#include "common/loop.h"
#include "common/work.h"
#include "state/audit_start.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/exec.h"
#include "supervisor/network/network.h"
#include "supervisor/sandbox/account.h"
#include "supervisor/settings/settings.h"

static int choose_ask_mode(enum ask_mode asked, struct approvals_spec *spec, struct error *err)
{
    if (asked != ASK_UNSET)
        spec->mode = asked;
    if (spec->mode == ASK_SUSPEND && !spec->can_suspend)
        return error_say(err, EINVAL, "--ask suspend needs an agent session that is stored; use --ask queue");
    if (spec->mode != ASK_TERMINAL)
        return 0;

    scoped_fd terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (terminal < 0 && asked == ASK_TERMINAL)
        return error_say(err, EINVAL,
                         "--ask terminal needs a terminal, and there is none; use queue or never");
    if (terminal < 0)
        spec->mode = ASK_NEVER;
    return 0;
}

static cJSON *describe_start(const struct options *options, const struct session_spec *spec)
{
    cJSON *fields = audit_describe_start(spec->mode);

    json_set_text(fields, "run_as", options->user);
    if (options->staged)
        json_set_flag(fields, "staged", true);
    if (spec->resume_id)
        json_set_flag(fields, "resumed", true);
    return fields;
}

struct opening {
    struct error *err;
    int result;
    bool is_over;
};

static void on_main_opened(void *context, const struct error *failure)
{
    struct opening *opening = context;

    opening->is_over = true;
    if (failure)
        *opening->err = *failure;
    opening->result = failure ? error_result(failure) : 0;
}

static void share_out(struct session *session, const struct options *options)
{
    const struct policy *policy = live_policy_current(session->policy);

    strings_add(&session->private_paths, place_config());
    strings_add(&session->private_paths, place_state());
    strings_add(&session->private_paths, "/etc/postern");
    if (policy->audit.signing_key)
        strings_add_owned(&session->private_paths, path_real(policy->audit.signing_key));
    strings_add_all(&session->hidden_from_models, &session->private_paths);
    strings_add(&session->hidden_from_models, session->workspace);
    session->environments.policy = policy;
    session->environments.staged = options->staged;
    session->environments.sandbox = (struct sandbox_spec){
        .private_paths = &session->private_paths, .user = options->user, .tmp_mb = policy->limits.tmp_mb};
    session->model_host = (struct model_host){.policy = policy, .sandbox = session->environments.sandbox};
    session->model_host.sandbox.private_paths = &session->hidden_from_models;
}

/* Nothing runs meanwhile, so this can wait for it. */
static void run_cli(const char *command, const char *argument)
{
    const struct helper_spec spec = {(const char *const[]){"postern-cli", command, argument, NULL},
                                     (const char *const[]){"HOME=", "XDG_", "SSH_AUTH_SOCK=", NULL}, true};
    scoped_fd helper = helper_start(&spec, NULL, &(struct error){0});

    if (helper >= 0)
        poll(&(struct pollfd){helper, POLLIN}, 1, -1);
}

static void recover_dead_sessions(void)
{
    scoped_text folder = place_live_marker("");
    scoped_strings marked = {0};
    size_t live = 0;

    (void)folder_list(AT_FDCWD, folder, &marked);
    while (live < marked.count && (strchr(marked.items[live], '.') || session_is_live(marked.items[live])))
        live++;
    if (live < marked.count)
        run_cli("--recover", NULL);
}

static int load_settings(const struct session *session, const struct options *options, struct error *err)
{
    const struct account *account = account_find(options->user, err);

    if (!account || settings_load(workspace_family(session->workspace), session->environments.policy,
                                  account->home, options->preset, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < settings_current()->warnings.count; i++)
        notice("%s", settings_current()->warnings.items[i]);
    return 0;
}

static int add_logins(struct network *network, struct error *err)
{
    const char *text = settings_current()->logins;
    scoped_json logins = NULL;

    return text && json_parse(text, strlen(text), &logins, err) < 0
               ? error_result(err)
               : network_add_logins(network, logins, err);
}

static int open_parts(struct session *session, const struct options *options, const struct session_spec *spec,
                      struct error *err)
{
    struct environments *environments = &session->environments;
    struct approvals_spec approvals = spec->approvals;
    struct opening opening = {err};

    approvals.is_resumed = spec->resume_id != NULL;
    approvals.guardian_host = &session->model_host;
    if (choose_ask_mode(options->ask, &approvals, err) < 0 ||
        workspace_find(options->folder, &session->workspace, err) < 0 ||
        live_policy_load(options, session->workspace, &session->policy, err) < 0 ||
        approvals_open(session->policy, &approvals, &environments->approvals, err) < 0)
        return error_result(err);
    share_out(session, options);

    const struct environment_spec first = {
        "main", session->workspace, false, spec->calls_at_once, on_main_opened, &opening};

    /* The survey searches while the settings are built. */
    if (network_open(session->policy, environments->approvals, &environments->network, err) < 0 ||
        environment_open(environments, &first, &session->main, err) < 0 ||
        load_settings(session, options, err) < 0 || environment_start(session->main, err) < 0)
        return error_result(err);
    /* The zygote builds its namespaces while the rest is opened. */
    if (spec->calls_at_once)
        environment_expect_call(session->main);
    recover_dead_sessions();

    scoped_json start = describe_start(options, spec);
    const struct policy *policy = live_policy_current(session->policy);

    audit_describe_policy(start, policy);
    json_set_text(start, "model", spec->has_model ? policy->agent.model : NULL);
    if (add_logins(environments->network, err) < 0 || recorder_open(err) < 0 ||
        recorder_protect(policy->audit.signing_key, policy->audit.syslog, err) < 0)
        return error_result(err);
    approvals_listen(environments->approvals);
    LOOP_UNTIL(opening.is_over && (opening.result < 0 || workspace_commit(session->main->files)));
    if (opening.result < 0)
        return opening.result;
    json_set_text(start, "workspace", session->workspace);
    if (*workspace_commit(session->main->files))
        json_set_text(start, "commit", workspace_commit(session->main->files));
    json_set_text(start, "policy_hash", live_policy_hash(session->policy));
    json_set(start, "walls", json_copy(sandbox_walls(session->main->sandbox)));
    if (record_event("session.start", NULL, NULL, TAKE(start)) < 0)
        return error_say(err, EIO, "nothing ran, because the audit log can't be written");
    session->started = true;
    live_policy_follow(session->policy, approvals.can_suspend);
    approvals_on_exec(environments->approvals, exec_adopt, environments);
    return 0;
}

int session_open(const struct options *options, const struct session_spec *spec, struct session **ret,
                 struct error *err)
{
    struct session *session = NEW(struct session);
    scoped_text id = spec->resume_id ? text_copy(spec->resume_id) : session_new_id();

    recorder_name_session(id);
    TAILQ_INIT(&session->environments.all);
    if (open_parts(session, options, spec, err) == 0) {
        *ret = session;
        return 0;
    }
    session_close(session, 0);
    if (!spec->resume_id)
        run_cli("--forget", id);
    return error_result(err);
}

static bool record_end(int status)
{
    cJSON *fields = cJSON_CreateObject();

    json_set_integer(fields, "status", status);
    return record_event("session.end", NULL, NULL, fields) == 0;
}

void session_close(struct session *session, int status)
{
    struct environments *environments = &session->environments;

    environments_close_all(environments);
    LOOP_UNTIL(TAILQ_EMPTY(&environments->all) && disk_is_idle());
    network_close(environments->network);
    approvals_close(environments->approvals);
    live_policy_free(session->policy);
    recorder_close(!session->started || record_end(status));
    strings_free(&session->private_paths);
    strings_free(&session->hidden_from_models);
    free(session->workspace);
    free(session);
}
