/* The front end's calls. What runs is built here from what was recorded, so the two can't differ. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "common/work.h"
#include "frontend/frontend.h"
#include "supervisor/calls/call.h"
#include "supervisor/frontend/paths.h"
#include "supervisor/frontend/rights.h"
#include "supervisor/frontend/state.h"

enum {
    CALLS_MAX = 1024,
    OPEN_BYTES_MAX = 4 * 1024 * 1024,
};

/* These only list names for the front end, so they can write nothing and are not recorded. */
static const char *const listing_tools[] = {INSTRUCTIONS_TOOL, PATHS_TOOL, NULL};

enum stage {
    STAGE_NEW,
    STAGE_ASKING,
    STAGE_ALLOWED, /* The command rules have allowed its own command. */
    STAGE_SETTLED, /* It can start no process, or no other. */
};

struct served_call {
    struct frontend *frontend;
    int64_t number;
    struct call *call; /* NULL once it has closed while its paths are being resolved. */
    enum stage stage;
    bool asks_about_itself, owes_reply, is_resolving;
    struct ask_waiter *waiter;

    /* For call.permit. */
    cJSON *request;
    char *workspace;
    struct file_rights paths;
    int result;
    struct error err;
};

static void served_call_free(struct served_call *served)
{
    cJSON_Delete(served->request);
    free(served->workspace);
    file_rights_free(&served->paths);
    free(served);
}

static cJSON *news_of(const struct served_call *served, const char *type)
{
    cJSON *message = json_typed(type);

    json_set_integer(message, "call", served->number);
    return message;
}

static void on_closed(void *context, int status, const struct strings *notes, const char *failure)
{
    struct served_call *served = context;
    cJSON *news = news_of(served, "call.ended");

    approvals_hang_up(TAKE(served->waiter));
    json_set_integer(news, "status", status);
    json_set_strings(news, "notes", notes);
    json_set_text(news, "error", failure);
    if (served->owes_reply)
        frontend_reply(served->frontend, news, NULL);
    else
        frontend_send(served->frontend, news);
    map_delete(&served->frontend->calls, &served->number, sizeof served->number);
    served->call = NULL;
    if (!served->is_resolving)
        served_call_free(served);
}

/* NULL if it has closed, which the front end may not have heard yet. */
static struct served_call *call_named(const struct frontend *frontend, const struct message *message)
{
    const int64_t number = json_integer(message->body, "call", 0);

    return map_find(&frontend->calls, &number, sizeof number);
}

static int out_of_turn(const struct message *message, struct error *err)
{
    return error_say(err, EPROTO, "%s came out of turn", message->type);
}

int on_call_open(void *context, struct message *message, struct error *err)
{
    struct frontend *frontend = context;
    const cJSON *body = message->body;
    struct environment *environment =
        environment_find(&frontend->session->environments, json_text(body, "environment"));
    scoped_text whole = json_print(body);

    if (!environment || strlen(whole) > OPEN_BYTES_MAX || call_named(frontend, message) ||
        frontend->calls.count == CALLS_MAX)
        return out_of_turn(message, err);

    struct served_call *served = NEW(struct served_call);
    const struct call_origin origin = {.id = json_text(body, "id"),
                                       .tool = json_text(body, "tool"),
                                       .command = json_text(body, "command"),
                                       .agent = json_text(body, "agent"),
                                       .step = json_text(body, "step"),
                                       .evidence = json_get(body, "evidence"),
                                       .arguments_digest = json_text(body, "arguments_digest"),
                                       .is_unrecorded =
                                           text_is_one_of(json_text(body, "tool"), listing_tools),
                                       .on_closed = on_closed,
                                       .context = served};

    *served = (struct served_call){frontend, json_integer(body, "call", 0), call_open(environment, &origin)};
    map_store(&frontend->calls, &served->number, sizeof served->number, served);
    return 0;
}

/* ---- Asks */

static void on_verdict(void *context, const struct approval *approval)
{
    struct served_call *served = context;
    cJSON *verdict = news_of(served, "call.verdict");

    served->waiter = NULL;
    if (served->stage == STAGE_ASKING)
        served->stage = approval->allowed && served->asks_about_itself ? STAGE_ALLOWED : STAGE_SETTLED;
    if (!approval->allowed)
        file_rights_free(&served->paths);
    rights_grant(served->frontend->rights, served->call->agent, &served->paths);
    json_set_flag(verdict, "allowed", approval->allowed);
    json_set_text(verdict, "outcome", approval->outcome);
    json_set_text(verdict, "by", approval->by);
    json_set_text(verdict, "reason", approval->reason);
    json_set_strings(verdict, "read", &served->paths.read);
    json_set_strings(verdict, "write", &served->paths.write);
    frontend_send(served->frontend, verdict);
}

int on_call_ask(void *frontend, struct message *message, struct error *err)
{
    struct served_call *served = call_named(frontend, message);
    const char *text = json_text(message->body, "script");
    const struct script_match match = {json_integer(message->body, "rule", -1),
                                       json_flag(message->body, "is_unclear")};

    if (!served || served->stage != STAGE_NEW)
        return out_of_turn(message, err);
    served->stage = STAGE_ASKING;
    served->asks_about_itself = text_equal(text, served->call->command);
    served->waiter = approvals_ask_script(served->call->environment->all->approvals, served->call, text,
                                          match, on_verdict, served);
    return 0;
}

static void resolve_paths(void *context)
{
    struct served_call *served = context;

    served->result = wished_paths_resolve(served->request, served->workspace, &served->paths, &served->err);
}

static void on_resolved(void *context)
{
    struct served_call *served = context;
    scoped_strings hosts = {0};

    served->is_resolving = false;
    if (!served->call) {
        served_call_free(served);
    } else if (served->result < 0 ||
               wished_paths_check(served->call->environment, &served->paths, &served->err) < 0) {
        cJSON *verdict = news_of(served, "call.verdict");

        json_set_text(verdict, "error", served->err.text);
        frontend_send(served->frontend, verdict);
    } else {
        const struct permission_request request = {served->call, json_text(served->request, "reason"), &hosts,
                                                   &served->paths.read, &served->paths.write};

        json_get_strings(served->request, "hosts", &hosts);
        served->waiter =
            approvals_ask_permission(served->call->environment->all->approvals, &request, on_verdict, served);
    }
}

int on_call_permit(void *frontend, struct message *message, struct error *err)
{
    struct served_call *served = call_named(frontend, message);

    if (!served || served->stage != STAGE_NEW)
        return out_of_turn(message, err);
    served->stage = STAGE_ASKING;
    served->is_resolving = true;
    served->request = TAKE(message->body);
    served->workspace = text_copy(served->call->environment->workspace);
    served->result = error_say(&served->err, EAGAIN, "no thread could be started");
    work_start(resolve_paths, on_resolved, served);
    return 0;
}

/* ---- Running */

int on_call_begin(void *frontend, struct message *message, struct error *err)
{
    const struct served_call *served = call_named(frontend, message);

    if (!served || served->stage == STAGE_ASKING)
        return out_of_turn(message, err);
    frontend_owe_reply(frontend);
    frontend_reply(frontend, NULL, call_begin(served->call, err) < 0 ? err : NULL);
    return 0;
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    struct served_call *served = context;
    const bool on_terminal = ends->terminal >= 0;
    const size_t pipes = ends->stdio[STDERR_FILENO] < 0 ? 2 : 3;

    if (text_equal(served->call->tool, MCP_SERVER_TOOL)) /* It lasts for the session. */
        time_limit_pause(&served->call->time_limit);
    frontend_send_fds(served->frontend, news_of(served, "call.started"),
                      on_terminal ? &ends->terminal : ends->stdio, on_terminal ? 1 : pipes);
}

static void plan_shell(const char *script, const cJSON *request, struct sandbox_call_spec *spec,
                       struct strings *argv)
{
    const bool tty = json_flag(request, "tty");

    if (json_flag(request, "no_pager")) {
        strings_add(argv, "/usr/bin/env");
        strings_add(argv, "PAGER=cat");
        strings_add(argv, "GIT_PAGER=cat");
    }
    strings_add(argv, access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    strings_add(argv, "-c");
    strings_add(argv, script);
    *spec = (struct sandbox_call_spec){.workdir = json_text(request, "workdir"),
                                       .on_terminal = {tty, tty, tty},
                                       .window = {.ws_row = 40, .ws_col = 120},
                                       .merge_output = !tty};
}

/* The call has the server's name. A header's value goes in a variable, since anyone can read arguments. */
static void plan_mcp_server(const struct call *call, struct sandbox_call_spec *spec, struct strings *argv)
{
    const struct policy *policy = call->environment->all->policy;

    for (size_t i = 0; i < policy->agent.mcp_server_count; i++) {
        const struct policy_mcp_server *server = &policy->agent.mcp_servers[i];
        scoped_text quoted = server->url ? NULL : shell_quote((const char *const *)server->command.items);

        if (!text_equal(server->name, call->id) || !text_equal(quoted ? quoted : server->url, call->command))
            continue;
        spec->helper = server->url != NULL;
        spec->set_variables = server->url ? &server->headers : &server->env;
        strings_add_all(argv, server->url
                                  ? &(struct strings){(char *[]){"postern-http", "mcp", server->url}, 3}
                                  : &server->command);
        for (char **header = server->headers.items; header && *header; header++)
            strings_add_owned(argv, text_copy_part(*header, strcspn(*header, "=")));
    }
}

/* Leaves `argv` empty if the call may start nothing. */
static void plan_launch(const struct served_call *served, const cJSON *request,
                        struct sandbox_call_spec *spec, struct strings *argv)
{
    static const char *const helper_tools[] = {"read_file",   "write_file",      "edit_file",
                                               "apply_patch", "fetch",           "search",
                                               PATHS_TOOL,    INSTRUCTIONS_TOOL, NULL};
    const struct call *call = served->call;

    if (served->stage == STAGE_ALLOWED && text_equal(call->tool, "shell")) {
        plan_shell(call->command, request, spec, argv);
    } else if (served->stage == STAGE_NEW && text_equal(call->tool, MCP_SERVER_TOOL)) {
        plan_mcp_server(call, spec, argv);
    } else if (served->stage == STAGE_NEW && text_equal(call->tool, RELAYED_TOOL) &&
               text_equal(call->command, json_text(served->frontend->start, "relayed"))) {
        strings_add_all(argv, &served->frontend->options->words);
        spec->workdir = json_text(request, "workdir");
    } else if (served->stage == STAGE_NEW && text_is_one_of(call->tool, helper_tools)) {
        spec->helper = true;
        strings_add(argv, text_equal(call->tool, "fetch") ? "postern-http" : "postern-tool");
        strings_add(argv, text_equal(call->tool, "read_file") && json_flag(request, "whole_file")
                              ? "read_whole_file"
                              : call->tool);
    }
    spec->argv = (const char *const *)argv->items;
    spec->read_only_workspace = json_flag(request, "plan") || text_is_one_of(call->tool, listing_tools);
}

int on_call_launch(void *context, struct message *message, struct error *err)
{
    struct frontend *frontend = context;
    struct served_call *served = call_named(frontend, message);
    const int64_t seconds = json_integer(message->body, "timeout_seconds", 0);
    SCOPED(file_rights_free) struct file_rights rights = {0};
    struct call_launch launch = {
        .rights = &rights, .timeout_seconds = (uint64_t)seconds, .on_start = on_start};
    scoped_strings argv = {0};

    if (served)
        plan_launch(served, message->body, &launch.sandbox, &argv);
    if (!served || argv.count == 0 || seconds < 0)
        return out_of_turn(message, err);
    served->stage = STAGE_SETTLED;
    rights_narrow(frontend->rights, served->call->agent, message->body, &rights);
    call_launch(served->call, &launch);
    return 0;
}

int on_call_kill(void *frontend, struct message *message, UNUSED struct error *err)
{
    const struct served_call *served = call_named(frontend, message);

    if (served)
        call_signal(served->call, SIGKILL);
    return 0;
}

int on_call_notes(void *frontend, struct message *message, UNUSED struct error *err)
{
    const struct served_call *served = call_named(frontend, message);
    cJSON *reply = cJSON_CreateObject();
    scoped_strings notes = {0};

    if (served)
        call_drain_notes(served->call, &notes);
    json_set_strings(reply, "notes", &notes);
    frontend_owe_reply(frontend);
    frontend_reply(frontend, reply, NULL);
    return 0;
}

int on_call_close(void *frontend, struct message *message, struct error *err)
{
    struct served_call *served = call_named(frontend, message);
    const int64_t why = json_integer(message->body, "why", 0),
                  status = json_integer(message->body, "status", -1);

    if (why < CALL_ABANDONED || why > CALL_SUSPENDED)
        return out_of_turn(message, err);
    frontend_owe_reply(frontend);
    if (!served) {
        frontend_reply(frontend, NULL, NULL);
        return 0;
    }
    if (status >= 0)
        call_set_status(served->call, status != 0);
    served->owes_reply = true;
    call_close(served->call, (enum call_end)why);
    return 0;
}
