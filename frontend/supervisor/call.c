#include "frontend/supervisor/call.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/fd.h"
#include "common/map.h"
#include "common/shorten.h"
#include "common/status.h"
#include "frontend/supervisor/link.h"
#include "policy/script.h"

/* Even with every byte escaped, these two stay within what the supervisor takes. */
enum {
    SHOWN_BYTES_MAX = 256 * 1024,
    EVIDENCE_BYTES_MAX = 2 * 1024 * 1024,
};

static struct map calls; /* By number. */

static cJSON *about(const struct call *call, const char *type, cJSON *fields)
{
    fields = fields ? fields : cJSON_CreateObject();
    json_set_text(fields, "type", type);
    json_set_integer(fields, "call", call->number);
    return fields;
}

static void read_fds(const cJSON *news, int ret_fds[3])
{
    for (int i = 0; i < 3; i++) {
        const cJSON *fd = cJSON_GetArrayItem(json_get(news, "fds"), i);

        ret_fds[i] = fd ? fd->valueint : -1;
    }
}

static void note_end(struct call *call, const cJSON *news)
{
    call->has_ended = true;
    call->status = (int)json_integer(news, "status", EXIT_NOTHING_RAN);
    json_get_strings(news, "notes", &call->notes);
}

static const char *why_not_started(const cJSON *news)
{
    return news ? json_text_or(news, "error", "the call was ended before it began")
                : "the supervisor has gone";
}

static void on_news(UNUSED void *context, const cJSON *news)
{
    const int64_t number = json_integer(news, "call", 0);
    struct call *call = map_find(&calls, &number, sizeof number);
    int fds[3];

    read_fds(news, fds);
    if (!call) {
        for (int i = 0; i < 3; i++)
            fd_drop(&fds[i]);
    } else if (text_equal(json_text(news, "type"), "call.verdict")) {
        call->on_verdict(call->context, news);
    } else if (text_equal(json_text(news, "type"), "call.started")) {
        TAKE(call->on_start)(call->context, fds, NULL);
    } else {
        note_end(call, news);
        if (call->on_start)
            TAKE(call->on_start)(call->context, NULL, why_not_started(news));
        else if (call->on_exit)
            call->on_exit(call->context, call->status);
    }
}

static void set_label(cJSON *fields, const char *key, const char *text)
{
    scoped_text label = text ? utf8_repair(text, strnlen(text, LABEL_MAX)) : NULL;

    json_set_text(fields, key, label);
}

struct call *call_open(const char *environment, const struct call_origin *origin)
{
    static int64_t numbers;
    struct call *call = NEW(struct call);

    *call = (struct call){++numbers, text_copy(origin->tool), text_copy(origin->agent), .status = -1};
    map_store(&calls, &call->number, sizeof call->number, call);
    supervisor_listen("call.verdict", on_news, NULL);
    supervisor_listen("call.started", on_news, NULL);
    supervisor_listen("call.ended", on_news, NULL);

    scoped_text command = text_shorten(origin->command ? origin->command : "", SHOWN_BYTES_MAX);
    cJSON *open = about(call, "call.open", NULL);

    json_set_text(open, "environment", environment);
    json_set_text(open, "command", command);
    set_label(open, "tool", origin->tool);
    set_label(open, "id", origin->id);
    set_label(open, "agent", origin->agent);
    set_label(open, "step", origin->step);
    set_label(open, "arguments_digest", origin->arguments_digest);

    scoped_text evidence = cJSON_IsObject(origin->evidence) ? json_print(origin->evidence) : NULL;

    if (evidence && strlen(evidence) <= EVIDENCE_BYTES_MAX)
        json_set(open, "evidence", json_copy(origin->evidence));
    supervisor_tell(open);
    return call;
}

void call_ask_command(struct call *call, const char *text)
{
    const struct script_match match = script_match(json_get(session_facts(), "command_rules"), text);
    cJSON *ask = about(call, "call.ask", NULL);

    json_set_text(ask, "script", text);
    json_set_integer(ask, "rule", match.rule);
    json_set_flag(ask, "is_unclear", match.is_unclear);
    supervisor_tell(ask);
}

void call_ask_permission(struct call *call, cJSON *wishes)
{
    supervisor_tell(about(call, "call.permit", wishes));
}

int call_begin(struct call *call, struct error *err)
{
    return supervisor_ask(about(call, "call.begin", NULL), NULL, err);
}

void call_start(struct call *call, cJSON *fields, call_start_handler *on_start)
{
    call->on_start = on_start;
    supervisor_tell(about(call, "call.launch", fields));
}

int call_launch(struct call *call, cJSON *fields, int ret_fds[3], struct error *err)
{
    call_start(call, fields, NULL);

    scoped_json news = supervisor_await_news_of(call->number);

    read_fds(news, ret_fds);
    if (ret_fds[0] >= 0)
        return 0;
    note_end(call, news);
    return error_say(err, EIO, "%s", why_not_started(news));
}

void call_kill(struct call *call)
{
    supervisor_tell(about(call, "call.kill", NULL));
}

static void ask_for_notes(struct call *call, cJSON *request, struct strings *lines)
{
    scoped_message reply = {0};

    if (call->has_ended)
        cJSON_Delete(request);
    else
        supervisor_ask(request, &reply, &(struct error){0});
    json_get_strings(reply.body, "notes", &call->notes);
    if (lines)
        strings_add_all(lines, &call->notes);
    strings_free(&call->notes);
}

void call_drain_notes(struct call *call, struct strings *lines)
{
    ask_for_notes(call, about(call, "call.notes", NULL), lines);
}

void call_close(struct call *call, enum call_end why, struct strings *notes)
{
    cJSON *request = about(call, "call.close", NULL);

    json_set_integer(request, "why", why);
    json_set_integer(request, "status", call->status);
    ask_for_notes(call, request, notes);
    map_delete(&calls, &call->number, sizeof call->number);
    free(call->tool);
    free(call->agent);
    free(call);
}
