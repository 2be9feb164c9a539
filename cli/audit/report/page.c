/* The report as HTML. Every text from a log goes through add_text, and the page's policy forbids any request
 * and any script but its own. */
#include <inttypes.h>
#include <string.h>

#include "cli/audit/read/chain.h"
#include "cli/audit/read/words.h"
#include "cli/audit/report/report.h"
#include "common/embed.h"
#include "common/random.h"

EMBED_TEXT(report_style, "cli/audit/report/page.css");
EMBED_TEXT(report_script, "cli/audit/report/page.js");

static const char *const tone_classes[] = {
    [TONE_PLAIN] = "", [TONE_GOOD] = "good", [TONE_BAD] = "bad", [TONE_DOUBTFUL] = "doubtful"};

/* `before` and `after` are markup. */
static void add_text(struct buffer *page, const char *before, const char *text, const char *after)
{
    scoped_text safe = text_escape_lines(text ? text : "");

    buffer_add(page, before);
    for (const char *at = safe; *at; at++)
        if (strchr("<>&\"'", *at))
            buffer_printf(page, "&#%d;", *at);
        else
            buffer_append(page, at, 1);
    buffer_add(page, after);
}

static void add_owned(struct buffer *page, const char *before, char *text, const char *after)
{
    add_text(page, before, text, after);
    free(text);
}

static void add_result(struct buffer *page, const char *result)
{
    buffer_printf(page, "<b class='%s'>", tone_classes[result_tone(result)]);
    add_text(page, "", result, "</b>");
}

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

    add_text(page, query->session ? "<p class=note>Session " : "<p class=note>All sessions", query->session,
             "");
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        if (lists[i]->count > 0)
            add_owned(page, labels[i], strings_join(lists[i], " or "), "");
    if (filter->since)
        add_owned(page, "; since ", time_in_words(filter->since_stamp), "");
    add_owned(page, ". Written ", moment_in_words(clock_wall_ms()), ". Times are UTC.</p>\n");
    if (query->damaged)
        buffer_add(page, "<p class=bad>Some records could not be read, and are left out.</p>\n");
}

static void add_total(struct buffer *page, const char *label, int64_t count, enum tone tone)
{
    buffer_printf(page, "<div><small>%s</small><b class='%s'>%" PRId64 "</b></div>", label,
                  tone_classes[count ? tone : TONE_PLAIN], count);
}

static void add_totals(struct buffer *page, const struct tally *tally)
{
    buffer_add(page, "<div class=totals>");
    add_total(page, "Sessions", (int64_t)tally->sessions.count, TONE_PLAIN);
    add_total(page, "Calls", tally->calls, TONE_PLAIN);
    add_total(page, "Allowed", tally->all.allowed, TONE_GOOD);
    add_total(page, "Denied", tally->all.denied, TONE_BAD);
    add_total(page, "Asks", tally->asks + tally_open_asks(tally), TONE_PLAIN);
    add_total(page, "Quarantined", tally->quarantined, TONE_DOUBTFUL);
    add_owned(page, "<div><small>Sent</small><b>", bytes_in_words(tally->all.bytes_up), "</b></div>");
    add_owned(page, "<div><small>Received</small><b>", bytes_in_words(tally->all.bytes_down),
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

    add_owned(page, "<g><title>", moment_in_words(timeline->start_ms + index * timeline->bar_ms), ": ");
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
    add_owned(page, "</svg><figcaption><span>",
              moment_in_words(timeline->start_ms + first * timeline->bar_ms),
              "</span><span>■ calls <span class=good>■ allowed</span> <span class=bad>■ denied</span>");
    add_owned(page, "; one bar is ", duration_in_words(timeline->bar_ms), "</span>");
    add_owned(page, "<span>", moment_in_words(timeline->start_ms + end * timeline->bar_ms),
              "</span></figcaption></figure>\n");
}

static void open_table(struct buffer *page, const char *id, const char *title, const char *heads)
{
    buffer_printf(page,
                  "<section id=%s data-filtered><h2>%s <output class=note></output></h2><div class=sheet>"
                  "<table><thead><tr>%s<tbody>\n",
                  id, title, heads);
}

static void close_table(struct buffer *page, size_t rows)
{
    buffer_add(page, "</table></div>");
    if (rows == 0)
        buffer_add(page, "<p class=note>None.</p>");
    if (rows > REPORT_ROWS_MAX)
        buffer_printf(
            page, "<p class=doubtful>%zu more are left out; narrow the report with --since or --host.</p>",
            rows - REPORT_ROWS_MAX);
    buffer_add(page, "</section>\n");
}

static void add_hosts(struct buffer *page, const struct tally *tally)
{
    SCOPED(pointer_drop) struct host_tally *hosts = tally_sorted_hosts(tally);

    open_table(page, "hosts", "Hosts",
               "<th>Host<th class=number>Allowed<th>by<th class=number>Denied<th>by"
               "<th class=number>Sent<th class=number>Received");
    for (const struct host_tally *host = hosts;
         host < hosts + tally->hosts.count && host < hosts + REPORT_ROWS_MAX; host++) {
        buffer_printf(page, "<tr data-decision='%s %s'>", host->allowed ? "allow" : "",
                      host->denied ? "deny" : "");
        add_text(page, "<td class=text><code>", host->endpoint, "</code> ");
        buffer_printf(page, "<td class='number %s'>%" PRId64 " ", host->allowed ? "good" : "note",
                      host->allowed);
        add_owned(page, "<td>", counts_in_words(json_get(host->by, "allow")), " ");
        buffer_printf(page, "<td class='number %s'>%" PRId64 " ", host->denied ? "bad" : "note",
                      host->denied);
        add_owned(page, "<td>", counts_in_words(json_get(host->by, "deny")), " ");
        add_owned(page, "<td class=number>", bytes_in_words(host->bytes_up), " ");
        add_owned(page, "<td class=number>", bytes_in_words(host->bytes_down), "\n");
    }
    close_table(page, tally->hosts.count);
}

static void add_ask(struct buffer *page, const struct ask_story *story)
{
    const char *outcome = json_text_or(story->closed, "outcome", "open");
    const cJSON *review;

    buffer_printf(page, "<tr data-decision='%s'>",
                  !story->closed                   ? ""
                  : text_equal(outcome, "allowed") ? "allow"
                                                   : "deny");
    add_owned(page, "<td class=time>", time_in_words(json_text_or(story->opened, "time", "")), "");
    add_text(page, "<small>", json_text(story->opened, "ask"), "</small> ");
    add_owned(page, "<td class=text><code>", record_subject(story->opened), "</code> ");
    add_text(page, "<small>", json_text(story->opened, "kind"), "</small> ");
    add_text(page, "<td class=text><code>", story->command, "</code> ");
    add_text(page, "<small>", json_text(story->opened, "agent"), "</small> <td class=text>");
    cJSON_ArrayForEach(review, story->reviews) {
        add_text(page, "<div>", json_text(review, "by"), ": ");
        add_result(page, json_text_or(review, "verdict", ""));
        add_text(page, " <small>", json_text(review, "reason"), "</small></div> ");
    }
    buffer_add(page, "<td class=text>");
    add_result(page, outcome);
    if (story->closed) {
        add_text(page, " by ", json_text(story->closed, "by"), "");
        add_text(page, ", ", json_text_or(story->closed, "scope", "once"), "");
        add_text(page, " <small>", json_text(story->closed, "reason"), "</small> ");
    }
    add_owned(page, "<td class=number>", story->closed ? duration_in_words(story->waited_ms) : NULL, "\n");
}

static void add_asks(struct buffer *page, const struct report *report)
{
    const size_t seen = report->asks_seen;

    open_table(page, "asks", "Asks",
               "<th>Opened<th>Asked for<th>Command<th>Reviews<th>Outcome<th class=number>Waited");
    for (size_t i = seen > REPORT_ROWS_MAX ? seen - REPORT_ROWS_MAX : 0; i < seen; i++)
        add_ask(page, report->asks[i % REPORT_ROWS_MAX]);
    MAP_FOREACH(entry, &report->tally.open_asks)
        if (((struct ask_story *)entry->value)->matches)
            add_ask(page, entry->value);
    close_table(page, seen ? seen : tally_open_asks(&report->tally) > 0);
}

static void add_sessions(struct buffer *page, const struct report *report)
{
    size_t to_skip = report->starts.count > REPORT_ROWS_MAX ? report->starts.count - REPORT_ROWS_MAX : 0;

    open_table(page, "sessions", "Sessions", "<th>Session<th>User<th>Workspace<th>Hash chain");
    MAP_FOREACH(entry, &report->starts) {
        if (to_skip > 0) {
            to_skip--;
            continue;
        }

        const struct chain_report chain = chain_check(entry->key, NULL);

        add_text(page, "<tr><td class=time><code>", entry->key, "</code> ");
        add_text(page, "<small>", json_text(entry->value, "mode"), "</small> ");
        add_text(page, "<td>", json_text(entry->value, "user"), " ");
        add_text(page, "<td class=text><code>", json_text(entry->value, "workspace"),
                 "</code> <td class=text>");
        if (chain.state == CHAIN_BROKEN)
            buffer_printf(page, "<b class=bad>broken</b> at record %" PRId64 "\n", chain.bad_seq);
        else
            buffer_printf(page, "<b class=good>holds</b>, %s <small><code>%s</code></small>\n",
                          chain_state_name(chain.state), chain.head.hash);
    }
    close_table(page, report->starts.count);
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
    add_totals(page, &report->tally);
    add_timeline(page, &report->timeline);
    buffer_add(page, "<div class=filter><input id=words type=search aria-label=Filter "
                     "placeholder='Filter by host, command, reviewer or reason'>"
                     "<select id=decision aria-label=Decision><option value=''>Any decision"
                     "<option value=allow>Allowed<option value=deny>Not allowed</select></div>\n");
    add_hosts(page, &report->tally);
    add_asks(page, report);
    add_sessions(page, report);
    buffer_printf(page, "<script nonce=%s>\n%s</script>\n", nonce, report_script);
}
