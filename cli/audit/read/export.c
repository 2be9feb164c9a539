#include <stdio.h>

#include "cli/audit/commands.h"
#include "cli/audit/read/query.h"
#include "common/spreadsheet.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern audit export [SESSION|--last] --format csv [FILTERS]\n"
    "\n"
    "Prints audit records as CSV in UTF-8. No cell can become a formula. The column `log` says whether\n"
    "the row's log is ok or broken.\n"
    "\n" AUDIT_FILTER_HELP "\n"
    "Examples\n"
    "  postern audit export --format csv --since 30d >audit.csv\n";

/* Scripts count on this order, so a new column goes at the end. */
static const char *const columns[] = {
    "time",       "session", "seq",         "event",  "user",    "workspace", "environment",
    "agent",      "step",    "call",        "tool",   "command", "kind",      "ask",
    "host",       "port",    "via",         "method", "path",    "decision",  "verdict",
    "outcome",    "by",      "scope",       "rule",   "reason",  "address",   "bytes_up",
    "bytes_down", "status",  "duration_ms", "prev",   "other",   "program",   "log"};

static void add_value(struct buffer *row, const cJSON *value, const char *after)
{
    scoped_text printed = value && !cJSON_IsString(value) ? json_print(value) : NULL;
    scoped_text text = text_escape(printed ? printed : value ? value->valuestring : "");

    spreadsheet_add_cell(row, text, after);
}

static void print_header(void *context)
{
    bool *has_header = context;

    for (size_t i = 0; !*has_header && i < ARRAY_COUNT(columns); i++)
        printf("%s%s", columns[i], i + 1 < ARRAY_COUNT(columns) ? "," : "\r\n");
    *has_header = true;
}

static void print_row(void *context, const struct audit_entry *entry)
{
    scoped_json rest = json_copy(entry->record);
    scoped_buffer row = {0};

    /* A row stands alone once a sheet is sorted, so it says whose session and which command it belongs to. */
    if (!json_get(rest, "command"))
        json_set_text(rest, "command", entry->command);
    if (!json_get(rest, "user"))
        json_set_text(rest, "user", json_text(entry->session_start, "user"));
    if (!json_get(rest, "workspace"))
        json_set_text(rest, "workspace", json_text(entry->session_start, "workspace"));
    cJSON_DeleteItemFromObjectCaseSensitive(rest, "v");
    json_set_text(rest, "log", chain_fails(entry->verdict) ? "broken" : "ok");

    scoped_json cells = cJSON_CreateObject();

    for (size_t i = 0; i < ARRAY_COUNT(columns); i++)
        json_set(cells, columns[i], cJSON_DetachItemFromObjectCaseSensitive(rest, columns[i]));
    json_set(cells, "other", rest->child ? TAKE(rest) : NULL);
    for (size_t i = 0; i < ARRAY_COUNT(columns); i++)
        add_value(&row, json_get(cells, columns[i]), i + 1 < ARRAY_COUNT(columns) ? "," : "\r\n");
    print_header(context);
    fputs(row.data, stdout);
}

int audit_export(int argc, char **argv)
{
    scoped_query query = {0};
    const char *format = "csv";
    const struct flag flags[] = {{"--format", .value = &format}, {0}};
    const int status = audit_query_parse(help, flags, false, argc, argv, &query);

    if (status != 0)
        return status;
    if (!text_equal(format, "csv")) {
        tell_user("--format takes csv, not \"%s\"; `postern audit show --json` prints JSON", format);
        return EXIT_USAGE;
    }
    return audit_query_run(&query, &(struct audit_visitor){.on_entry = print_row,
                                                           .on_caught_up = print_header,
                                                           .with_context = true,
                                                           .redacts = true,
                                                           .checks_first = true,
                                                           .context = &(bool){false}});
}
