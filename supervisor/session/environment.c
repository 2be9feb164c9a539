#include "supervisor/session/environment.h"

#include <errno.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "policy/policy.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/network/network.h"
#include "supervisor/session/places.h"
#include "supervisor/session/review.h"

static void on_event(void *context, const char *event, const cJSON *fields, const char *message)
{
    struct environment *environment = context;

    if (event)
        session_record(environment->session, event, environment, NULL, json_copy(fields), AUDIT_SOON);
    if (message)
        session_notice(environment->session, "%s", message);
}

static void take_down(struct environment *environment)
{
    struct session *session = environment->session;

    if (environment->ready) {
        approvals_end_environment(session->approvals, environment);
        network_remove_environment(session->network, environment);
    }
    environment->ready = false;
    sandbox_close(TAKE(environment->sandbox));
}

static void on_lost(void *context, const struct error *why)
{
    struct environment *environment = context;
    cJSON *fields = cJSON_CreateObject();

    json_set_text(fields, "reason", why->text);
    session_record(environment->session, "environment.lost", environment, NULL, fields, AUDIT_SOON);
    take_down(environment);
}

struct sandbox_spec environment_base_spec(const struct session *session)
{
    return (struct sandbox_spec){
        .private_paths = &session->hidden_from_helpers,
        .user = session->options->user,
        .tmp_mb = session_policy(session)->limits.tmp_mb,
    };
}

int environment_rules(const struct environment *environment, const struct strings *write,
                      struct workspace_rules *ret, struct error *err)
{
    const struct policy *policy = session_policy(environment->session);

    /* Until the zygote has said otherwise, a broker is the likelier way. */
    *ret = (struct workspace_rules){.hide = policy->files.hide,
                                    .unhide = policy->files.unhide,
                                    .protect = policy->files.protect,
                                    .unprotect = policy->files.unprotect,
                                    .policies = policy->files.policies,
                                    .can_broker = !environment->ready ||
                                                  json_flag(sandbox_walls(environment->sandbox), "broker")};
    return sandbox_find_roots(environment->sandbox, write, &ret->roots, err);
}

void environment_expect_call(struct environment *environment)
{
    struct workspace_rules rules;

    if (environment_rules(environment, &session_policy(environment->session)->files.write, &rules,
                          &(struct error){0}) == 0)
        workspace_expect_call(environment->files, &rules);
    strings_free(&rules.roots);
}

struct environment *environment_new(struct session *session, const char *name, const char *workspace,
                                    bool own_home)
{
    struct environment *environment = NEW(struct environment);

    *environment = (struct environment){.session = session,
                                        .serial = ++session->serials,
                                        .name = text_copy(name),
                                        .workspace = text_copy(workspace),
                                        .own_home = own_home,
                                        .home_lock = -1};
    TAILQ_INIT(&environment->calls);
    TAILQ_INSERT_TAIL(&session->environments, environment, link);
    return environment;
}

static int open_files(struct environment *environment, const char *state, struct error *err)
{
    const struct session *session = environment->session;
    const uint64_t undo_mb = session_policy(session)->limits.undo_mb;
    scoped_text shared = place_broker_state();
    scoped_text session_state = place_environment(session->id, environment->name);
    const struct workspace_spec spec = {environment->workspace,
                                        place_home(),
                                        state,
                                        shared,
                                        session_state,
                                        session->id,
                                        session->options->staged,
                                        undo_mb ? undo_mb : DEFAULT_UNDO_MB,
                                        on_event,
                                        environment};

    return workspace_open(session->loop, &spec, &environment->files, err);
}

int environment_start(struct environment *environment, struct error *err)
{
    const struct session *session = environment->session;
    scoped_text state = place_workspace_state(environment->workspace);
    scoped_text home = environment->own_home || session->options->staged ? NULL : private_home_path(state);
    struct sandbox_spec spec = environment_base_spec(session);

    if (home && environment->home_lock < 0 &&
        (environment->home_lock = private_home_hold(state, environment->workspace, err)) < 0)
        return error_result(err);
    spec.workspace = environment->workspace;
    spec.home = home;
    spec.private_paths = &session->private_paths;
    spec.on_lost = on_lost;
    spec.context = environment;
    if (sandbox_start(session->loop, &spec, &environment->sandbox, err) < 0)
        return error_result(err);
    return environment->files ? 0 : open_files(environment, state, err);
}

int environment_make_ready(struct environment *environment, struct error *err)
{
    if (environment->ready)
        return 0;
    if (!environment->sandbox && environment_start(environment, err) < 0)
        return error_result(err);
    environment->ready = sandbox_wait_ready(environment->sandbox, err) == 0;
    if (environment->ready && network_add_environment(environment->session->network, environment, err) == 0)
        return 0;
    take_down(environment);
    return error_result(err);
}

/* The name becomes a folder's. */
static bool is_plain_name(const char *name)
{
    const size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:-");

    return length > 0 && length <= 80 && name[length] == '\0' && name[0] != '.';
}

int environment_open(struct session *session, const char *name, const char *workspace, bool own_home,
                     struct environment **ret, struct error *err)
{
    if (!is_plain_name(name))
        return error_say(err, EINVAL, "an environment's name has 1 to 80 letters, digits and _.:-");
    if (environment_find(session, name))
        return error_say(err, EINVAL, "there is already an environment called %s", name);

    struct environment *environment = environment_new(session, name, workspace, own_home);

    if (environment_make_ready(environment, err) < 0) {
        environment_close(environment);
        return error_result(err);
    }
    *ret = environment;
    return 0;
}

void environment_close(struct environment *environment)
{
    scoped_strings unheard = {0};

    while (!TAILQ_EMPTY(&environment->calls))
        call_close(TAILQ_FIRST(&environment->calls), CALL_CANCELLED, NULL);
    take_down(environment);
    workspace_close(environment->files);
    fd_drop(&environment->home_lock);
    TAILQ_REMOVE(&environment->session->environments, environment, link);
    refusals_drain(&environment->refusals, &unheard);
    free(environment->workspace);
    free(environment->name);
    free(environment);
}

struct environment *environment_find(const struct session *session, const char *name)
{
    struct environment *environment;

    TAILQ_FOREACH(environment, &session->environments, link)
        if (text_equal(environment->name, name))
            return environment;
    return NULL;
}
