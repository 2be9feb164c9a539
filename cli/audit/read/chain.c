#include "cli/audit/read/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/journal.h"
#include "common/line_reader.h"
#include "state/audit_log.h"
#include "state/places.h"

struct checker {
    const char *session, *wanted;
    struct line_reader reader;
    struct chain_report report;
    struct audit_head closed; /* With 0 records if there is none. */
    bool running;             /* Between a session.start and its end. */
    bool recovered;
};

const char *chain_state_name(enum chain_state state)
{
    static const char *const names[] = {[CHAIN_UNSTARTED] = "unstarted",
                                        [CHAIN_FINISHED] = "finished",
                                        [CHAIN_LIVE] = "live",
                                        [CHAIN_CRASHED] = "crashed",
                                        [CHAIN_BROKEN] = "broken"};

    return names[state];
}

PRINTF_LIKE(3, 4) static bool broken(struct checker *checker, int64_t seq, const char *format, ...)
{
    va_list arguments;

    checker->report.state = CHAIN_BROKEN;
    checker->report.bad_seq = seq;
    va_start(arguments, format);
    vsnprintf(checker->report.fault, sizeof checker->report.fault, format, arguments);
    va_end(arguments);
    return false;
}

/* A link that fails blames one of two records. If the later one was changed, the next link fails too. */
static bool is_vouched_for(struct checker *checker, const char *hash)
{
    scoped_json next = NULL;
    struct error ignored;
    char *line;
    size_t length;

    if (line_reader_next(&checker->reader, &line, &length, &ignored) <= 0)
        return checker->closed.records != checker->report.head.records + 1 ||
               text_equal(checker->closed.hash, hash);
    return json_parse(line, length, &next, &ignored) < 0 || text_equal(json_text(next, "prev"), hash);
}

static bool check_place(struct checker *checker, const cJSON *record, const char *hash)
{
    const struct audit_head *head = &checker->report.head;
    const int64_t seq = head->records, claimed = json_integer(record, "seq", -1);
    const bool linked = text_equal(json_text(record, "prev"), head->hash);

    if (json_integer(record, "v", 0) != AUDIT_VERSION)
        return broken(checker, seq, "was changed, or written by a later version of Postern");
    if (claimed != seq && !linked)
        return broken(checker, seq, "was removed or moved: record %" PRId64 " stands in its place", claimed);
    if (!linked && seq > 0 && is_vouched_for(checker, hash))
        return broken(checker, seq - 1, "was changed: its hash is not the one in the next record");
    if (!linked || claimed != seq)
        return broken(checker, seq, "was changed: it does not follow the record before it");
    if (!text_equal(json_text(record, "session"), checker->session))
        return broken(checker, seq, "belongs to another session");
    if (seq + 1 == checker->closed.records && !text_equal(checker->closed.hash, hash))
        return broken(checker, seq, "was changed: it is not the record that the log was closed with");
    return true;
}

static bool check_line(struct checker *checker, const char *line, size_t length)
{
    struct chain_report *report = &checker->report;
    scoped_json record = NULL;
    char hash[DIGEST_SIZE];
    struct error err;

    digest_hex(line, length, hash);
    if (json_parse(line, length, &record, &err) < 0)
        return broken(checker, report->head.records, "is damaged: %.150s", err.text);
    if (!check_place(checker, record, hash))
        return false;

    const char *event = json_text_or(record, "event", "");

    if (text_starts_with(event, "session.")) {
        checker->running = text_equal(event, "session.start");
        checker->recovered = text_equal(event, "session.recover");
    }
    if (text_equal(hash, checker->wanted))
        report->wanted_seq = report->head.records;
    memcpy(report->head.hash, hash, sizeof hash);
    report->head.records++;
    return true;
}

/* `open` says that the log had a writer, or awaited recovery, at some time while it was read. */
static void judge_end(struct checker *checker, bool open, bool live)
{
    struct chain_report *report = &checker->report;
    const int64_t seq = report->head.records;

    if (seq < checker->closed.records)
        broken(checker, seq, "is missing: the log was cut short, from %" PRId64 " records",
               checker->closed.records);
    else if (open)
        report->state = live ? CHAIN_LIVE : CHAIN_CRASHED;
    else if (checker->running || line_reader_leftover(&checker->reader) > 0)
        broken(checker, seq, "is missing or torn: the log was cut short after its session ended");
    else if (checker->closed.records > 0 && seq > checker->closed.records)
        broken(checker, checker->closed.records, "was added after the log was closed");
    else if (seq > 0)
        report->state = checker->recovered ? CHAIN_CRASHED : CHAIN_FINISHED;
}

struct chain_report chain_check(const char *session, const char *wanted)
{
    scoped_text path = place_session(session);
    scoped_text marker = place_live_marker(session);
    scoped_fd folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    scoped_fd log = folder < 0 ? -1 : openat(folder, AUDIT_FILE, O_RDONLY | O_CLOEXEC);
    struct checker checker = {.session = session,
                              .wanted = wanted,
                              .reader = {.fd = log, .limit = AUDIT_LINE_MAX},
                              .report.wanted_seq = -1};
    struct error err;
    char *line;
    size_t length;
    int result = log < 0 && errno != ENOENT ? error_set(&err, errno, "open the log") : 0;
    bool live = journal_has_writer(log), marked = access(marker, F_OK) == 0;

    memset(checker.report.head.hash, '0', DIGEST_SIZE - 1);
    audit_head_read(folder, AUDIT_HEAD_FILE, &checker.closed);
    while (log >= 0 && (result = line_reader_next(&checker.reader, &line, &length, &err)) > 0 &&
           check_line(&checker, line, length))
        continue;
    live |= journal_has_writer(log);
    marked |= access(marker, F_OK) == 0;
    if (result < 0)
        broken(&checker, checker.report.head.records, "can't be read: %.150s", err.text);
    else if (result == 0)
        judge_end(&checker, live || marked, live);
    line_reader_free(&checker.reader);
    return checker.report;
}
