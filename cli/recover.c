#include "cli/recover.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/write/record.h"
#include "common/fd.h"
#include "common/journal.h"
#include "common/line_reader.h"
#include "common/map.h"
#include "state/control.h"
#include "state/places.h"

struct unfinished {
    struct map asks; /* The ask.open record of each ask that has no close. */
    int64_t records;
    bool running; /* A session.start has had neither an end nor a recovery. */
};

static void note_record(struct unfinished *unfinished, const char *line, size_t length)
{
    scoped_json record = NULL;
    struct error ignored;

    if ((!strstr(line, "\"event\":\"ask.") && !strstr(line, "\"event\":\"session.")) ||
        json_parse(line, length, &record, &ignored) < 0)
        return;

    const char *event = json_text_or(record, "event", ""), *ask = json_text_or(record, "ask", "");

    if (text_equal(event, "ask.open"))
        cJSON_Delete(map_put(&unfinished->asks, ask, TAKE(record)));
    else if (text_equal(event, "ask.close"))
        cJSON_Delete(map_remove(&unfinished->asks, ask));
    else if (text_starts_with(event, "session."))
        unfinished->running = text_equal(event, "session.start");
}

static int find_unfinished(int fd, struct unfinished *unfinished, struct error *err)
{
    struct line_reader reader = {.fd = fd, .limit = AUDIT_LINE_MAX};
    char *line;
    size_t length;
    int result;

    for (; (result = line_reader_next(&reader, &line, &length, err)) > 0; unfinished->records++)
        note_record(unfinished, line, length);
    line_reader_free(&reader);
    return result;
}

static int close_as_lost(struct audit_log *log, const cJSON *opened, struct error *err)
{
    static const char *const carried[] = {"environment", "call", "agent", "step",
                                          "ask",         "kind", "host",  "port"};
    scoped_json fields = cJSON_CreateObject();

    for (size_t i = 0; i < ARRAY_COUNT(carried); i++)
        json_set(fields, carried[i], json_copy(json_get(opened, carried[i])));
    json_set_text(fields, "outcome", "lost");
    json_set_text(fields, "by", "system");
    json_set_text(fields, "scope", "once");
    json_set_text(fields, "reason", "the supervisor ended before the ask was closed");
    return audit_log_append(log, "ask.close", fields, NULL, err);
}

static int write_recovery(struct audit_log *log, const struct unfinished *unfinished, struct error *err)
{
    scoped_json fields = cJSON_CreateObject();

    /* Closing it with the wrong count would make `verify` blame a record that is sound. */
    if (unfinished->records != audit_log_next_seq(log))
        return error_say(err, EBADMSG, "its log was changed; see `postern audit verify`");
    if (!unfinished->running && unfinished->asks.count == 0)
        return 0;
    MAP_FOREACH(entry, &unfinished->asks)
        if (close_as_lost(log, entry->value, err) < 0)
            return error_result(err);
    json_set_integer(fields, "asks_lost", (int64_t)unfinished->asks.count);
    json_set_integer(fields, "torn_bytes", (int64_t)audit_log_torn_bytes(log));
    return audit_log_append(log, "session.recover", fields, NULL, err);
}

static int recover_session(int live, const char *session, struct error *err)
{
    scoped_text path = place_audit_log(session);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    struct unfinished unfinished = {0};
    struct audit_log *log;

    if (fd < 0 && errno == ENOENT) { /* The user removed the session. */
        unlinkat(live, session, 0);
        return 0;
    }
    if (fd < 0)
        return error_set(err, errno, "open %s", path);
    if (journal_has_writer(fd))
        return 0;
    if (audit_reopen(session, &log, err) < 0)
        return err->code == EWOULDBLOCK ? 0 : error_result(err);

    scoped_text control = control_folder();
    scoped_text socket = text_format("%s/%s", control, session);

    unlink(socket); /* While this process holds the log, no resumed session can be listening there. */

    const bool recovered =
        find_unfinished(fd, &unfinished, err) == 0 && write_recovery(log, &unfinished, err) == 0;

    audit_log_close(log, recovered, false);
    map_free(&unfinished.asks, json_free);
    return recovered ? 0 : error_result(err);
}

void audit_recover(void)
{
    scoped_text path = text_format("%s/live", place_state());
    DIR *live = opendir(path);
    struct error err;

    if (!live)
        return;
    for (const struct dirent *entry; (entry = readdir(live));)
        if (!strchr(entry->d_name, '.') && recover_session(dirfd(live), entry->d_name, &err) < 0)
            tell_user("warning: session %s could not be recovered: %s", entry->d_name, err.text);
    closedir(live);
}
