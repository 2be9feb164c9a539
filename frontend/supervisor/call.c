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

static void on_news(UNUSED void *context, const cJSON *news)
{
    const int64_t number = json_integer(news, "call", 0);
    struct call *call = map_find(&calls, &number, sizeof number);

    if (call && text_equal(json_text(news, "type"), "call.verdict")) {
        call->on_verdict(call->context, news);
    } else if (call) {
        call->has_ended = true;
        json_get_strings(news, "notes", &call->notes);
        if (call->on_exit)
            call->on_exit(call->context, (int)json_integer(news, "status", EXIT_NOTHING_RAN));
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

int call_launch(struct call *call, cJSON *fields, int ret_fds[3], struct error *err)
{
    scoped_message reply = {0};

    call->has_ended = supervisor_ask(about(call, "call.launch", fields), &reply, err) < 0;
    if (call->has_ended) {
        call->status = (int)json_integer(reply.body, "status", -1);
        return error_result(err);
    }
    call->has_ended = reply.fd_count == 0;
    for (size_t i = 0; i < 3; i++)
        ret_fds[i] = i < reply.fd_count ? fd_take(&reply.fds[i]) : -1;
    return call->has_ended ? error_say(err, ECANCELED, "the call was ended before it began") : 0;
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
