/* /resume: going on with another session of this workspace. */
#include <string.h>

#include "common/clock.h"
#include "frontend/conversation/parts.h"
#include "frontend/supervisor/cli.h"
#include "frontend/supervisor/link.h"

enum {
    LISTED_MAX = 10,
    TITLE_BYTES_MAX = 120,
};

/* Those that are not open anywhere, the newest first. */
static cJSON *other_sessions(const char *rows)
{
    scoped_text all = text_copy(rows);
    cJSON *sessions = cJSON_CreateArray();

    for (char *rest = all, *line; (line = strsep(&rest, "\n"));) {
        scoped_json row = NULL;

        if (json_parse(line, strlen(line), &row, &(struct error){0}) == 0 && json_text(row, "session") &&
            json_text(row, "title") && !text_equal(json_text(row, "status"), "running") &&
            text_equal(json_text(row, "workspace"), json_text(session_facts(), "workspace")))
            cJSON_InsertItemInArray(sessions, 0, TAKE(row));
    }
    return sessions;
}

static char *age_in_words(const char *timestamp)
{
    int64_t then = clock_wall_ms();

    timestamp_parse(timestamp, &then);

    const long long minutes = (clock_wall_ms() - then) / 60000, hours = minutes / 60;

    return hours < 1    ? text_format("%lld min", minutes)
           : hours < 48 ? text_format("%lld h", hours)
                        : text_format("%lld days", hours / 24);
}

static void list_sessions(struct conversation *conversation, const cJSON *sessions)
{
    int number = 0;

    for (const cJSON *row = sessions->child; row && number < LISTED_MAX; row = row->next) {
        const char *whole = json_text(row, "title");
        scoped_text start = text_copy_part(whole, utf8_valid_length(whole, strnlen(whole, TITLE_BYTES_MAX)));
        scoped_text title = text_escape(start);
        scoped_text age = age_in_words(json_text_or(row, "updated", ""));

        view_say(&conversation->view, STYLE_PLAIN, "%3d  %s (%s ago)", ++number, title, age);
    }
    view_say(&conversation->view, STYLE_DIM,
             number > 0 ? "• /resume NUMBER goes on with one of these"
                        : "• this workspace has no other session to resume");
}

/* By its number in the list, or by a start of its id that no other has. */
static const char *find_session(const cJSON *sessions, const char *name)
{
    const char *found = NULL;
    const cJSON *row;
    uint64_t number;
    int count = 0;

    if (text_to_number(name, LISTED_MAX, &number))
        return json_text(cJSON_GetArrayItem(sessions, (int)number - 1), "session");
    cJSON_ArrayForEach(row, sessions)
        if (text_starts_with(json_text(row, "session"), name) && count++ == 0)
            found = json_text(row, "session");
    return count == 1 ? found : NULL;
}

static void on_listed(void *context, const struct cli_result *result)
{
    struct conversation *conversation = context;
    scoped_text name = TAKE(conversation->wanted_session);
    scoped_json sessions = other_sessions(result->output);
    const char *session = *name ? find_session(sessions, name) : NULL;

    conversation->listing = NULL;
    if (*result->messages)
        view_say(&conversation->view, STYLE_WARNING, "%s", result->messages);
    if (session) {
        conversation->has_next_session = true;
        supervisor_set_next(session);
        conversation_leave(conversation);
    } else if (*name) {
        view_say(&conversation->view, STYLE_BAD,
                 "• %s names no one session of this workspace; /resume lists them", name);
    } else {
        list_sessions(conversation, sessions);
    }
    conversation_release(conversation);
}

void resume_session(struct conversation *conversation, const char *name)
{
    if (json_flag(session_facts(), "ephemeral") || (*name && conversation->turns_open > 0)) {
        view_say(&conversation->view, STYLE_BAD, "• %s",
                 conversation->turns_open > 0 ? "a turn is running; cancel it first"
                                              : "an --ephemeral conversation can't resume another");
        return;
    }

    cJSON *fields = cJSON_CreateObject();

    json_set_flag(fields, "json", true);
    conversation_hold(conversation);
    conversation->wanted_session = text_copy(name);
    conversation->listing = cli_start("sessions", fields, on_listed, conversation);
}
