#include "cli/audit/read/query.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/audit/check/signers.h"
#include "cli/confined.h"
#include "cli/recover.h"
#include "common/fd.h"
#include "common/map.h"
#include "common/status.h"
#include "state/audit_log.h"
#include "state/audit_redact.h"
#include "state/places.h"

enum {
    FOLLOW_MS = 200,
    OPEN_CALLS_MAX = 4096,
    NAME_SIZE = 256,
    WARNINGS_MAX = 5,
    FAULTS_TOLD_MAX = 20,
};

/* How far one session's log has been read. */
struct cursor {
    struct chain chain;
    bool has_failed;
    uint64_t lines;
    unsigned warnings;
    cJSON *start;
    struct map calls; /* The unparsed call.start of each open call. */
};

struct pass {
    struct audit_query *query;
    const struct audit_visitor *visitor;
    int signers;
    struct cursor *cursor;
    struct chain_report verdict;
    bool found;
};

static int check_choice(struct audit_query *query, const char *folder, struct error *err)
{
    struct stat status;

    if (query->name && query->last)
        return error_say(err, EINVAL, "name one session or give --last, not both");
    if (query->follow && (folder || query->signers))
        return error_say(err, EINVAL, "--follow reads your own live logs, so it takes no --dir or --signers");
    if (folder && (!(query->folder = realpath(folder, NULL)) || stat(query->folder, &status) < 0))
        return error_set(err, errno, "--dir %s", folder);
    return folder && !S_ISDIR(status.st_mode) ? error_set(err, ENOTDIR, "--dir %s", folder) : 0;
}

int audit_query_parse(const char *help, const struct flag *own, bool unfiltered, int argc, char **argv,
                      struct audit_query *ret)
{
    struct audit_filter *filter = &ret->filter;
    const char *folder = NULL;
    const struct flag shared[] = {
        {"--last", .on = &ret->last},
        {"--dir", .value = &folder},
        {"--signers", .value = &ret->signers},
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

    if (flags_parse(&syntax, argc, argv, &words, &err) < 0 || audit_filter_finish(filter, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    ret->name = words.count ? text_copy(words.items[0]) : NULL;
    if (check_choice(ret, folder, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (!folder)
        audit_recover();
    return 0;
}

void audit_query_free(struct audit_query *query)
{
    audit_filter_free(&query->filter);
    catalogue_free(&query->catalogue);
    free(query->name);
    free(query->folder);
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
        tell_user("session %s, line %llu: %s", pass->cursor->chain.log->session,
                  (unsigned long long)pass->cursor->lines, fault);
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

    if (pass->visitor->redacts) {
        audit_redact(record);
        audit_redact(json_get(call, "command"));
    }
    pass->found = true;
    pass->visitor->on_entry(pass->visitor->context,
                            &(struct audit_entry){.line = line,
                                                  .record = record,
                                                  .event = json_text_or(record, "event", ""),
                                                  .session = pass->cursor->chain.log->session,
                                                  .verdict = &pass->verdict,
                                                  .session_start = pass->cursor->start,
                                                  .command = json_text(call, "command"),
                                                  .matches = matches});
}

static bool read_line(void *context, const struct hashed_line *line, const char *event)
{
    struct pass *pass = context;
    const struct audit_visitor *visitor = pass->visitor;
    char peeked[EVENT_SIZE] = "";
    const bool is_whole = *event || (line_peek(line->text, "\"event\"", peeked, sizeof peeked) &&
                                     line->text[line->length - 1] == '}');

    event = *event ? event : peeked;

    const bool wanted_anyway = visitor->also && text_is_one_of(event, visitor->also);

    pass->cursor->lines++;
    if (visitor->with_context && (*event == 'c' || *event == 's'))
        keep_context(pass->cursor, event, line->text, line->length);
    if (!wanted_anyway && is_whole && !audit_filter_may_match(&pass->query->filter, line->text))
        return true;
    visit(pass, line->text, line->length, wanted_anyway);
    return !ferror(stdout);
}

/* The time of a file's last change can't be set back, so no record in it is later. */
static bool can_skip(const struct pass *pass, const struct log_file *log)
{
    const struct chain *chain = &pass->cursor->chain;
    struct stat status;

    if (!log->path || (!pass->query->filter.since && chain->offset == 0) || stat(log->path, &status) < 0)
        return false;
    return (chain->offset > 0 && status.st_size == chain->offset) ||
           (!log->place && (status.st_ctime + 2) * 1000 < pass->query->filter.since_ms);
}

static void count_failure(struct pass *pass, const struct log_file *log)
{
    struct audit_query *query = pass->query;
    scoped_text name = log_file_name(log);
    scoped_text fault = chain_fault_in_words(&pass->verdict);

    pass->cursor->has_failed = pass->found = true;
    ++*(log->path ? &query->broken : &query->missing);
    if (pass->visitor->on_entry && query->broken + query->missing <= FAULTS_TOLD_MAX)
        tell_user("the log of %s is %s: %s", name, chain_state_name(pass->verdict.state), fault);
}

static void read_log(struct pass *pass, const struct log_file *log)
{
    const struct audit_visitor *visitor = pass->visitor;
    struct chain *chain = &pass->cursor->chain;
    const bool had_failed = pass->cursor->has_failed;

    if (!chain->log)
        *chain = (struct chain){log, pass->query->head, pass->signers};
    if (visitor->checks_first) {
        chain_read(chain);
        pass->verdict = chain->report;
        *chain = (struct chain){log, NULL, -1};
    }
    chain->on_line = visitor->on_entry && !log->is_copy ? read_line : NULL;
    chain->context = pass;
    chain_read(chain);
    if (!visitor->checks_first || chain_fails(&chain->report))
        pass->verdict = chain->report;
    if (chain_fails(&pass->verdict) && !had_failed)
        count_failure(pass, log);
    else if (log->is_copy && chain->report.head.records > 0)
        log_file_pin(map_get(&pass->query->catalogue.by_session, log->session),
                     chain->report.head.records - 1, chain->report.head.hash, log->place);
    if (visitor->on_log && pass->verdict.state != CHAIN_UNSTARTED &&
        (!pass->query->follow || pass->cursor->has_failed != had_failed))
        visitor->on_log(visitor->context, log, &pass->verdict);
}

static void read_all(struct pass *pass, struct map *cursors)
{
    const struct audit_query *query = pass->query;

    for (size_t i = 0; i < query->catalogue.count && !ferror(stdout); i++) {
        const struct log_file *log = query->catalogue.logs[i];

        if (query->session && !text_equal(query->session, log->session))
            continue;
        pass->cursor = map_get(cursors, log->session);
        if (!pass->cursor)
            map_put(cursors, log->session, pass->cursor = NEW(struct cursor));
        if (!can_skip(pass, log))
            read_log(pass, log);
        if (!query->follow)
            cursor_free(map_remove(cursors, log->session));
    }
}

/* Returns false at once if stdout's reader has gone. */
static bool wait_a_moment(void)
{
    return fflush(stdout) == 0 && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_MS) <= 0;
}

/* Gives up its rights, and finds the logs. Returns the exit status. */
static int begin(struct pass *pass)
{
    struct audit_query *query = pass->query;
    struct error err;

    if (query->signers && (pass->signers = signers_start(query->signers, &err)) < 0)
        return command_fail(EXIT_USAGE, &err);
    become_reader_of(query->folder ? query->folder : place_state(), &pass->signers);
    if (catalogue_open(&query->catalogue, query->folder, &err) < 0)
        return command_fail(EXIT_NO, &err);
    if ((query->name || query->last) &&
        catalogue_find(&query->catalogue, query->name, &query->session, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return 0;
}

int audit_query_run(struct audit_query *query, const struct audit_visitor *visitor)
{
    struct pass pass = {.query = query, .visitor = visitor, .signers = -1, .found = true};
    struct map cursors = {0};
    struct error err;
    int status;

    if (query->follow && !fork_reader(audit_recover, &status))
        exit(status);
    status = begin(&pass);
    for (bool more = status == 0; more; pass.found = false) {
        more = query->follow && (!query->session || session_is_live(query->session));
        read_all(&pass, &cursors);
        if (pass.found && visitor->on_caught_up)
            visitor->on_caught_up(visitor->context);
        more = more && wait_a_moment();
        if (more && !query->session && catalogue_refresh(&query->catalogue, &err) < 0) {
            status = command_fail(EXIT_NO, &err);
            more = false;
        }
    }
    map_free(&cursors, cursor_free);
    fd_drop(&pass.signers);
    if (visitor->on_entry && query->broken + query->missing > FAULTS_TOLD_MAX)
        tell_user("%zu logs are broken or missing; `postern audit verify` lists them",
                  query->broken + query->missing);
    return status ? status : query->damaged || query->broken || query->missing ? EXIT_NO : 0;
}
