#include "cli/audit/read/query.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/confined.h"
#include "cli/recover.h"
#include "common/fd.h"
#include "common/line_reader.h"
#include "common/map.h"
#include "common/status.h"
#include "state/audit_log.h"
#include "state/places.h"

enum {
    FOLLOW_MS = 200,
    OPEN_CALLS_MAX = 4096,
    NAME_SIZE = 256,
    WARNINGS_MAX = 5,
};

/* How far one session's log has been read. */
struct cursor {
    off_t offset;
    uint64_t lines;
    unsigned warnings;
    cJSON *start;
    struct map calls; /* The unparsed call.start of each open call. */
};

struct pass {
    struct audit_query *query;
    const struct audit_visitor *visitor;
    const char *session;
    struct cursor *cursor;
    bool found;
};

int audit_query_parse(const char *help, const struct flag *own, bool unfiltered, int argc, char **argv,
                      struct audit_query *ret)
{
    struct audit_filter *filter = &ret->filter;
    bool last = false;
    const struct flag shared[] = {
        {"--last", .on = &last},
        {unfiltered ? NULL : "--host", .values = &filter->hosts}, /* Without filters, the table ends here. */
        {"--decision", .values = &filter->decisions},
        {"--by", .values = &filter->deciders},
        {"--event", .values = &filter->events},
        {"--since", .value = &filter->since},
        {0},
    };
    const struct flag_syntax syntax = {.help = help, .flags = own, .more_flags = shared, .most_words = 1};
    scoped_strings words = {0};
    struct error err;

    if (flags_parse(&syntax, argc, argv, &words, &err) < 0 || audit_filter_finish(filter, &err) < 0 ||
        ((last || words.count) &&
         session_find(words.count ? words.items[0] : NULL, last, &ret->session, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    audit_recover();
    return 0;
}

void audit_query_free(struct audit_query *query)
{
    audit_filter_free(&query->filter);
    free(query->session);
}

int audit_query_sessions(const struct audit_query *query, struct strings *ret, struct error *err)
{
    if (!query->session)
        return sessions_list(ret, err);
    strings_add(ret, query->session);
    return 0;
}

static void cursor_free(void *pointer)
{
    struct cursor *cursor = pointer;

    cJSON_Delete(cursor->start);
    map_free(&cursor->calls, free);
    free(cursor);
}

/* Sibling agents may share a call's id. */
static bool call_key(const char *line, char into[2 * NAME_SIZE])
{
    if (!line_peek(line, "\"call\"", into, NAME_SIZE))
        return false;

    char *end = into + strlen(into);

    if (line_peek(line, "\"agent\"", end + 1, NAME_SIZE))
        *end = ' ';
    return true;
}

static void keep_context(struct cursor *cursor, const char *event, const char *line, size_t length)
{
    char key[2 * NAME_SIZE];
    struct error ignored;

    if (text_equal(event, "session.start")) {
        json_drop(&cursor->start);
        json_parse(line, length, &cursor->start, &ignored);
    } else if (text_equal(event, "call.end") && call_key(line, key)) {
        free(map_remove(&cursor->calls, key));
    } else if (text_equal(event, "call.start") && call_key(line, key) &&
               cursor->calls.count < OPEN_CALLS_MAX) {
        free(map_put(&cursor->calls, key, text_copy(line)));
    }
}

static cJSON *start_of_call(const struct cursor *cursor, const char *line)
{
    char key[2 * NAME_SIZE];
    const char *start = call_key(line, key) ? map_get(&cursor->calls, key) : NULL;
    cJSON *record = NULL;
    struct error ignored;

    if (start)
        json_parse(start, strlen(start), &record, &ignored);
    return record;
}

static void warn(struct pass *pass, const char *fault)
{
    pass->query->damaged = true;
    if (++pass->cursor->warnings <= WARNINGS_MAX)
        tell_user("session %s, line %llu: %s", pass->session, (unsigned long long)pass->cursor->lines, fault);
}

static void visit(struct pass *pass, const char *line, size_t length, bool wanted_anyway)
{
    scoped_json record = NULL;
    struct error err;

    if (json_parse(line, length, &record, &err) < 0) {
        warn(pass, err.text);
        return;
    }
    if (json_integer(record, "v", 0) != AUDIT_VERSION) {
        warn(pass, "not a record that this version of Postern can read");
        return;
    }

    const bool matches = audit_filter_matches(&pass->query->filter, record);

    if (!matches && !wanted_anyway)
        return;

    scoped_json call = start_of_call(pass->cursor, line);

    pass->found = true;
    pass->visitor->on_entry(pass->visitor->context,
                            &(struct audit_entry){.line = line,
                                                  .record = record,
                                                  .event = json_text_or(record, "event", ""),
                                                  .session = pass->session,
                                                  .session_start = pass->cursor->start,
                                                  .command = json_text(call, "command"),
                                                  .matches = matches});
}

static void read_line(struct pass *pass, const char *line, size_t length)
{
    char event[NAME_SIZE] = "";
    const bool whole = line_peek(line, "\"event\"", event, sizeof event) && line[length - 1] == '}';
    const bool wanted_anyway =
        pass->visitor->with_all_asks && (text_starts_with(event, "ask.") || text_equal(event, "review"));

    pass->cursor->lines++;
    pass->cursor->offset += (off_t)length + 1;
    if (pass->visitor->with_context)
        keep_context(pass->cursor, event, line, length);
    if (wanted_anyway || !whole || audit_filter_may_match(&pass->query->filter, line))
        visit(pass, line, length, wanted_anyway);
}

static void read_on(struct pass *pass)
{
    scoped_text path = place_audit_log(pass->session);
    struct stat status;
    struct error err;

    if (stat(path, &status) == 0 && (status.st_size <= pass->cursor->offset ||
                                     (status.st_mtime + 2) * 1000 < pass->query->filter.since_ms))
        return;

    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    struct line_reader reader = {.fd = fd, .limit = AUDIT_LINE_MAX};
    char *line;
    size_t length;
    int result = 0;

    if (fd < 0 || lseek(fd, pass->cursor->offset, SEEK_SET) < 0)
        result = errno == ENOENT ? 0 : error_set(&err, errno, "open the log");
    else
        while (!ferror(stdout) && (result = line_reader_next(&reader, &line, &length, &err)) > 0)
            read_line(pass, line, length);
    if (result < 0)
        warn(pass, err.text);
    line_reader_free(&reader);
}

static int read_all(struct pass *pass, struct map *cursors, struct error *err)
{
    scoped_strings sessions = {0};

    if (audit_query_sessions(pass->query, &sessions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < sessions.count; i++) {
        pass->session = sessions.items[i];
        pass->cursor = map_get(cursors, pass->session);
        if (!pass->cursor)
            map_put(cursors, pass->session, pass->cursor = NEW(struct cursor));
        read_on(pass);
        if (!pass->query->follow)
            cursor_free(map_remove(cursors, pass->session));
    }
    return 0;
}

/* Returns false at once if stdout's reader has gone. */
static bool wait_a_moment(void)
{
    return fflush(stdout) == 0 && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_MS) <= 0;
}

int audit_query_run(struct audit_query *query, const struct audit_visitor *visitor)
{
    struct pass pass = {.query = query, .visitor = visitor, .found = true};
    struct map cursors = {0};
    struct error err;
    bool more;
    int result;

    if (query->follow && !fork_reader(audit_recover, &result))
        exit(result);
    become_reader();
    do {
        more = query->follow && (!query->session || session_is_live(query->session));
        result = read_all(&pass, &cursors, &err);
        if (result == 0 && pass.found && visitor->on_caught_up)
            visitor->on_caught_up(visitor->context);
        pass.found = false;
    } while (result == 0 && more && wait_a_moment());
    map_free(&cursors, cursor_free);
    if (result < 0)
        return command_fail(EXIT_NO, &err);
    return query->damaged ? EXIT_NO : 0;
}
