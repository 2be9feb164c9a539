#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/audit/commands.h"
#include "cli/audit/read/cells.h"
#include "cli/audit/read/tally.h"
#include "cli/output.h"
#include "state/audit_redact.h"
#include "state/places.h"

enum {
    HOST_WIDTH_MAX = 50
};

static const char help[] =
    "Usage: postern audit summary [SESSION|--last] [FILTERS] [--follow] [--json]\n"
    "\n"
    "Sums up hosts by decision and by who decided, bytes moved, how long asks waited,\n"
    "and any ask without a close.\n"
    "\n" AUDIT_FILTER_HELP "  --follow        print it again whenever it changes\n"
    "  --json          one object a line, of type totals, host or unclosed\n"
    "\n"
    "Examples\n"
    "  postern audit summary --last\n"
    "  postern audit summary --since 7d --by user\n";

static void print_number(int64_t number, enum tone tone)
{
    scoped_text text = text_format("%" PRId64, number);

    print_cell(text, -7, number ? tone : TONE_PLAIN);
}

static void print_host(const struct host_tally *host, int width)
{
    scoped_text up = bytes_in_words(host->bytes_up);
    scoped_text down = bytes_in_words(host->bytes_down);
    scoped_text allowers = counts_in_words(json_get(host->by, "allow"));
    scoped_text deniers = counts_in_words(json_get(host->by, "deny"));
    scoped_text who = text_format("%s%s%s%s%s", *allowers ? "allowed by " : "", allowers,
                                  *allowers && *deniers ? "; " : "", *deniers ? "denied by " : "", deniers);

    print_cell(host->endpoint, width, TONE_PLAIN);
    print_number(host->allowed, TONE_GOOD);
    print_number(host->denied, TONE_BAD);
    print_cell(up, -10, TONE_PLAIN);
    print_cell(down, -10, TONE_PLAIN);
    print_cell(who, 0, TONE_PLAIN);
    putchar('\n');
}

static void print_hosts(const struct tally *tally)
{
    SCOPED(pointer_drop) struct host_tally *hosts = tally_sorted_hosts(tally, false);
    int width = (int)strlen("HOST");

    MAP_FOREACH(entry, &tally->hosts)
        if ((int)entry->key_length > width && entry->key_length <= HOST_WIDTH_MAX)
            width = (int)entry->key_length;

    scoped_text heads =
        text_format("%-*s  %7s  %7s  %10s  %10s  %s", width, "HOST", "ALLOWED", "DENIED", "UP", "DOWN", "BY");

    putchar('\n');
    print_heading(heads);
    for (size_t i = 0; i < tally->hosts.count; i++)
        print_host(&hosts[i], width);
}

static void print_asks(struct tally *tally)
{
    scoped_text outcomes = counts_in_words(tally->outcomes);
    scoped_text safe = text_escape(outcomes);
    scoped_text median = duration_in_words(tally_wait_at(tally, 50));
    scoped_text longest = duration_in_words(tally_wait_at(tally, 100));

    if (tally->asks > 0)
        printf("\nAsks: %s. Median wait %s, longest %s.\n", safe, median, longest);
    if (tally->asks + tally_open_asks(tally) > 0)
        printf("%sAsks without a close: %" PRId64 "\n", tally->asks ? "" : "\n", tally_open_asks(tally));
    MAP_FOREACH(entry, &tally->open_asks) {
        const struct ask_story *story = entry->value;

        audit_redact(story->opened);

        const char *session = json_text_or(story->opened, "session", "");
        scoped_text subject = record_subject(story->opened);
        scoped_text line = text_format(
            "  %s  %s, since %s, in session %s (%s)", json_text_or(story->opened, "ask", ""), subject,
            json_text_or(story->opened, "time", ""), session, session_is_live(session) ? "live" : "ended");

        if (story->matches) {
            print_cell(line, 0, TONE_DOUBTFUL);
            putchar('\n');
        }
    }
}

static void print_tables(void *context)
{
    struct tally *tally = context;
    scoped_text up = bytes_in_words(tally->all.bytes_up);
    scoped_text down = bytes_in_words(tally->all.bytes_down);

    if (tally->broken + tally->missing > 0) {
        scoped_text warning =
            text_format("BROKEN logs: %" PRId64 ". MISSING: %" PRId64 ". These figures can't be relied on.",
                        tally->broken, tally->missing);

        print_cell(warning, 0, TONE_BAD);
        putchar('\n');
    }
    printf("Sessions: %zu. Calls: %" PRId64 ". Connections allowed: %" PRId64 ", denied: %" PRId64
           ". Moved: %s up, %s down.\n",
           tally->sessions.count, tally->calls, tally->all.allowed, tally->all.denied, up, down);
    if (tally->quarantined > 0)
        printf("Files quarantined: %" PRId64 ".\n", tally->quarantined);
    if (tally->hosts.count > 0)
        print_hosts(tally);
    print_asks(tally);
}

static cJSON *traffic_object(const char *type, const struct host_tally *sums)
{
    cJSON *object = json_typed(type);

    json_set_integer(object, "allowed", sums->allowed);
    json_set_integer(object, "denied", sums->denied);
    json_set_integer(object, "bytes_up", sums->bytes_up);
    json_set_integer(object, "bytes_down", sums->bytes_down);
    return object;
}

static cJSON *host_object(const struct host_tally *host)
{
    cJSON *object = traffic_object("host", host);

    json_set_text(object, "host", host->name);
    json_set_integer(object, "port", host->port);
    json_set(object, "by", json_copy(host->by));
    return object;
}

static void print_objects(void *context)
{
    struct tally *tally = context;
    SCOPED(pointer_drop) struct host_tally *hosts = tally_sorted_hosts(tally, false);
    cJSON *totals = traffic_object("totals", &tally->all);

    json_set_integer(totals, "sessions", (int64_t)tally->sessions.count);
    json_set_integer(totals, "broken", tally->broken);
    json_set_integer(totals, "missing", tally->missing);
    json_set_integer(totals, "calls", tally->calls);
    json_set_integer(totals, "quarantined", tally->quarantined);
    json_set(totals, "asks", tally->outcomes ? json_copy(tally->outcomes) : cJSON_CreateObject());
    json_set_integer(totals, "asks_unclosed", tally_open_asks(tally));
    json_set_integer(totals, "wait_median_ms", tally_wait_at(tally, 50));
    json_set_integer(totals, "wait_longest_ms", tally_wait_at(tally, 100));
    print_json_line(totals);
    for (size_t i = 0; i < tally->hosts.count; i++)
        print_json_line(host_object(&hosts[i]));
    MAP_FOREACH(entry, &tally->open_asks) {
        const struct ask_story *story = entry->value;

        if (story->matches) {
            cJSON *unclosed = json_typed("unclosed");

            json_set_all(unclosed, story->opened);
            audit_redact(unclosed);
            print_json_line(unclosed);
        }
    }
}

int audit_summary(int argc, char **argv)
{
    scoped_query query = {0};
    SCOPED(tally_free) struct tally tally = {0};
    bool json = false;
    const struct flag flags[] = {{"--json", .on = &json}, {"--follow", .on = &query.follow}, {0}};
    const int status = audit_query_parse(help, flags, false, argc, argv, &query);
    const struct audit_visitor visitor = {.on_entry = tally_add,
                                          .on_caught_up = json ? print_objects : print_tables,
                                          .on_log = tally_add_log,
                                          .also = (const char *const[]){TALLY_NEEDS, NULL},

                                          .context = &tally};

    return status != 0 ? status : audit_query_run(&query, &visitor);
}
