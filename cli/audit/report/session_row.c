/* One session on the page: a line that says what is unusual about it, which opens into its whole story. */
#include <inttypes.h>
#include <string.h>

#include "cli/audit/read/cells.h"
#include "cli/audit/report/html.h"
#include "cli/audit/report/story.h"

enum {
    TITLE_WIDTH = 160,
    WEIGHT_FAILS = 10000,
};

struct notes {
    struct buffer html;
    unsigned weight;
};

/* Takes the text. */
static void add_note(struct notes *notes, unsigned weight, enum tone tone, char *text)
{
    notes->weight += weight;
    buffer_printf(&notes->html, "<span class='tag %s'>", html_class(tone));
    html_owned(&notes->html, "", text, "</span>");
}

static void note_count(struct notes *notes, unsigned weight, enum tone tone, int64_t count, const char *noun,
                       const char *rest)
{
    if (count > 0)
        add_note(notes, weight, tone,
                 text_format("%" PRId64 " %s%s%s", count, noun, count == 1 ? "" : "s", rest));
}

static int64_t given_count(const struct story *story, const char *key)
{
    return cJSON_GetArraySize(json_get(json_get(story->start, "given"), key));
}

/* In order of weight. */
static void take_notes(const struct story *story, const struct log_file *log,
                       const struct chain_report *verdict, struct notes *notes)
{
    const cJSON *wall, *walls = json_get(story->start, "walls");

    notes->weight = chain_fails(verdict) ? WEIGHT_FAILS : 0;
    if (verdict->state == CHAIN_UNFINISHED || verdict->state == CHAIN_CRASHED)
        add_note(notes, 400, TONE_DOUBTFUL,
                 text_copy(verdict->state == CHAIN_CRASHED ? "crashed" : "the log has no end"));
    if (verdict->state == CHAIN_FINISHED && json_text(story->start, "signed_with") && !verdict->is_signed)
        add_note(notes, 400, TONE_BAD, text_copy("should be signed, and is not"));
    note_count(notes, 200, TONE_BAD, story->tally.quarantined, "file", " quarantined");
    note_count(notes, 100, TONE_BAD, story->refusals, "refusal", "");
    if (log->is_prune)
        add_note(notes, 80, TONE_DOUBTFUL, text_copy("removed logs"));
    note_count(notes, 40, TONE_DOUBTFUL, story->marked, "connection", " that no rule allows");
    note_count(notes, 30, TONE_DOUBTFUL, story->approved, "ask", " allowed");
    note_count(notes, 20, TONE_DOUBTFUL, story->policy_changes, "change", " of policy");
    note_count(notes, 20, TONE_DOUBTFUL, (int64_t)story->identities.count, "request", " for keys or logins");
    note_count(notes, 10, TONE_DOUBTFUL, given_count(story, "unprotect"), "pattern", " unprotected");
    note_count(notes, 10, TONE_DOUBTFUL, given_count(story, "unhide"), "pattern", " unhidden");
    note_count(notes, 10, TONE_DOUBTFUL, given_count(story, "write"), "more path", " writable");
    note_count(notes, 10, TONE_DOUBTFUL, story->limits, "call", " at a limit");
    if (log->outcome && !text_equal(log->outcome, "ok"))
        add_note(notes, 10, TONE_DOUBTFUL, text_format("task %s", log->outcome));
    cJSON_ArrayForEach(wall, walls) /* On an older kernel this is true of every session. */
        if (cJSON_IsFalse(wall) && wall->string)
            add_note(notes, 2, TONE_PLAIN, text_format("without %s", wall->string));
    if (log->begins_chain)
        add_note(notes, 1, TONE_PLAIN, text_copy("earlier sessions can't be checked"));
}

static void add_summary(struct buffer *page, const struct story *story, const struct log_file *log,
                        const struct chain_report *verdict, const struct notes *notes)
{
    const char *mode = json_text(story->start, "mode");
    scoped_text command = mode ? text_format("postern %s", mode) : NULL;
    const char *title = story->task ? story->task : story->first_command ? story->first_command : command;
    const size_t files = story->files.count + story->files_left_out;

    buffer_printf(page, "<summary><span><b class='verdict %s'>%s</b></span>",
                  chain_fails(verdict)                 ? "bad"
                  : verdict->state == CHAIN_UNFINISHED ? "doubtful"
                                                       : "good",
                  chain_fails(verdict)                 ? chain_state_name(verdict->state)
                  : verdict->state == CHAIN_UNFINISHED ? "unfinished"
                  : *verdict->signer                   ? "signed"
                                                       : "verifies");
    html_owned(page, "<span>", time_in_words(json_text_or(story->start, "time", "")), "");
    html_text(page, "<small><code>", log->is_task ? log->place : log->session, "</code></small></span>");
    html_text(page, "<span>", json_text(story->start, "user"), "");
    html_optional(page, " on ", json_text(story->start, "machine"), "");
    html_text(page, "<small>", json_text(story->start, "workspace"), "</small></span>");
    html_owned(page, story->task || !log->path ? "<span>" : "<span><code>",
               cell_fitted(log->path ? (title ? title : "") : log->absence, TITLE_WIDTH),
               story->task || !log->path ? "" : "</code>");
    if (log->path)
        html_owned(page, "<small>",
                   text_format("%" PRId64 " call%s, %zu host%s, %zu file%s changed", story->tally.calls,
                               story->tally.calls == 1 ? "" : "s", story->tally.hosts.count,
                               story->tally.hosts.count == 1 ? "" : "s", files, files == 1 ? "" : "s"),
                   "</small>");
    buffer_printf(page, "%s</span></summary>", buffer_text(&notes->html));
}

static void add_fact(struct buffer *page, const char *label, const char *text)
{
    if (text && *text) {
        buffer_printf(page, "<dt>%s", label);
        html_text(page, "<dd>", text, "");
    }
}

static void add_facts(struct buffer *page, const struct story *story, const struct log_file *log,
                      const struct chain_report *verdict)
{
    scoped_text given = given_in_words(json_get(story->start, "given"));
    scoped_text state = text_format("%s, %" PRId64 " records, head %s", chain_state_name(verdict->state),
                                    verdict->head.records, verdict->head.hash);

    buffer_add(page, "<dl>");
    add_fact(page, "Session", log->is_task && log->path ? log->session : NULL);
    add_fact(page, "Found in", log->place);
    add_fact(page, "Outcome", log->outcome);
    add_fact(page, "Started as", json_text(story->start, "mode"));
    add_fact(page, "Model", json_text_or(story->start, "model", story->model));
    add_fact(page, "Commit", json_text(story->start, "commit"));
    add_fact(page, "Given",
             *given || !json_get(story->start, "given") ? given : "nothing beyond the defaults");
    add_fact(page, "Log", chain_fails(verdict) ? NULL : state);
    add_fact(page, "Signed by",
             *verdict->signer     ? verdict->signer
             : verdict->is_signed ? "not checked; give --signers"
                                  : NULL);
    buffer_add(page, "</dl>");
}

static void add_table(struct buffer *page, const char *title, const char *heads, const struct buffer *rows,
                      size_t shown, size_t count)
{
    if (count == 0)
        return;
    buffer_printf(page, "<h3>%s</h3><div class=sheet><table><tr>%s%s</table></div>", title, heads,
                  buffer_text(rows));
    if (count > shown)
        buffer_printf(
            page, "<p class=note>%zu more are left out. A report on this session alone has more room.</p>",
            count - shown);
}

static void add_rows(struct buffer *page, const struct story *story, const char *title, const char *heads,
                     const struct rows *rows)
{
    add_table(page, title, heads, &rows->html, story->rows_max, rows->count);
}

static void add_calls(struct buffer *page, const struct story *story)
{
    scoped_buffer rows = {0};

    for (cJSON **call = story->calls; call < story->calls + story->call_count; call++) {
        const int64_t status = json_integer(*call, "status", -1);

        html_owned(&rows, "<tr><td class=time>", time_in_words(json_text_or(*call, "time", "")), "");
        html_text(&rows, "<td>", json_text(*call, "tool"), "");
        html_optional(&rows, "<small>", json_text(*call, "agent"), "</small>");
        html_text(&rows, "<td class=text><code>", json_text(*call, "command"), "</code>");
        html_owned(&rows, "<td class=text>", programs_in_words(*call), "<td class=time>");
        if (status >= 0)
            buffer_printf(&rows, status ? "failed with %" PRId64 : "succeeded", status);
        html_optional(&rows, "<small>", json_text(*call, "interrupted"), "</small>");
        html_optional(&rows, "<small>hit limits.", json_text(*call, "limit"), "</small>");
        if (json_get(*call, "duration_ms"))
            html_owned(&rows, "<small>", duration_in_words(json_integer(*call, "duration_ms", 0)),
                       "</small>");
    }
    add_table(page, "Calls", "<th>Began<th>Tool<th>Command<th>Programs<th>Result", &rows, story->call_count,
              (size_t)story->tally.calls);
}

/* Where not all fit, those with a denial must. */
static void add_hosts(struct buffer *page, const struct story *story)
{
    SCOPED(pointer_drop) struct host_tally *hosts = tally_sorted_hosts(&story->tally, true);
    scoped_buffer rows = {0};

    for (size_t i = 0; i < story->tally.hosts.count && i < story->rows_max; i++)
        html_host_row(&rows, &hosts[i]);
    add_table(page, "Hosts", HOST_HEADS, &rows, story->rows_max, story->tally.hosts.count);
}

static void add_asks(struct buffer *page, const struct story *story)
{
    scoped_buffer rows = {0};

    MAP_FOREACH(entry, &story->tally.open_asks)
        if (((struct ask_story *)entry->value)->matches)
            html_ask_row(&rows, entry->value, false);
    add_table(page, "Asks without an answer", ASK_HEADS, &rows, SIZE_MAX, rows.length);
    add_rows(page, story, "Asks", ASK_HEADS, &story->asks);
}

static void add_files(struct buffer *page, const struct story *story)
{
    scoped_buffer rows = {0};

    MAP_FOREACH(entry, &story->files) {
        html_text(&rows, "<tr><td class=time>", entry->value, "");
        html_text(&rows, "<td class=text><code>", entry->key, "</code>");
    }
    add_table(page, "Changed files", "<th>Change<th>Path", &rows, story->files.count,
              story->files.count + story->files_left_out);
}

struct session_row story_tell(const struct story *story, const struct log_file *log,
                              const struct chain_report *verdict)
{
    static const char event_heads[] = "<th>Time<th>Event<th>Subject<th>Result<th>Detail";
    struct notes notes = {0};
    struct buffer page = {0};

    take_notes(story, log, verdict, &notes);
    buffer_printf(&page, "<details data-is='%s %s %s'>",
                  story->tally.all.allowed + story->approved ? "allow" : "", story->refusals ? "deny" : "",
                  notes.weight >= WEIGHT_UNUSUAL ? "unusual" : "");
    add_summary(&page, story, log, verdict, &notes);
    buffer_add(&page, "<div class=story>");
    if (verdict->state == CHAIN_BROKEN)
        html_owned(&page, "<p class='banner bad'>This log is broken: ", chain_fault_in_words(verdict),
                   ". What follows is what it says, and may not be what happened.</p>");
    add_facts(&page, story, log, verdict);
    add_rows(&page, story, "Tasks", "<th>Given<th>Task<th>Agent", &story->tasks);
    add_rows(&page, story, "Quarantined files", "<th>Time<th>Path<th>Why", &story->quarantined);
    add_asks(&page, story);
    add_rows(&page, story, "Keys and logins", event_heads, &story->identities);
    add_hosts(&page, story);
    add_calls(&page, story);
    add_files(&page, story);
    add_rows(&page, story, "Other records", event_heads, &story->events);
    buffer_add(&page, "</div></details>");
    buffer_free(&notes.html);
    return (struct session_row){buffer_take(&page), notes.weight};
}
