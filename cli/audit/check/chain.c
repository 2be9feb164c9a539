#include "cli/audit/check/chain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/check/signers.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/journal.h"
#include "state/audit_log.h"
#include "state/places.h"

enum {
    SIGNATURE_BYTES_MAX = 32 * 1024
};

const char *chain_state_name(enum chain_state state)
{
    static const char *const names[] = {
        [CHAIN_UNSTARTED] = "unstarted",  [CHAIN_FINISHED] = "finished", [CHAIN_LIVE] = "live",
        [CHAIN_CRASHED] = "crashed",      [CHAIN_BROKEN] = "broken",     [CHAIN_MISSING] = "missing",
        [CHAIN_UNFINISHED] = "unfinished"};

    return names[state];
}

bool chain_fails(const struct chain_report *report)
{
    return report->state == CHAIN_BROKEN || report->state == CHAIN_MISSING;
}

char *chain_fault_in_words(const struct chain_report *report)
{
    return report->bad_seq < 0 ? text_copy(report->fault)
                               : text_format("record %" PRId64 " (line %" PRId64 ") %s", report->bad_seq,
                                             report->bad_seq + 1, report->fault);
}

PRINTF_LIKE(3, 4) static bool broken(struct chain *chain, int64_t seq, const char *format, ...)
{
    va_list arguments;

    chain->report.state = CHAIN_BROKEN;
    chain->report.bad_seq = seq;
    va_start(arguments, format);
    vsnprintf(chain->report.fault, sizeof chain->report.fault, format, arguments);
    va_end(arguments);
    return false;
}

/* ---- Each line */

static bool skip(const char **at, const char *end, const char *expected, size_t length)
{
    const bool is_there = (size_t)(end - *at) >= length && memcmp(*at, expected, length) == 0;

    *at += is_there ? length : 0;
    return is_there;
}

#define SKIP(literal) skip(&at, end, literal, sizeof(literal) - 1)

/* Whether the line begins exactly as the writer would begin this record. Parsing it would take far longer. */
static bool follows_plainly(const struct chain *chain, const struct hashed_line *line, char event[EVENT_SIZE])
{
    const char *at = line->text, *end = at + line->length, *session = chain->log->session;
    int64_t seq = 0;

    if (!SKIP("{\"v\":1,\"seq\":") || end[-1] != '}')
        return false;
    for (; *at >= '0' && *at <= '9' && seq < INT64_MAX / 16; at++)
        seq = seq * 10 + *at - '0';
    if (seq != chain->report.head.records || !SKIP(",\"time\":\"") ||
        !skip(&at, end, at, TIMESTAMP_SIZE - 1) || !SKIP("\",\"session\":\"") ||
        !skip(&at, end, session, strlen(session)) || !SKIP("\",\"event\":\""))
        return false;
    for (size_t i = 0; i + 1 < EVENT_SIZE && at < end && *at != '"'; i++)
        event[i] = *at++;
    return SKIP("\",\"prev\":\"") && skip(&at, end, chain->report.head.hash, DIGEST_SIZE - 1) && SKIP("\"");
}

static bool follows(struct chain *chain, const struct hashed_line *line, char event[EVENT_SIZE])
{
    const int64_t seq = chain->report.head.records;
    scoped_json record = NULL;
    struct error err;

    if (text_ends_with(line->text, "\r") || text_starts_with(line->text, "\xef\xbb\xbf"))
        return broken(chain, seq, "has a carriage return or a byte-order mark: copy the log byte for byte");
    if (json_parse(line->text, line->length, &record, &err) < 0)
        return broken(chain, seq, "is damaged: %.150s", err.text);

    const int64_t claimed = json_integer(record, "seq", -1);
    const bool linked = text_equal(json_text(record, "prev"), chain->report.head.hash);

    if (json_integer(record, "v", 0) != AUDIT_VERSION)
        return broken(chain, seq, "was changed, or written by a later version of Postern");
    if (claimed != seq && !linked)
        return broken(chain, seq, "was removed or moved: record %" PRId64 " stands in its place", claimed);
    if (!linked && seq > 0) {
        memcpy(chain->suspect, line->hash, DIGEST_SIZE);
        return broken(chain, seq - 1, "was changed: its hash is not the one in the next record");
    }
    if (!linked || claimed != seq)
        return broken(chain, seq, "was changed: it does not follow the record before it");
    if (!text_equal(json_text(record, "session"), chain->log->session))
        return broken(chain, seq, "belongs to another session");
    snprintf(event, EVENT_SIZE, "%s", json_text_or(record, "event", ""));
    return true;
}

/* A link that fails blames one of two records. If the later one was changed, what vouches for it fails too.
 */
static void settle_blame(struct chain *chain, const char *vouched)
{
    if (vouched && !text_equal(vouched, chain->suspect))
        broken(chain, chain->report.head.records, "was changed: it does not follow the record before it");
    chain->suspect[0] = '\0';
}

static bool fits_pins(struct chain *chain, int64_t seq, const char *hash)
{
    const struct log_file *log = chain->log;

    if (seq + 1 == chain->closed.records && !text_equal(chain->closed.hash, hash))
        return broken(chain, seq, "was changed: it is not the record that the log was closed with");
    if (seq + 1 == chain->signed_head.records && !text_equal(chain->signed_head.hash, hash))
        return broken(chain, seq, "was changed, or one before it: it is not the record that was signed");
    for (size_t i = 0; i < log->pin_count; i++)
        if (log->pins[i].seq == seq && !text_equal(log->pins[i].hash, hash))
            return broken(chain, seq, "was changed%s: it is not the record that %s has",
                          seq ? ", or one before it" : "", log->pins[i].source);
    return true;
}

static void advance(struct chain *chain, const char *hash, const char *event)
{
    struct chain_report *report = &chain->report;

    if (*event == 's' && text_starts_with(event, "session.")) {
        chain->running = text_equal(event, "session.start");
        chain->recovered = text_equal(event, "session.recover");
    }
    if (chain->wanted && text_equal(hash, chain->wanted))
        report->wanted_seq = report->head.records;
    memcpy(report->head.hash, hash, DIGEST_SIZE);
    report->head.records++;
}

static bool check_line(void *context, const struct hashed_line *line)
{
    struct chain *chain = context;
    char event[EVENT_SIZE] = "";
    bool holds = false;

    chain->offset += (off_t)line->length + 1;
    if (*chain->suspect) {
        scoped_json next = NULL;

        (void)json_parse(line->text, line->length, &next, &(struct error){0});
        settle_blame(chain, json_text(next, "prev"));
    } else if (chain->report.state != CHAIN_BROKEN) {
        holds = (follows_plainly(chain, line, event) || follows(chain, line, event)) &&
                fits_pins(chain, chain->report.head.records, line->hash);
    }
    if (holds)
        advance(chain, line->hash, event);
    if (!chain->on_line)
        return holds || *chain->suspect;
    chain->was_stopped = !chain->on_line(chain->context, line, holds ? event : "");
    return !chain->was_stopped;
}

/* ---- The end */

static bool reaches_pins(struct chain *chain)
{
    const int64_t seq = chain->report.head.records;
    const int64_t noted = chain->closed.records > chain->signed_head.records ? chain->closed.records
                                                                             : chain->signed_head.records;

    if (seq < noted)
        return broken(chain, seq, "is missing: the log was cut short, from %" PRId64 " records", noted);
    for (size_t i = 0; i < chain->log->pin_count; i++)
        if (chain->log->pins[i].seq >= seq)
            return broken(chain, seq, "is missing: the log is shorter than %s has it",
                          chain->log->pins[i].source);
    return seq == 0 || fits_pins(chain, seq - 1, chain->report.head.hash);
}

/* `is_open` says that the log had a writer, or awaited recovery, at some time while it was read. */
static void judge_end(struct chain *chain, bool is_torn, bool is_open, bool is_live)
{
    struct chain_report *report = &chain->report;
    const int64_t seq = report->head.records, closed = chain->closed.records;

    if (!reaches_pins(chain))
        return;
    if (is_open)
        report->state = is_live ? CHAIN_LIVE : CHAIN_CRASHED;
    else if (chain->log->place && closed == 0 && (chain->running || is_torn))
        report->state = CHAIN_UNFINISHED;
    else if (chain->running || is_torn)
        broken(chain, seq, "is missing or torn: the log was cut short after its session ended");
    else if (closed > 0 && seq > closed)
        broken(chain, closed, "was added after the log was closed");
    else if (seq > 0)
        report->state = chain->recovered ? CHAIN_CRASHED : CHAIN_FINISHED;
    else if (chain->log->is_task)
        broken(chain, 0, "is missing: the log is empty");
}

/* ---- The signature */

static void read_signature(struct chain *chain, struct buffer *into)
{
    scoped_text path = log_file_beside(chain->log, ".sig");
    scoped_json statement = NULL;
    struct error err;
    const int result = file_read(AT_FDCWD, path, SIGNATURE_BYTES_MAX, into, &err);
    const char *text = buffer_text(into);

    if (result == -ENOENT || chain->report.state == CHAIN_BROKEN)
        return;
    if (result < 0 || json_parse(text, strcspn(text, "\n"), &statement, &err) < 0 ||
        json_integer(statement, "v", 0) != AUDIT_VERSION || json_integer(statement, "records", 0) < 1) {
        broken(chain, -1, "its signature is damaged");
        return;
    }
    chain->signed_head.records = json_integer(statement, "records", 0);
    snprintf(chain->signed_head.hash, DIGEST_SIZE, "%s", json_text_or(statement, "head", ""));
}

static void judge_signature(struct chain *chain, const char *file)
{
    struct chain_report *report = &chain->report;
    const size_t line_length = strcspn(file, "\n") + (strchr(file, '\n') != NULL);
    scoped_text statement = text_copy_part(file, line_length);
    scoped_text signer = NULL;
    struct error err;

    report->is_signed = *file && chain->signed_head.records == report->head.records;
    if (chain->signers < 0 || report->state == CHAIN_LIVE || report->state == CHAIN_UNSTARTED)
        return;
    if (!*file)
        broken(chain, -1, "it is not signed");
    else if (signers_check(chain->signers, statement, file + line_length, &signer, &err) < 0)
        broken(chain, -1, "its signature does not hold: %.200s", err.text);
    else if (!report->is_signed)
        broken(chain, chain->signed_head.records, "was added after the log was signed");
    else
        snprintf(report->signer, sizeof report->signer, "%s", signer);
}

static void read_file(struct chain *chain)
{
    const bool is_own = !chain->log->place;
    scoped_text head = log_file_beside(chain->log, ".head");
    scoped_text marker = place_live_marker(chain->log->session);
    scoped_fd fd = open(chain->log->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    scoped_buffer signature = {0};
    struct error err;
    int result = fd < 0 && errno != ENOENT ? error_set(&err, errno, "open the log") : 0;
    bool is_live = journal_has_writer(fd), is_marked = is_own && access(marker, F_OK) == 0;

    audit_head_read(AT_FDCWD, head, &chain->closed);
    read_signature(chain, &signature);
    if (fd >= 0)
        result = lseek(fd, chain->offset, SEEK_SET) < 0 ? error_set(&err, errno, "read the log")
                                                        : lines_read(fd, check_line, chain, &err);
    is_live |= journal_has_writer(fd);
    is_marked |= is_own && access(marker, F_OK) == 0;
    if (*chain->suspect)
        settle_blame(chain,
                     chain->closed.records == chain->report.head.records + 1 ? chain->closed.hash : NULL);
    if (chain->report.state == CHAIN_BROKEN || chain->was_stopped)
        return;
    if (result < 0)
        broken(chain, chain->report.head.records, "can't be read: %.150s", err.text);
    else
        judge_end(chain, result > 0, is_live || is_marked, is_live);
    if (chain->report.state != CHAIN_BROKEN)
        judge_signature(chain, buffer_text(&signature));
}

void chain_read(struct chain *chain)
{
    struct chain_report *report = &chain->report;

    if (!*report->head.hash) {
        memset(report->head.hash, '0', DIGEST_SIZE - 1);
        report->wanted_seq = -1;
    }
    if (chain->log->path) {
        read_file(chain);
    } else {
        broken(chain, -1, "%s", chain->log->absence);
        report->state = CHAIN_MISSING;
    }
}

int chain_check_session(const char *session, chain_visitor *on_line, void *context, struct error *err)
{
    SCOPED(catalogue_free) struct catalogue catalogue = {0};

    if (catalogue_open(&catalogue, NULL, err) < 0)
        return error_result(err);

    struct chain chain = {map_get(&catalogue.by_session, session), NULL, -1, on_line, context};

    if (!chain.log)
        return error_say(err, ENOENT, "there is no session %s", session);
    chain_read(&chain);

    scoped_text fault = chain_fault_in_words(&chain.report);

    return chain_fails(&chain.report) ? error_say(err, EBADMSG, "the log of %s is broken: %s", session, fault)
                                      : 0;
}
