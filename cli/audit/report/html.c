#include "cli/audit/report/html.h"

#include <string.h>

#include "common/shorten.h"

enum {
    TEXT_MAX = 4000
};

const char *html_class(enum tone tone)
{
    static const char *const classes[] = {
        [TONE_PLAIN] = "plain", [TONE_GOOD] = "good", [TONE_BAD] = "bad", [TONE_DOUBTFUL] = "doubtful"};

    return classes[tone];
}

void html_text(struct buffer *page, const char *before, const char *text, const char *after)
{
    scoped_text shortened = text_shorten(text ? text : "", TEXT_MAX);
    scoped_text safe = text_escape_lines(shortened);

    buffer_add(page, before);
    for (const char *at = safe; *at;) {
        const size_t plain = strcspn(at, "<>&");

        buffer_append(page, at, plain);
        at += plain;
        if (*at)
            buffer_add(page, *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;");
        at += *at != '\0';
    }
    buffer_add(page, after);
}

void html_owned(struct buffer *page, const char *before, char *text, const char *after)
{
    html_text(page, before, text, after);
    free(text);
}

void html_optional(struct buffer *page, const char *before, const char *text, const char *after)
{
    if (text && *text)
        html_text(page, before, text, after);
}

void html_result(struct buffer *page, const char *result)
{
    buffer_printf(page, "<b class=%s>", html_class(result_tone(result)));
    html_text(page, "", result, "</b>");
}

static void add_deciders(struct buffer *page, const cJSON *counts, enum tone tone)
{
    const cJSON *count;

    buffer_printf(page, "<td class=%s>%s", html_class(counts->child ? tone : TONE_PLAIN),
                  counts->child ? "" : "never");
    cJSON_ArrayForEach(count, counts) {
        html_owned(page, count == counts->child ? "" : ", ", times_in_words((int64_t)count->valuedouble), "");
        html_text(page, " by ", decider_in_words(count->string), "");
    }
}

void html_host_row(struct buffer *page, const struct host_tally *host)
{
    scoped_text programs = strings_join(&host->programs, ", ");

    buffer_printf(page, "<tr data-is='%s %s'>", host->allowed ? "allow" : "",
                  host->denied ? "deny unusual" : "");
    html_text(page, "<td class=text><code>", host->endpoint, "</code>");
    html_optional(page, "<small>from ", programs, "</small>");
    add_deciders(page, json_get(host->by, "allow"), TONE_GOOD);
    add_deciders(page, json_get(host->by, "deny"), TONE_BAD);
    html_owned(page, "<td class=number>", bytes_in_words(host->bytes_up), "");
    html_owned(page, "<td class=number>", bytes_in_words(host->bytes_down), "</tr>");
}

static void add_answer(struct buffer *page, const cJSON *closed)
{
    const char *scope = json_text_or(closed, "scope", "once"), *through = json_text(closed, "through");

    html_text(page, " by ", json_text_or(closed, "user", decider_in_words(json_text_or(closed, "by", "?"))),
              "");
    if (text_equal(through, "command") || text_equal(through, "terminal"))
        buffer_add(page, *through == 'c' ? " with postern approvals" : " at the terminal");
    else
        html_optional(page, " through a ", through, "");
    if (text_equal(json_text(closed, "outcome"), "allowed") || !text_equal(scope, "once"))
        html_text(page, text_equal(scope, "once") || text_equal(scope, "everywhere") ? ", " : ", for the ",
                  scope, "");
    html_optional(page, "<small>", json_text(closed, "reason"), "</small>");
}

void html_ask_row(struct buffer *page, const struct ask_story *story, bool with_session)
{
    const char *outcome = json_text_or(story->closed, "outcome", "open");
    const cJSON *review;

    buffer_printf(page, "<tr data-is='%s unusual'>",
                  !story->closed                   ? ""
                  : text_equal(outcome, "allowed") ? "allow"
                                                   : "deny");
    html_owned(page, "<td class=time>", time_in_words(json_text_or(story->opened, "time", "")), "");
    html_optional(page, "<small>", json_text(story->opened, with_session ? "session" : "ask"), "</small>");
    html_owned(page, "<td class=text><code>", record_subject(story->opened), "</code>");
    html_text(page, "<small>", json_text(story->opened, "kind"), "");
    html_optional(page, ", from ", json_text(story->opened, "program"), "");
    html_text(page, "</small><td class=text><code>", story->command, "</code>");
    html_optional(page, "<small>", json_text(story->opened, "agent"), "</small>");
    buffer_add(page, "<td class=text>");
    cJSON_ArrayForEach(review, story->reviews) {
        html_text(page, "<div>", json_text(review, "by"), ": ");
        html_result(page, json_text_or(review, "verdict", ""));
        html_text(page, "<small>", json_text(review, "reason"), "</small></div>");
    }
    buffer_add(page, "<td class=text>");
    html_result(page, outcome);
    if (story->closed)
        add_answer(page, story->closed);
    html_owned(page, "<td class=number>", story->closed ? duration_in_words(story->waited_ms) : NULL,
               "</tr>");
}
