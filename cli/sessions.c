/* `postern sessions`. Distrusts: each summary, which the agent process wrote. */
#include <stdio.h>
#include <string.h>

#include "agent/agent.h"
#include "cli/commands.h"
#include "cli/confined.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/line_reader.h"
#include "common/status.h"
#include "state/audit_log.h"
#include "state/launch.h"
#include "state/places.h"

static const char help[] =
    "Usage: postern sessions [--agent] [--json]\n"
    "\n"
    "Lists sessions, oldest first. A status is running, ended (a session without an agent's history), or how\n"
    "the last turn ended: completed, failed, cancelled, suspended or crashed.\n"
    "\n"
    "  --agent  only those that `postern resume` can continue\n"
    "  --json   one object a line\n"
    "\n"
    "Examples\n"
    "  postern sessions --agent\n"
    "  postern sessions --json | jq -r 'select(.status == \"suspended\") | .session'\n";

static cJSON *parse_or_null(const char *text, size_t length)
{
    cJSON *value = NULL;
    struct error ignored;

    return json_parse(text, length, &value, &ignored) < 0 ? NULL : value;
}

static cJSON *read_summary(int folder)
{
    scoped_fd file =
        openat(folder, "agent/" AGENT_SUMMARY_FILE, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    scoped_buffer text = {0};

    if (file < 0 || fd_read_all(file, AGENT_SUMMARY_BYTES_MAX, &text) < 0)
        return NULL;
    return parse_or_null(buffer_text(&text), text.length);
}

static cJSON *read_first_record(int folder)
{
    scoped_fd log = openat(folder, AUDIT_FILE, O_RDONLY | O_CLOEXEC);
    SCOPED(line_reader_free) struct line_reader reader = {.fd = log, .limit = AUDIT_LINE_MAX};
    struct error ignored;
    char *line;
    size_t length;

    return log >= 0 && line_reader_next(&reader, &line, &length, &ignored) > 0 ? parse_or_null(line, length)
                                                                               : NULL;
}

static const char *status_of(const char *id, const cJSON *summary)
{
    const char *status = json_text_or(summary, "status", "ended");

    if (session_is_live(id))
        return "running";
    return text_equal(status, "running") ? "crashed" : status;
}

static cJSON *describe(const char *id)
{
    scoped_text path = place_session(id);
    scoped_fd folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_json start = read_first_record(folder);
    scoped_json summary = read_summary(folder);
    scoped_text moved_to = launch_workspace(id);
    cJSON *row = cJSON_CreateObject();

    json_set_text(row, "session", id);
    json_set_text(row, "mode", json_text(start, "mode"));
    json_set_text(row, "status", status_of(id, summary));
    json_set_flag(row, "resumable", session_is_resumable(id));
    json_set_text(row, "workspace", moved_to ? moved_to : json_text(start, "workspace"));
    json_set_text(row, "started", json_text(start, "time"));
    json_set_text(row, "updated", json_text(summary, "updated"));
    json_set_text(row, "model", json_text(summary, "model"));
    json_set_text(row, "title", json_text(summary, "title"));
    if (summary)
        json_set_integer(row, "turns", json_integer(summary, "turns", 0));
    return row;
}

#define ROW_FORMAT "%-24s  %-5s  %-9s  %-28s  %s\n"

static void print_row(const cJSON *row)
{
    const char *workspace = json_text_or(row, "workspace", "");
    const bool at_home = *workspace && path_is_within(workspace, place_home()) && strlen(place_home()) > 1;
    scoped_text short_path =
        at_home ? text_format("~%s", workspace + strlen(place_home())) : text_copy(workspace);
    scoped_text id = text_escape(json_text(row, "session"));
    scoped_text mode = text_escape(json_text_or(row, "mode", ""));
    scoped_text status = text_escape(json_text(row, "status"));
    scoped_text place = text_escape(short_path);
    scoped_text title = text_escape(json_text_or(row, "title", ""));

    printf(ROW_FORMAT, id, mode, status, place, title);
}

int command_sessions(int argc, char **argv)
{
    bool json = false, only_agent = false;
    const struct flag flags[] = {{"--json", .on = &json}, {"--agent", .on = &only_agent}, {0}};
    scoped_strings words = {0};
    scoped_strings sessions = {0};
    size_t shown = 0;
    struct error err;

    if (flags_parse(&(struct flag_syntax){.help = help, .flags = flags}, argc, argv, &words, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    become_reader();
    if (sessions_list(&sessions, &err) < 0)
        return command_fail(EXIT_NO, &err);
    for (size_t i = 0; i < sessions.count; i++) {
        if (text_ends_with(sessions.items[i], AUDIT_ADMIN_SUFFIX) ||
            (only_agent && !session_is_resumable(sessions.items[i])))
            continue;

        scoped_json row = describe(sessions.items[i]);
        scoped_text line = json ? json_print(row) : NULL;

        if (shown++ == 0 && !json)
            printf(ROW_FORMAT, "SESSION", "MODE", "STATUS", "WORKSPACE", "TITLE");
        if (json)
            puts(line);
        else
            print_row(row);
    }
    if (shown == 0 && !json)
        tell_user("there are no sessions yet");
    return 0;
}
