#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/audit/commands.h"
#include "cli/audit/read/cells.h"
#include "cli/audit/read/query.h"
#include "cli/output.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern audit verify [SESSION|--last] [--dir FOLDER] [--signers FILE] [--head HASH] [--json]\n"
    "\n"
    "Checks each log's hash chain and the chain of sessions, and prints each log's head. Exits with 1 if a\n"
    "record was changed, removed or moved, if a finished log was cut short, or if a session is missing.\n"
    "Someone who can write the logs can also rewrite them all: signatures, the system log or a head that\n"
    "you kept elsewhere show that.\n"
    "\n" AUDIT_SOURCE_HELP
    "  --head HASH     also require that a head printed earlier is still part of the chain\n"
    "  --json          one object a session\n"
    "\n"
    "Examples\n"
    "  postern audit verify\n"
    "  postern audit verify --dir collected --signers allowed_signers\n"
    "  postern audit verify --last --json | jq -r .head\n";

struct verifying {
    const struct audit_query *query;
    bool json, has_head;
};

static void print_object(const struct log_file *log, const struct chain_report *report, bool lacks_head)
{
    cJSON *object = cJSON_CreateObject();

    json_set_text(object, "session", log->path || !log->place ? log->session : NULL);
    json_set_text(object, log->is_task ? "task" : "place", log->place);
    json_set_flag(object, "ok", !chain_fails(report) && !lacks_head);
    json_set_text(object, "state", chain_state_name(report->state));
    if (chain_fails(report)) {
        if (report->bad_seq >= 0)
            json_set_integer(object, "seq", report->bad_seq);
        json_set_text(object, "fault", report->fault);
    } else {
        json_set_integer(object, "records", report->head.records);
        json_set_text(object, "head", report->head.hash);
        json_set_flag(object, "signed", report->is_signed);
        json_set_text(object, "signer", *report->signer ? report->signer : NULL);
    }
    print_json_line(object);
}

static void print_line(const struct log_file *log, const struct chain_report *report, bool lacks_head)
{
    const bool bad = chain_fails(report);
    scoped_text name = log_file_name(log);
    scoped_text rest =
        bad ? chain_fault_in_words(report)
            : text_format("%s, %" PRId64 " records, head %s%s%s", chain_state_name(report->state),
                          report->head.records, report->head.hash,
                          *report->signer     ? ", signed by "
                          : report->is_signed ? ", signature not checked"
                                              : "",
                          report->signer);

    print_cell(name, 1, TONE_PLAIN);
    print_cell(!log->path          ? "MISSING"
               : bad || lacks_head ? "BROKEN"
                                   : "ok",
               1,
               bad || lacks_head                   ? TONE_BAD
               : report->state == CHAIN_UNFINISHED ? TONE_DOUBTFUL
                                                   : TONE_GOOD);
    print_cell(lacks_head && !bad ? "no record has that head" : rest, 0, TONE_PLAIN);
    putchar('\n');
}

static void print_verdict(void *context, const struct log_file *log, const struct chain_report *report)
{
    struct verifying *verifying = context;
    const struct audit_query *query = verifying->query;
    const int64_t since = report->head.records - report->wanted_seq - 1;
    /* Among several sessions, only one is expected to have it. */
    const bool lacks_head =
        query->head && (query->session || query->catalogue.count == 1) && report->wanted_seq < 0;

    (verifying->json ? print_object : print_line)(log, report, lacks_head);
    if (report->wanted_seq >= 0 && since > 0)
        tell_user("the head is record %" PRId64 " of %s; it says nothing of the %" PRId64 " after it",
                  report->wanted_seq, log->session, since);
    if (log->begins_chain && !query->session)
        tell_user(
            "the chain of sessions begins anew at %s, so one that was removed just before it would not show",
            log->session);
    verifying->has_head |= report->wanted_seq >= 0;
}

int audit_verify(int argc, char **argv)
{
    scoped_query query = {0};
    struct verifying verifying = {&query};
    const char *typed = NULL;
    const struct flag flags[] = {{"--head", .value = &typed}, {"--json", .on = &verifying.json}, {0}};
    int status = audit_query_parse(help, flags, true, argc, argv, &query);
    scoped_text head = text_copy(typed);

    if (status != 0)
        return status;
    for (char *digit = head; digit && *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (head && (strlen(head) != DIGEST_SIZE - 1 || head[strspn(head, "0123456789abcdef")])) {
        tell_user("--head takes the 64 hexadecimal digits that `postern audit verify` printed");
        return EXIT_USAGE;
    }
    query.head = head;
    status = audit_query_run(&query, &(struct audit_visitor){.on_log = print_verdict, .context = &verifying});
    if (status == 0 && query.catalogue.count == 0)
        tell_user("there are no sessions yet");
    else if (status == 0 && !query.folder && !query.session && !query.catalogue.newest->child &&
             query.catalogue.logs[query.catalogue.count - 1]->previous)
        tell_user(
            "audit.last has gone from the state folder, so a removal of the newest sessions would not show");
    if (status == EXIT_USAGE || !head || verifying.has_head)
        return status;
    tell_user("no record has the head %s: the log was rewritten or cut short, or it is another's", head);
    return EXIT_NO;
}
