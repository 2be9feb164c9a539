/* The report as HTML. The page's policy forbids any request
 * and any script but its own. */
#include <inttypes.h>
#include <string.h>

#include "cli/audit/report/html.h"
#include "cli/audit/report/report.h"
#include "common/embed.h"
#include "common/random.h"

EMBED_TEXT(report_style, "cli/audit/report/page.css");
EMBED_TEXT(report_script, "cli/audit/report/page.js");

enum {
    ROWS_AT_FIRST = 100
};

static char *moment_in_words(int64_t wall_ms)
{
    char stamp[TIMESTAMP_SIZE];

    timestamp_format(wall_ms, stamp);
    return time_in_words(stamp);
}

static void add_scope(struct buffer *page, const struct audit_query *query)
{
    const struct audit_filter *filter = &query->filter;
    const struct strings *lists[] = {&filter->hosts, &filter->decisions, &filter->deciders, &filter->events};
    static const char *const labels[] = {"; host ", "; decision ", "; by ", "; event "};

    html_text(page, query->session ? "<p class=note>Session " : "<p class=note>All sessions", query->session,
              "");
    html_optional(page, " collected in ", query->folder, "");
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        if (lists[i]->count > 0)
            html_owned(page, labels[i], strings_join(lists[i], " or "), "");
    if (filter->since)
        html_owned(page, "; since ", time_in_words(filter->since_stamp), "");
    html_owned(page, ". Written ", moment_in_words(clock_wall_ms()), ". Times are UTC.</p>\n");
    if (query->damaged)
        buffer_add(page, "<p class=bad>Some records could not be read, and are left out.</p>\n");
}

static void add_verdict(struct buffer *page, const struct report *report)
{
    const int64_t broken = report->tally.broken, missing = report->tally.missing;

    buffer_printf(page, "<p id=verdict class='banner %s'>", broken + missing ? "bad" : "good");
    if (broken)
        buffer_printf(page, "<b>%" PRId64 " %s broken.</b> ", broken, broken == 1 ? "log is" : "logs are");
    if (missing)
        buffer_printf(page, "<b>%" PRId64 " %s missing.</b> ", missing, missing == 1 ? "log is" : "logs are");
    if (broken + missing)
        buffer_add(page, "The figures below can't be relied on. ");
    buffer_printf(page, "%zu %s. ", report->verified, report->verified == 1 ? "log verifies" : "logs verify");
    if (report->query->signers)
        buffer_printf(page, "An allowed signer has signed %zu.</p>\n", report->signed_count);
    else
        buffer_add(page, "Signatures were not checked.</p>\n");
}

static void add_total(struct buffer *page, const char *label, int64_t count, enum tone tone)
{
    buffer_printf(page, "<div><small>%s</small><b class='%s'>%" PRId64 "</b></div>", label,
                  html_class(count ? tone : TONE_PLAIN), count);
}

static void add_totals(struct buffer *page, const struct tally *tally)
{
    buffer_add(page, "<div class=totals>");
    add_total(page, "Sessions", (int64_t)tally->sessions.count, TONE_PLAIN);
    add_total(page, "Calls", tally->calls, TONE_PLAIN);
    add_total(page, "Connections allowed", tally->all.allowed, TONE_GOOD);
    add_total(page, "Connections denied", tally->all.denied, TONE_BAD);
    add_total(page, "Asks", tally->asks + tally_open_asks(tally), TONE_PLAIN);
    add_total(page, "Files quarantined", tally->quarantined, TONE_DOUBTFUL);
    html_owned(page, "<div><small>Sent</small><b>", bytes_in_words(tally->all.bytes_up), "</b></div>");
    html_owned(page, "<div><small>Received</small><b>", bytes_in_words(tally->all.bytes_down),
               "</b></div></div>\n");
}

static int64_t bar_total(const struct bar *bar)
{
    return bar->allowed + bar->denied + bar->calls;
}

static void add_bar(struct buffer *page, const struct timeline *timeline, int index, int64_t tallest)
{
    const struct bar *bar = &timeline->bars[index];
    const int64_t counts[] = {bar->calls, bar->allowed, bar->denied};
    static const char *const classes[] = {"note", "good", "bad"};
    double top = 100;

    html_owned(page, "<g><title>", moment_in_words(timeline->start_ms + index * timeline->bar_ms), ": ");
    buffer_printf(page, "%" PRId64 " calls, %" PRId64 " allowed, %" PRId64 " denied</title>", counts[0],
                  counts[1], counts[2]);
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++) {
        /* One denial among thousands of allows must still show. */
        const double height = counts[i] ? 3 + 91.0 * (double)counts[i] / (double)tallest : 0;

        top -= height;
        if (counts[i])
            buffer_printf(page, "<rect class=%s x=%d.1 width=.8 y=%.1f height=%.1f />", classes[i], index,
                          top, height);
    }
    buffer_add(page, "</g>");
}

static void add_timeline(struct buffer *page, const struct timeline *timeline)
{
    int first = -1, end = 0;
    int64_t tallest = 0;

    for (int i = 0; i < TIMELINE_BARS; i++)
        if (bar_total(&timeline->bars[i]) > 0) {
            first = first < 0 ? i : first;
            end = i + 1;
            tallest = bar_total(&timeline->bars[i]) > tallest ? bar_total(&timeline->bars[i]) : tallest;
        }
    if (first < 0)
        return;
    end = end - first < TIMELINE_BARS / 4 ? first + TIMELINE_BARS / 4 : end;
    buffer_printf(page,
                  "<h2>Timeline</h2><figure><svg viewBox='%d 0 %d 100' preserveAspectRatio=none role=img "
                  "aria-label='Calls and decisions over time'>",
                  first, end - first);
    for (int i = first; i < end && i < TIMELINE_BARS; i++)
        if (bar_total(&timeline->bars[i]) > 0)
            add_bar(page, timeline, i, tallest);
    html_owned(page, "</svg><figcaption><span>",
               moment_in_words(timeline->start_ms + first * timeline->bar_ms),
               "</span><span>■ calls <span class=good>■ allowed</span> <span class=bad>■ denied</span>");
    html_owned(page, "; one bar is ", duration_in_words(timeline->bar_ms), "</span>");
    html_owned(page, "<span>", moment_in_words(timeline->start_ms + end * timeline->bar_ms),
               "</span></figcaption></figure>\n");
}

/* A browser takes seconds to build 10,000 rows, so all but the first wait in comments until the script wants
 * them. With NULL for `heads`, the rows are no table's. */
static void add_list(struct buffer *page, const char *id, const char *title, const char *heads,
                     const struct strings *rows, size_t left_out)
{
    const size_t shown = rows->count < ROWS_AT_FIRST ? rows->count : ROWS_AT_FIRST;

    buffer_printf(page, "<section id=%s><h2>%s <output class=note></output></h2><div class=sheet>", id,
                  title);
    if (heads)
        buffer_printf(page, "<table><thead><tr>%s<tbody class=rows>\n", heads);
    else
        buffer_add(page, "<div class=rows>\n");
    for (size_t i = 0; i < shown; i++)
        buffer_printf(page, "%s\n", rows->items[i]);
    buffer_add(page, heads ? "</table></div>" : "</div></div>");
    if (shown < rows->count) {
        buffer_add(page, "<div class=waiting>");
        for (size_t i = shown; i < rows->count; i++)
            buffer_printf(page, "<!--%s-->", rows->items[i]);
        buffer_printf(page, "</div><noscript>%zu more need scripts to be on.</noscript>",
                      rows->count - shown);
    }
    buffer_add(page, "<button hidden>Show more</button>");
    if (left_out > 0)
        buffer_printf(
            page, "<p class=doubtful>%zu more are left out; narrow the report with --since or --host.</p>",
            left_out);
    buffer_add(page, "</section>\n");
}

static int unusual_then_newest(const void *first, const void *second)
{
    const struct session_row *a = first, *b = second;

    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : (a->position < b->position) - (a->position > b->position);
}

static void add_sessions(struct buffer *page, struct report *report)
{
    scoped_strings rows = {0};

    if (report->session_count > 0)
        qsort(report->sessions, report->session_count, sizeof *report->sessions, unusual_then_newest);
    for (size_t i = 0; i < report->session_count; i++)
        strings_add_owned(&rows, TAKE(report->sessions[i].html));
    add_list(page, "sessions", "Sessions, the unusual first", NULL, &rows, 0);
}

static void add_hosts(struct buffer *page, const struct tally *tally)
{
    SCOPED(pointer_drop) struct host_tally *hosts = tally_sorted_hosts(tally, true);
    scoped_strings rows = {0};
    struct buffer row = {0};

    while (rows.count < tally->hosts.count && rows.count < REPORT_ROWS_MAX) {
        html_host_row(&row, &hosts[rows.count]);
        strings_add_owned(&rows, buffer_take(&row));
    }
    add_list(page, "hosts", "Hosts", HOST_HEADS, &rows, tally->hosts.count - rows.count);
}

static void add_asks(struct buffer *page, const struct report *report)
{
    const size_t left_out = report->asks_seen > REPORT_ROWS_MAX ? report->asks_seen - REPORT_ROWS_MAX : 0;
    scoped_strings rows = {0};
    struct buffer row = {0};

    MAP_FOREACH(entry, &report->tally.open_asks)
        if (((struct ask_story *)entry->value)->matches) {
            html_ask_row(&row, entry->value, true);
            strings_add_owned(&rows, buffer_take(&row));
        }
    for (size_t i = report->asks_seen; i-- > left_out;) {
        html_ask_row(&row, report->asks[i % REPORT_ROWS_MAX], true);
        strings_add_owned(&rows, buffer_take(&row));
    }
    add_list(page, "asks", "Asks, the newest first", ASK_HEADS, &rows, left_out);
}

void report_render(struct report *report, struct buffer *page)
{
    char nonce[33];

    random_hex(nonce, sizeof nonce);
    buffer_printf(
        page,
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
        "style-src 'nonce-%s'; script-src 'nonce-%s'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=viewport content='width=device-width, initial-scale=1'><link rel=icon href='data:,'>\n"
        "<title>Postern audit report</title>\n<style nonce=%s>\n%s</style>\n<h1>Postern audit report</h1>\n",
        nonce, nonce, nonce, report_style);
    add_scope(page, report->query);
    add_verdict(page, report);
    add_totals(page, &report->tally);
    add_timeline(page, &report->timeline);
    buffer_add(page, "<div class=filter><input id=words type=search aria-label=Filter "
                     "placeholder='Filter by user, machine, date, task, host, file or approver'>"
                     "<select id=decision aria-label=Decision><option value=''>Any decision"
                     "<option value=allow>Allowed<option value=deny>Not allowed</select>"
                     "<label><input id=unusual type=checkbox> Only the unusual</label></div>\n");
    add_sessions(page, report);
    add_hosts(page, &report->tally);
    add_asks(page, report);
    buffer_printf(page, "<script nonce=%s>\n%s</script>\n", nonce, report_script);
}
