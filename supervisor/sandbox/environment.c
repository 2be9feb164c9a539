#include "supervisor/sandbox/environment.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/settings/settings.h"

struct zygote_request {
    sandbox_socket_handler *on_answer; /* NULL once it is cancelled. */
    void *context;
    TAILQ_ENTRY(zygote_request) link;
};

/* The zygote that sandbox_start_early started, until an environment takes it. */
static pid_t early_zygote;
static int early_socket = -1;

/* It gets no terminal, variable or pipe of the user's, because an init inherits whatever the zygote has. */
static int start_zygote(const char *role, pid_t *ret, struct error *err)
{
    *ret = early_zygote;
    if (early_socket >= 0)
        return fd_take(&early_socket);
    return helper_start(&(struct helper_spec){(const char *[]){"postern-sandbox", role, NULL}}, ret, err);
}

void sandbox_start_early(void)
{
    early_socket = start_zygote("early", &early_zygote, &(struct error){0});
}

static void on_channel_end(void *context, const struct error *why)
{
    struct sandbox *sandbox = context;
    struct error err = *why;

    if (!sandbox->walls)
        (void)error_wrap(&err, "build the sandbox");
    else if (why->code == ECONNRESET)
        error_record(&err, ERROR_AS_WRITTEN, ECONNRESET, "the sandbox's process, postern-sandbox, ended");
    kill(sandbox->zygote, SIGKILL);
    channel_close(TAKE(sandbox->channel));
    timer_stop(sandbox->deadline);
    sandbox_drop_calls(sandbox, true);
    sandbox->on_lost(sandbox->context, &err);
}

static void on_deadline(void *sandbox)
{
    on_channel_end(sandbox, &(struct error){ETIMEDOUT, "postern-sandbox did not answer"});
}

static int on_ready(void *context, struct message *ready, UNUSED struct error *err)
{
    struct sandbox *sandbox = context;

    sandbox->walls = json_copy(json_get(ready->body, "walls"));
    if (ready->fd_count > 0)
        sandbox->capture_listener = fd_take(&ready->fds[0]);
    timer_stop(sandbox->deadline);
    channel_set_state(sandbox->channel, STATE_READY);
    sandbox->on_ready(sandbox->context);
    return 0;
}

int sandbox_read_failure(const struct message *failed, struct error *err)
{
    return error_say(err, (int)json_integer(failed->body, "code", EIO), "%s",
                     json_text_or(failed->body, "text", ""));
}

/* A failure that answers no request is the zygote's last word. */
static int on_answer_message(void *context, struct message *message, struct error *err)
{
    struct sandbox *sandbox = context;
    SCOPED(pointer_drop) struct zygote_request *request = TAILQ_FIRST(&sandbox->requests);
    const bool failed = text_equal(message->type, "failed") && sandbox_read_failure(message, err) < 0;

    if (!request)
        return failed ? error_result(err) : error_say(err, EPROTO, "postern-sandbox answered out of turn");
    TAILQ_REMOVE(&sandbox->requests, request, link);
    if (TAILQ_EMPTY(&sandbox->requests))
        timer_stop(sandbox->deadline);
    else
        timer_start(sandbox->deadline, ANSWER_TIMEOUT_MS);
    if (request->on_answer)
        request->on_answer(request->context, message->fd_count ? fd_take(&message->fds[0]) : -1,
                           failed ? err : NULL);
    return 0;
}

static int plan_workspace(struct sandbox *sandbox, const struct sandbox_spec *spec,
                          struct environment_plan *plan, struct error *err)
{
    const struct buffer *files = &settings_current()->home_files;

    if (off_limits_check(&sandbox->off_limits, spec->workspace, err) < 0)
        return error_wrap(err, "the workspace");
    if (spec->home && folder_make(AT_FDCWD, spec->home, 0700, err) < 0)
        return error_result(err);
    plan->home = spec->home ? path_real(spec->home) : NULL; /* The zygote follows no link. */
    buffer_append(&plan->home_files, buffer_text(files), files->length);
    plan->workspace = text_copy(spec->workspace);
    return 0;
}

static int order_environment(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err)
{
    static const struct channel_route routes[] = {{"ready", on_ready},
                                                  {"socket", on_answer_message},
                                                  {"covered", on_answer_message},
                                                  {"failed", on_answer_message},
                                                  {0}};
    static const char *const system_folders[] = {SYSTEM_FOLDERS};
    const struct account *account = sandbox->account = account_find(spec->user, err);
    const int socket = account ? start_zygote(NULL, &sandbox->zygote, err) : error_result(err);

    if (socket < 0)
        return socket;
    sandbox->channel = boundary_open(&zygote_boundary, socket, routes, on_channel_end, sandbox);
    off_limits_init(&sandbox->off_limits, account, spec->private_paths);

    SCOPED(environment_plan_free)
    struct environment_plan plan = {.identity = account->kind,
                                    .uid = account->uid,
                                    .gid = account->gid,
                                    .user = text_copy(account->name),
                                    .inner_home = text_copy(account->home),
                                    .tmp_mb = spec->tmp_mb ? spec->tmp_mb : SANDBOX_DEFAULT_TMP_MB};

    if (spec->workspace && plan_workspace(sandbox, spec, &plan, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < ARRAY_COUNT(system_folders); i++) {
        scoped_text real = realpath(system_folders[i], NULL);

        if (real)
            strings_add(&sandbox->system, real);
    }

    const int packed = environment_plan_pack(&plan, err);

    return packed < 0 ? packed : channel_send_fds(sandbox->channel, json_typed("environment"), &packed, 1);
}

int sandbox_start(const struct sandbox_spec *spec, struct sandbox **ret, struct error *err)
{
    struct sandbox *sandbox = NEW(struct sandbox);
    scoped_text libexec = libexec_path("");

    *sandbox = (struct sandbox){.workspace = text_copy(spec->workspace),
                                .helpers = path_real(libexec),
                                .deadline = timer_new(uv_default_loop(), on_deadline, sandbox),
                                .capture_listener = -1,
                                .on_ready = spec->on_ready,
                                .on_lost = spec->on_lost,
                                .context = spec->context};
    TAILQ_INIT(&sandbox->requests);
    if (order_environment(sandbox, spec, err) < 0) {
        sandbox_close(sandbox);
        return error_result(err);
    }
    timer_start(sandbox->deadline, ANSWER_TIMEOUT_MS);
    *ret = sandbox;
    return 0;
}

const cJSON *sandbox_walls(const struct sandbox *sandbox)
{
    return sandbox->walls;
}

int sandbox_capture_listener(const struct sandbox *sandbox)
{
    return sandbox->capture_listener;
}

void sandbox_ask(struct sandbox *sandbox, cJSON *body, int plan, sandbox_socket_handler *on_answer,
                 void *context)
{
    struct zygote_request *request = NEW(struct zygote_request);

    *request = (struct zygote_request){on_answer, context};
    if (TAILQ_EMPTY(&sandbox->requests))
        timer_start(sandbox->deadline, ANSWER_TIMEOUT_MS);
    TAILQ_INSERT_TAIL(&sandbox->requests, request, link);
    channel_send_fds(sandbox->channel, body, &plan, plan >= 0);
}

void sandbox_cancel(struct sandbox *sandbox, const void *context)
{
    struct zygote_request *request;

    TAILQ_FOREACH(request, &sandbox->requests, link)
        if (request->context == context)
            request->on_answer = NULL;
}

void sandbox_socket(struct sandbox *sandbox, const char *address, uint16_t port, bool listens,
                    sandbox_socket_handler *on_socket, void *context)
{
    scoped_text number = text_format("%u", port);
    cJSON *request = json_typed("socket");

    json_set_text(request, "address", address);
    json_set_text(request, "port", number);
    json_set_flag(request, "listens", listens);
    sandbox_ask(sandbox, request, -1, on_socket, context);
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_drop_calls(sandbox, false);
    for (struct zygote_request *request = TAILQ_FIRST(&sandbox->requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        free(request);
    }
    channel_close(sandbox->channel);
    timer_close(sandbox->deadline);
    fd_drop(&sandbox->capture_listener);
    helper_release(sandbox->zygote);
    cJSON_Delete(sandbox->walls);
    strings_free(&sandbox->off_limits.private_paths);
    strings_free(&sandbox->system);
    free(sandbox->helpers);
    free(sandbox->workspace);
    free(sandbox);
}

pid_t sandbox_zygote(const struct sandbox *sandbox)
{
    return sandbox->zygote;
}
