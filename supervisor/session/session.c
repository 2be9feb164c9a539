#include "supervisor/session/session.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/tree.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/network/network.h"
#include "supervisor/policy/live.h"
#include "supervisor/session/places.h"

static int choose_ask_mode(struct session *session, struct error *err)
{
    const enum ask_mode asked = session->options->ask;

    session->ask = asked == ASK_UNSET ? session->front_end.default_ask : asked;
    if (session->ask == ASK_SUSPEND && !session->front_end.can_suspend)
        return error_say(err, EINVAL, "--ask suspend needs an agent session that is stored; use --ask queue");
    if (session->ask != ASK_TERMINAL)
        return 0;

    scoped_fd terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (terminal < 0 && asked == ASK_TERMINAL)
        return error_say(err, EINVAL,
                         "--ask terminal needs a terminal, and there is none; use queue or never");
    if (terminal < 0)
        session->ask = ASK_NEVER;
    return 0;
}

static cJSON *describe_start(const struct session *session, bool resumed)
{
    const struct passwd *user = getpwuid(geteuid());
    scoped_text user_name = user ? text_copy(user->pw_name) : text_format("%u", geteuid());
    cJSON *fields = cJSON_CreateObject();
    struct utsname machine = {0};

    uname(&machine);
    json_set_text(fields, "workspace", session->workspace);
    json_set_text(fields, "user", user_name);
    json_set_text(fields, "run_as", session->options->user);
    json_set_text(fields, "machine", machine.nodename);
    json_set_text(fields, "mode", session->front_end.name);
    json_set_text(fields, "postern", POSTERN_VERSION);
    json_set_text(fields, "policy_hash", live_policy_hash(session->policy));
    if (session->options->staged)
        json_set_flag(fields, "staged", true);
    if (resumed)
        json_set_flag(fields, "resumed", true);
    return fields;
}

static int record_start(struct session *session, cJSON *fields, struct error *err)
{
    scoped_json record = NULL;

    json_set(fields, "walls", json_copy(sandbox_walls(session->main->sandbox)));
    if (audit_log_append(session->audit, "session.start", fields, AUDIT_SOON, &record, err) < 0)
        return error_result(err);
    session->started = true;
    if (session->front_end.on_record)
        session->front_end.on_record(session->front_end.context, record);
    return 0;
}

static int open_parts(struct session *session, bool resumed, struct error *err)
{
    const struct options *options = session->options;

    if (choose_ask_mode(session, err) < 0 || workspace_find(options->folder, &session->workspace, err) < 0 ||
        live_policy_load(options, session->workspace, &session->policy, err) < 0)
        return error_result(err);

    strings_add_all(&session->hidden_from_helpers, &session->private_paths);
    strings_add(&session->hidden_from_helpers, session->workspace);

    /* The zygote builds its namespaces while the rest is opened. */
    session->main = environment_new(session, "main", session->workspace, false);
    if (environment_start(session->main, err) < 0)
        return error_result(err);
    if (session->front_end.calls_at_once)
        environment_expect_call(session->main);
    audit_recover();

    scoped_json start = describe_start(session, resumed);

    if (audit_log_open(session->loop, session->id, &session->audit, err) < 0 ||
        approvals_open(session, &session->approvals, err) < 0 ||
        network_open(session, &session->network, err) < 0)
        return error_result(err);
    if (environment_make_ready(session->main, err) < 0 || record_start(session, start, err) < 0)
        return error_result(err);
    live_policy_follow(session->policy, session);
    return 0;
}

int session_open(const struct options *options, const struct front_end *front_end, const char *resume_id,
                 struct session **ret, struct error *err)
{
    struct session *session = NEW(struct session);

    session->loop = uv_default_loop();
    session->id = resume_id ? text_copy(resume_id) : session_new_id();
    session->folder = place_session(session->id);
    session->options = options;
    session->front_end = *front_end;
    strings_add(&session->private_paths, place_config());
    strings_add(&session->private_paths, place_state());
    strings_add(&session->private_paths, "/etc/postern");
    TAILQ_INIT(&session->environments);
    if (open_parts(session, resume_id != NULL, err) < 0) {
        scoped_text unused = resume_id ? NULL : text_copy(session->folder);
        struct error ignored;

        session_close(session, 0);
        if (unused)
            tree_remove(AT_FDCWD, unused, &ignored);
        return error_result(err);
    }
    *ret = session;
    return 0;
}

static bool record_end(struct session *session, int status)
{
    cJSON *fields = cJSON_CreateObject();

    json_set_integer(fields, "status", status);
    return session_record(session, "session.end", NULL, NULL, fields, AUDIT_SOON) == 0;
}

void session_close(struct session *session, int status)
{
    while (!TAILQ_EMPTY(&session->environments))
        environment_close(TAILQ_FIRST(&session->environments));
    approvals_close(TAKE(session->approvals));
    network_close(TAKE(session->network));
    live_policy_free(TAKE(session->policy));
    audit_log_close(session->audit, !session->started || record_end(session, status));
    strings_free(&session->private_paths);
    strings_free(&session->hidden_from_helpers);
    free(session->workspace);
    free(session->folder);
    free(session->id);
    free(session);
}

const struct policy *session_policy(const struct session *session)
{
    return live_policy_current(session->policy);
}

int session_record(struct session *session, const char *event, const struct environment *environment,
                   const struct call *call, cJSON *fields, enum audit_durability durability)
{
    scoped_json whole = cJSON_CreateObject();
    scoped_json record = NULL;
    struct error err;

    if (call)
        environment = call->environment;
    json_set_text(whole, "environment", environment ? environment->name : NULL);
    if (call) {
        json_set_text(whole, "call", call->id);
        json_set_text(whole, "agent", call->agent);
        json_set_text(whole, "step", call->step);
    }
    json_move_all(whole, fields);
    cJSON_Delete(fields);

    const int result = audit_log_append(session->audit, event, whole, durability, &record, &err);

    if (result < 0 && !session->audit_failing)
        session_notice(session, "%s; whatever can't be recorded is refused", err.text);
    session->audit_failing = result < 0;
    if (record && session->front_end.on_record)
        session->front_end.on_record(session->front_end.context, record);
    return result;
}

void session_notice(struct session *session, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    if (session->front_end.on_notice)
        session->front_end.on_notice(session->front_end.context, text);
    else
        tell_user("%s", text);
}
