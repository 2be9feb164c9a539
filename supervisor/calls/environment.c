#include "supervisor/calls/environment.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "state/places.h"
#include "state/review.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/call.h"
#include "supervisor/network/network.h"
#include "workspace/workspace.h"

static void on_event(void *environment, const char *event, const cJSON *fields, const char *message)
{
    if (event)
        record_event(event, environment, NULL, json_copy(fields));
    if (message)
        notice("%s", message);
}

static void take_down(struct environment *environment)
{
    if (environment->is_ready) {
        approvals_end_environment(environment->all->approvals, environment);
        network_remove_environment(environment->all->network, environment);
    }
    environment->is_ready = false;
    sandbox_close(TAKE(environment->sandbox));
}

/* `failure` is NULL if the sandbox stands. */
static void tell_waiting(struct environment *environment, const struct error *failure)
{
    struct call *call;

    TAILQ_FOREACH(call, &environment->calls, link)
        call_hear_of_sandbox(call, failure);
    if (environment->on_opened)
        TAKE(environment->on_opened)(environment->context, failure);
}

static void on_lost(void *context, const struct error *why)
{
    struct environment *environment = context;

    if (environment->is_ready) {
        cJSON *fields = cJSON_CreateObject();

        json_set_text(fields, "reason", why->text);
        record_event("environment.lost", environment, NULL, fields);
    }
    take_down(environment);
    tell_waiting(environment, why);
}

static void on_ready(void *context)
{
    struct environment *environment = context;
    struct error err;

    environment->is_ready = network_add_environment(environment->all->network, environment, &err) == 0;
    if (environment->is_ready)
        tell_waiting(environment, NULL);
    else
        on_lost(environment, &err);
}

int environment_rules(const struct environment *environment, const struct strings *write,
                      struct workspace_rules *ret, struct error *err)
{
    const struct policy *policy = environment->all->policy;

    /* Until the zygote has said otherwise, a broker is the likelier way. */
    *ret = (struct workspace_rules){.hide = policy->files.hide,
                                    .unhide = policy->files.unhide,
                                    .protect = policy->files.protect,
                                    .unprotect = policy->files.unprotect,
                                    .policies = policy->files.policies,
                                    .copies_all = json_flag(sandbox_walls(environment->sandbox), "copies"),
                                    .can_broker = !environment->is_ready ||
                                                  json_flag(sandbox_walls(environment->sandbox), "broker")};
    return sandbox_find_roots(environment->sandbox, write, &ret->roots, err);
}

void environment_expect_call(struct environment *environment)
{
    struct workspace_rules rules = {0};

    /* Root's staged layer can be made only once the zygote has said whether it must hold copies. */
    if ((!environment->all->staged || geteuid() != 0) &&
        environment_rules(environment, &environment->all->policy->files.write, &rules, &(struct error){0}) ==
            0)
        workspace_expect_call(environment->files, &rules);
    strings_free(&rules.roots);
}

static int open_files(struct environment *environment, bool calls_at_once, struct error *err)
{
    const uint64_t undo_mb = environment->all->policy->limits.undo_mb;
    scoped_text state = place_workspace_state(environment->workspace);
    scoped_text shared = place_broker_state();
    scoped_text session_state = place_environment(recorder_session(), environment->name);
    const struct workspace_spec spec = {.path = environment->workspace,
                                        .user_home = place_home(),
                                        .state = state,
                                        .shared = shared,
                                        .session_state = session_state,
                                        .session = recorder_session(),
                                        .staged = environment->all->staged,
                                        .undo_mb = undo_mb ? undo_mb : DEFAULT_UNDO_MB,
                                        .on_event = on_event,
                                        .context = environment,
                                        .hide = calls_at_once ? &environment->all->policy->files.hide : NULL};

    return workspace_open(&spec, &environment->files, err);
}

int environment_start(struct environment *environment, struct error *err)
{
    if (environment->sandbox)
        return 0;

    scoped_text state = place_workspace_state(environment->workspace);
    scoped_text home = environment->own_home || environment->all->staged ? NULL : private_home_path(state);
    struct sandbox_spec spec = environment->all->sandbox;

    if (home && environment->home_lock < 0 &&
        (environment->home_lock = private_home_hold(state, environment->workspace, err)) < 0)
        return error_result(err);
    spec.workspace = environment->workspace;
    spec.home = home;
    spec.on_ready = on_ready;
    spec.on_lost = on_lost;
    spec.context = environment;
    return sandbox_start(&spec, &environment->sandbox, err);
}

/* The name becomes a folder's. */
static bool is_plain_name(const char *name)
{
    const size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:-");

    return length > 0 && length <= 80 && name[length] == '\0' && name[0] != '.';
}

int environment_open(struct environments *environments, const struct environment_spec *spec,
                     struct environment **ret, struct error *err)
{
    if (!is_plain_name(spec->name))
        return error_say(err, EINVAL, "an environment's name has 1 to 80 letters, digits and _.:-");
    if (environment_find(environments, spec->name))
        return error_say(err, EINVAL, "there is an environment %s already", spec->name);

    struct environment *environment = NEW(struct environment);

    *environment = (struct environment){.serial = ++environments->serials,
                                        .name = text_copy(spec->name),
                                        .workspace = text_copy(spec->workspace),
                                        .all = environments,
                                        .home_lock = -1,
                                        .own_home = spec->own_home,
                                        .on_opened = spec->on_opened,
                                        .context = spec->context};
    approvals_distrust(environments->approvals, spec->workspace);
    TAILQ_INIT(&environment->calls);
    TAILQ_INSERT_TAIL(&environments->all, environment, link);
    return open_files(*ret = environment, spec->calls_at_once, err);
}

static void environment_free(void *context)
{
    struct environment *environment = context;
    scoped_strings unheard = {0};

    fd_drop(&environment->home_lock);
    TAILQ_REMOVE(&environment->all->all, environment, link);
    refusals_drain(&environment->refusals, &unheard);
    free(environment->workspace);
    free(environment->name);
    free(environment);
}

static void close_if_empty(struct environment *environment)
{
    if (!environment->is_closing || !TAILQ_EMPTY(&environment->calls))
        return;
    take_down(environment);
    if (environment->files)
        workspace_close(environment->files, environment_free);
    else
        environment_free(environment);
}

void environment_close(struct environment *environment)
{
    struct call *call;

    if (environment->is_closing)
        return;
    environment->is_closing = true;
    environment->on_opened = NULL;
    TAILQ_FOREACH(call, &environment->calls, link)
        call_close(call, CALL_CANCELLED);
    close_if_empty(environment);
}

void environments_close_all(struct environments *environments)
{
    for (struct environment *environment = TAILQ_FIRST(&environments->all), *next; environment;
         environment = next) {
        next = TAILQ_NEXT(environment, link);
        environment_close(environment);
    }
}

void environment_remove_call(struct call *call)
{
    TAILQ_REMOVE(&call->environment->calls, call, link);
    close_if_empty(call->environment);
}

struct environment *environment_find(const struct environments *environments, const char *name)
{
    struct environment *environment;

    TAILQ_FOREACH(environment, &environments->all, link)
        if (!environment->is_closing && text_equal(environment->name, name))
            return environment;
    return NULL;
}
