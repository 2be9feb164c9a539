#include "cli/audit/report/story.h"

#include <string.h>

#include "cli/audit/report/html.h"

/* Counts a row, and returns where to write it, or NULL if it is not kept. */
static struct buffer *add_row(const struct story *story, struct rows *rows)
{
    return rows->count++ < story->rows_max ? &rows->html : NULL;
}

static struct buffer *add_timed_row(const struct story *story, struct rows *rows, const cJSON *record)
{
    struct buffer *row = add_row(story, rows);

    if (row)
        html_owned(row, "<tr><td class=time>", time_in_words(json_text_or(record, "time", "")), "");
    return row;
}

static bool add_ask(void *context, struct ask_story *ask)
{
    struct story *story = context;
    struct buffer *row = add_row(story, &story->asks);
    const bool is_allowed = text_equal(json_text(ask->closed, "outcome"), "allowed");

    story->approved += is_allowed;
    if (row)
        html_ask_row(row, ask, false);
    return false;
}

static void add_task(struct story *story, const cJSON *record)
{
    struct buffer *row = add_timed_row(story, &story->tasks, record);

    if (!story->task)
        story->task = text_copy(json_text(record, "task"));
    if (!story->model)
        story->model = text_copy(json_text(record, "model"));
    if (row) {
        html_text(row, "<td class='text prose'>", json_text(record, "task"), "<td>");
        html_text(row, "", json_text(record, "agent"), "");
        html_optional(row, "<small>", json_text(record, "model"), "</small>");
    }
}

/* Sibling agents may share a call's id, and a resumed session may use one again. */
static void add_call(struct story *story, const struct audit_entry *entry)
{
    scoped_text key = text_format("%s %s", json_text_or(entry->record, "agent", ""),
                                  json_text_or(entry->record, "call", ""));
    static const char *const later[] = {"status",   "duration_ms", "limit",  "interrupted",
                                        "programs", "more",        "partial"};

    story->limits += json_text(entry->record, "limit") != NULL;
    if (text_equal(entry->event, "call.start")) {
        map_remove(&story->open_calls, key);
        if (story->call_count < story->rows_max)
            map_put(&story->open_calls, key,
                    *ARRAY_APPEND(story->calls, story->call_count) = json_copy(entry->record));
        return;
    }

    cJSON *call = map_get(&story->open_calls, key);

    for (size_t i = 0; call && i < ARRAY_COUNT(later); i++)
        json_set(call, later[i], json_copy(json_get(entry->record, later[i])));
}

static void add_files(struct story *story, const cJSON *record)
{
    static const char *const kinds[] = {"created", "modified", "deleted", "renamed"};

    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        scoped_text count_key = text_format("%s_count", kinds[i]);
        scoped_strings paths = {0};

        json_get_strings(record, kinds[i], &paths);
        if (json_integer(record, count_key, 0) > (int64_t)paths.count)
            story->files_left_out += (size_t)json_integer(record, count_key, 0) - paths.count;
        for (char **path = paths.items; path && *path; path++) {
            const char *before = map_get(&story->files, *path);

            if (!before && story->files.count >= story->rows_max)
                story->files_left_out++;
            else if (!text_equal(before, "created") || !text_equal(kinds[i], "modified"))
                map_put(&story->files, *path, (void *)kinds[i]);
        }
    }
}

static void add_event(struct story *story, struct rows *rows, const struct audit_entry *entry)
{
    struct buffer *row = add_timed_row(story, rows, entry->record);
    const char *by = json_text(entry->record, "by");

    if (!row)
        return;
    html_text(row, "<td>", entry->event, "");
    html_owned(row, "<td class=text><code>", record_subject(entry->record), "</code><td>");
    html_result(row, record_result(entry->record));
    html_optional(row, " by ", json_text_or(entry->record, "user", by ? decider_in_words(by) : NULL), "");
    html_owned(row, "<td class=text>", record_detail(entry->record), "");
}

static void add_quarantined(struct story *story, const cJSON *record)
{
    struct buffer *row = add_timed_row(story, &story->quarantined, record);

    if (row) {
        html_text(row, "<td class=text><code>", json_text(record, "path"), "</code>");
        html_text(row, "<td class=text>", json_text(record, "reason"), "");
    }
}

void story_add(struct story *story, const struct audit_entry *entry)
{
    static const char *const told_elsewhere[] = {TALLY_NEEDS,     "net.decision", "net.close",
                                                 "session.start", "session.end",  NULL};
    const char *event = entry->event;

    story->tally.on_ask_closed = add_ask;
    story->tally.context = story;
    tally_add(&story->tally, entry);
    if (!story->start && text_equal(event, "session.start"))
        story->start = json_copy(entry->record);
    if (!story->first_command)
        story->first_command = text_copy(entry->command);
    if (text_starts_with(event, "turn."))
        add_task(story, entry->record);
    if (!entry->matches || text_starts_with(event, "turn."))
        return;
    story->refusals += text_equal(record_decision(entry->record), "deny");
    story->marked += json_flag(entry->record, "marked");
    story->policy_changes += text_equal(event, "policy.change");
    if (text_starts_with(event, "call."))
        add_call(story, entry);
    else if (text_equal(event, "file.changes"))
        add_files(story, entry->record);
    else if (text_equal(event, "file.quarantine"))
        add_quarantined(story, entry->record);
    else if (text_equal(event, "identity.decision"))
        add_event(story, &story->identities, entry);
    else if (!text_is_one_of(event, told_elsewhere) || json_flag(entry->record, "resumed"))
        add_event(story, &story->events, entry);
}

void story_free(struct story *story)
{
    struct rows *const all[] = {&story->tasks, &story->asks, &story->quarantined, &story->identities,
                                &story->events};

    for (size_t i = 0; i < ARRAY_COUNT(all); i++)
        buffer_free(&all[i]->html);
    while (story->call_count > 0)
        cJSON_Delete(story->calls[--story->call_count]);
    free(story->calls);
    cJSON_Delete(story->start);
    free(story->task);
    free(story->first_command);
    free(story->model);
    tally_free(&story->tally);
    map_free(&story->open_calls, NULL);
    map_free(&story->files, NULL);
    *story = (struct story){0};
}
