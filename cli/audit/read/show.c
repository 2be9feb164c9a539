#include <stdio.h>

#include "cli/audit/commands.h"
#include "cli/audit/read/cells.h"
#include "cli/audit/read/query.h"

enum {
    TIME_WIDTH = 19,
    EVENT_WIDTH = 16,
    RESULT_WIDTH = 11,
    BY_WIDTH = 8,
    SUBJECT_WIDTH = 30,
    CONTEXT_WIDTH = 80,
};

static const char help[] =
    "Usage: postern audit show [SESSION|--last] [FILTERS] [--follow] [--json]\n"
    "\n"
    "Prints audit records, oldest first. Exits with 1 if a log is broken or missing, and says so.\n"
    "\n" AUDIT_FILTER_HELP "  --follow        go on printing records as they are written\n"
    "  --json          the records as they are stored, one a line\n"
    "\n"
    "Examples\n"
    "  postern audit show --last\n"
    "  postern audit show --host cdn.example.com --since 2h\n"
    "  postern audit show --decision deny --follow\n";

struct table {
    char *session; /* That of the row before. */
    bool calls_are_shown;
};

static void print_session(struct table *table, const struct audit_entry *entry)
{
    const cJSON *start = entry->session_start;
    scoped_text title =
        text_format("Session %s: %s on %s%s%s", entry->session, json_text_or(start, "user", "?"),
                    json_text_or(start, "machine", "?"), json_text(start, "workspace") ? ", in " : "",
                    json_text_or(start, "workspace", ""));
    scoped_text heads =
        text_format("%-*s  %-*s  %-*s  %-*s  %-*s  %s", TIME_WIDTH, "TIME (UTC)", EVENT_WIDTH, "EVENT",
                    RESULT_WIDTH, "RESULT", BY_WIDTH, "BY", SUBJECT_WIDTH, "SUBJECT", "DETAIL");

    if (table->session)
        putchar('\n');
    print_heading(title);
    print_heading(heads);
    free(table->session);
    table->session = text_copy(entry->session);
    table->calls_are_shown = false;
}

static void print_row(void *context, const struct audit_entry *entry)
{
    struct table *table = context;
    const char *result = record_result(entry->record);
    scoped_text when = time_in_words(json_text_or(entry->record, "time", ""));
    scoped_text subject = record_subject(entry->record);
    scoped_text detail = record_detail(entry->record);

    if (!text_equal(table->session, entry->session))
        print_session(table, entry);
    table->calls_are_shown |= text_equal(entry->event, "call.start");
    print_cell(when, TIME_WIDTH, TONE_PLAIN);
    print_cell(entry->event, EVENT_WIDTH, TONE_PLAIN);
    print_cell(result, RESULT_WIDTH,
               json_flag(entry->record, "marked") ? TONE_DOUBTFUL : result_tone(result));
    print_cell(json_text_or(entry->record, "by", ""), BY_WIDTH, TONE_PLAIN);
    print_cell(subject, *detail ? SUBJECT_WIDTH : 0, TONE_PLAIN);
    print_cell(detail, 0, TONE_PLAIN);
    if (entry->command && !table->calls_are_shown && json_text(entry->record, "decision")) {
        scoped_text command = cell_fitted(entry->command, CONTEXT_WIDTH);

        printf("; for: %s", command);
    }
    putchar('\n');
}

static void print_failure(UNUSED void *context, const struct log_file *log,
                          const struct chain_report *verdict)
{
    if (!chain_fails(verdict))
        return;

    scoped_text name = log_file_name(log);
    scoped_text fault = chain_fault_in_words(verdict);
    scoped_text line = text_format("%s: the log of %s can't be relied on: %s",
                                   log->path ? "BROKEN" : "MISSING", name, fault);

    print_cell(line, 0, TONE_BAD);
    putchar('\n');
}

static void print_line(UNUSED void *context, const struct audit_entry *entry)
{
    puts(entry->line);
}

int audit_show(int argc, char **argv)
{
    scoped_query query = {0};
    bool json = false;
    const struct flag flags[] = {{"--json", .on = &json}, {"--follow", .on = &query.follow}, {0}};
    struct table table = {0};
    int status = audit_query_parse(help, flags, false, argc, argv, &query);

    if (status != 0)
        return status;
    status = audit_query_run(&query, &(struct audit_visitor){.on_entry = json ? print_line : print_row,
                                                             .on_log = json ? NULL : print_failure,
                                                             .with_context = !json,
                                                             .redacts = !json,
                                                             .context = &table});
    if (!json && !table.session && status == 0)
        tell_user("no records match");
    free(table.session);
    return status;
}
