#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/audit/commands.h"
#include "cli/audit/read/cells.h"
#include "cli/audit/read/chain.h"
#include "cli/audit/read/query.h"
#include "cli/confined.h"
#include "cli/output.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern audit verify [SESSION|--last] [--head HASH] [--json]\n"
    "\n"
    "Checks the hash chain of one session or of all, and prints each one's head. Exits with 1 and names\n"
    "the first bad record if one was changed, removed or moved, or if a finished log was cut short.\n"
    "Someone who can write the log can also rewrite all of it: keep the head elsewhere to detect that.\n"
    "\n"
    "  --head HASH  also require that a head printed earlier is still part of the chain\n"
    "  --json       one object a session\n"
    "\n"
    "Examples\n"
    "  postern audit verify\n"
    "  postern audit verify --last --json | jq -r .head\n";

static void print_object(const char *session, const struct chain_report *report, bool lacks_head)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "session", session);
    json_set_flag(object, "ok", report->state != CHAIN_BROKEN && !lacks_head);
    json_set_text(object, "state", chain_state_name(report->state));
    if (report->state == CHAIN_BROKEN) {
        json_set_integer(object, "seq", report->bad_seq);
        json_set_text(object, "fault", report->fault);
    } else {
        json_set_integer(object, "records", report->head.records);
        json_set_text(object, "head", report->head.hash);
    }
    print_json_line(object);
}

static void print_line(const char *session, const struct chain_report *report, bool lacks_head)
{
    const bool bad = report->state == CHAIN_BROKEN;
    scoped_text rest = bad ? text_format("record %" PRId64 " (line %" PRId64 ") %s", report->bad_seq,
                                         report->bad_seq + 1, report->fault)
                           : text_format("%s, %" PRId64 " records, head %s", chain_state_name(report->state),
                                         report->head.records, report->head.hash);

    print_cell(session, 1, TONE_PLAIN);
    print_cell(bad || lacks_head ? "BROKEN" : "ok", 1, bad || lacks_head ? TONE_BAD : TONE_GOOD);
    print_cell(lacks_head && !bad ? "no record has that head" : rest, 0, TONE_PLAIN);
    putchar('\n');
}

static int verify_all(const struct strings *sessions, const char *head, bool json)
{
    bool intact = true, head_found = false;

    for (size_t i = 0; i < sessions->count; i++) {
        const struct chain_report report = chain_check(sessions->items[i], head);
        const int64_t since = report.head.records - report.wanted_seq - 1;
        /* Among several sessions, only one is expected to have it. */
        const bool lacks_head = head && sessions->count == 1 && report.wanted_seq < 0;

        if (report.state != CHAIN_UNSTARTED)
            (json ? print_object : print_line)(sessions->items[i], &report, lacks_head);
        if (report.wanted_seq >= 0 && since > 0)
            tell_user("the head is record %" PRId64 " of %s; it says nothing of the %" PRId64 " after it",
                      report.wanted_seq, sessions->items[i], since);
        intact &= report.state != CHAIN_BROKEN;
        head_found |= report.wanted_seq >= 0;
    }
    if (head && !head_found)
        tell_user("no record has the head %s: the log was rewritten or cut short, or it is another's", head);
    return intact && (!head || head_found) ? 0 : EXIT_NO;
}

int audit_verify(int argc, char **argv)
{
    scoped_query query = {0};
    scoped_strings sessions = {0};
    const char *typed = NULL;
    bool json = false;
    const struct flag flags[] = {{"--head", .value = &typed}, {"--json", .on = &json}, {0}};
    const int status = audit_query_parse(help, flags, true, argc, argv, &query);
    scoped_text head = text_copy(typed);
    struct error err;

    if (status != 0)
        return status;
    for (char *digit = head; digit && *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (head && (strlen(head) != DIGEST_SIZE - 1 || head[strspn(head, "0123456789abcdef")])) {
        tell_user("--head takes the 64 hexadecimal digits that `postern audit verify` printed");
        return EXIT_USAGE;
    }
    become_reader();
    if (audit_query_sessions(&query, &sessions, &err) < 0)
        return command_fail(EXIT_NO, &err);
    if (sessions.count == 0)
        tell_user("there are no sessions yet");
    return verify_all(&sessions, head, json);
}
