/* `postern undo` and `postern redo`. */
#include <string.h>

#include "common/file.h"
#include "workspace/files/paths.h"
#include "workspace/process/channel.h"
#include "workspace/review/parts.h"
#include "workspace/store/summary.h"
#include "workspace/undo/revert.h"

enum {
    NAMED_MAX = 100
};

struct undo {
    struct history history;
    struct map changes;
    struct reversal reversal;
    const char *session;
    const char *reverses; /* The journal of the undo that a redo takes back. */
};

static void forget_plan(struct undo *undo)
{
    reversal_free(&undo->reversal);
    changes_free(&undo->changes);
    undo->reversal = (struct reversal){&undo->history};
}

static void undo_free(struct undo *undo)
{
    forget_plan(undo);
    history_close(&undo->history);
}

/* A private version counts once, and not again for its record. */
static bool counts(struct undo *undo, const struct step *step, enum step_state state)
{
    return step->state == state && (step->change->path[0] == '/' || !strchr(step->change->path, '.')) &&
           change_is_real(&undo->history, step->change);
}

static size_t count_steps(struct undo *undo, enum step_state state)
{
    size_t count = 0;

    for (size_t i = 0; i < undo->reversal.count; i++)
        count += counts(undo, &undo->reversal.steps[i], state);
    return count;
}

static void print_step(const struct review *review, const struct step *step)
{
    const char *action = step->state == STEP_LEFT    ? "leave"
                         : step->change->before.mode ? "restore"
                                                     : "remove";
    const char *path = path_shown(step->change->path, review->workspace);
    scoped_json row = cJSON_CreateObject();

    json_set_text(row, "path", path);
    json_set_text(row, "action", action);
    json_set_text(row, "reason", step->reason);

    scoped_text text = json_flag(review->request, "json") ? json_print(row) : text_escape(path);

    if (json_flag(review->request, "json"))
        puts(text);
    else if (step->state != STEP_LEFT)
        printf("would %-7s %s\n", action, text);
}

/* Returns how many paths are left as they are. */
static size_t show_plan(struct review *review, struct undo *undo, struct strings *left)
{
    const bool prints = json_flag(review->request, "json") || json_flag(review->request, "dry_run");
    size_t count = 0;

    for (const struct step *step = undo->reversal.steps; step < undo->reversal.steps + undo->reversal.count;
         step++) {
        const bool is_left = counts(undo, step, STEP_LEFT);
        const char *path = path_shown(step->change->path, review->workspace);

        if (prints && step->change->path[0] == '/' && (is_left || counts(undo, step, STEP_WANTED)))
            print_step(review, step);
        if (is_left && ++count <= NAMED_MAX) {
            strings_add(left, path);
            tell_note("left %s alone: %s", step->change->path[0] == '/' ? path : "a quarantined file",
                      step->reason);
        } else if (!is_left && step->change->interrupted && counts(undo, step, STEP_WANTED)) {
            tell_note("%s goes back only to the version that you saved during the session", path);
        }
    }
    if (count > NAMED_MAX)
        tell_note("left %zu more alone; --json lists them", count - NAMED_MAX);
    return count;
}

static void report(struct review *review, const struct undo *undo, const char *journal,
                   const struct strings *left, size_t count)
{
    SCOPED(history_close) struct history history = {0};
    scoped_changes changes = {0};
    scoped_summary summary = {0};
    cJSON *fields = cJSON_CreateObject();
    scoped_text message = text_format("%s %zu change%s of session %s%s", undo->reverses ? "redid" : "undid",
                                      count, count == 1 ? "" : "s", undo->session,
                                      undo->reverses || !count ? "" : "; `postern redo` reverses that");

    history_open(&history, &review->store, NULL);
    if (history_read_session(&history, undo->session, &(struct error){0}) == 0)
        history_select(&history, &(struct selection){.journal = journal}, &changes);
    summary_make(&history, &changes, &summary);
    json_set_text(fields, "action", undo->reverses ? "redo" : "undo");
    json_set_text(fields, "of_session", undo->session);
    json_set_text(fields, "call", review->call);
    summary_to_fields(&summary, review->workspace, fields);
    if (left->count > 0)
        json_set_strings(fields, "left", left);
    tell_event("file.undo", fields, message);
}

static int carry_out(struct review *review, struct undo *undo, struct error *err)
{
    const size_t count = count_steps(undo, STEP_WANTED);
    SCOPED(recorder_free) struct recorder recorder;
    scoped_strings left = {0};

    recorder_init(&recorder, &review->store, undo->reverses ? "redo" : "undo", undo->session, NULL);
    json_set_text(recorder.header, "reverses", undo->reverses);
    if (!json_flag(review->request, "dry_run") &&
        review_end_journal(review, &recorder, reversal_run(&undo->reversal, &recorder, err), err) < 0)
        return error_result(err);
    store_unlock(&review->store);
    review->status = show_plan(review, undo, &left) > 0;
    if (recorder.name)
        report(review, undo, recorder.name, &left, count);
    return 0;
}

static bool is_standing_undo(const struct history *history, const struct journal_file *journal)
{
    return journal_file_is(journal, "undo") && journal->committed &&
           !map_get(&history->reversed, journal->name);
}

/* Moves a path's change to `into`, along with those of the removed folders above it. */
static void take_change(struct map *from, const char *path, struct map *into)
{
    scoped_text folder = text_copy(path);
    struct change *change = map_remove(from, path);

    if (change)
        map_put(into, path, change);
    while (path_climb(folder))
        if ((change = map_get(from, folder)) && S_ISDIR(change->before.mode) && !S_ISDIR(change->after.mode))
            map_put(into, folder, map_remove(from, folder));
}

/* Either name of a renamed file stands for both. */
static void keep_named_paths(struct undo *undo, const struct strings *paths)
{
    scoped_changes all = undo->changes;
    scoped_summary summary = {0};
    scoped_strings named = {0};

    undo->changes = (struct map){0};
    summary_make(&undo->history, &all, &summary);
    MAP_FOREACH(entry, &all)
        if (path_holder(entry->key, paths))
            strings_add(&named, entry->key);
    for (const struct summary_row *row = summary.rows; row < summary.rows + summary.count; row++)
        if (row->from && (path_holder(row->path, paths) || path_holder(row->from, paths))) {
            strings_add(&named, row->path);
            strings_add(&named, row->from);
        }
    for (size_t i = 0; i < named.count; i++)
        take_change(&all, named.items[i], &undo->changes);
}

static int refuse_part_of_repository(const struct undo *undo, const struct strings *paths, struct error *err)
{
    for (size_t i = 0; i < undo->reversal.count && paths->count; i++) {
        const char *git_folder = undo->reversal.steps[i].git_folder;

        if (git_folder && !path_holder(git_folder, paths) &&
            path_holder(undo->reversal.steps[i].change->path, paths))
            return error_say(err, EINVAL, "git's own files go back only together; give --path %s",
                             git_folder);
    }
    return 0;
}

/* Returns 1 if the session has changes left. Paths that an earlier undo had to leave count only if the
 * request names a session or paths. */
static int plan_session(struct review *review, struct undo *undo, const char *session, struct error *err)
{
    struct history *history = &undo->history;
    const struct selection selection = {
        session, review->call, .since_ms = json_integer(review->request, "since_ms", 0),
        .until_ms = json_integer(review->request, "until_ms", 0), .only_left = true};
    bool was_undone = false;

    forget_plan(undo);
    undo->session = session;
    if (history_read_session(history, session, err) < 0)
        return error_result(err);
    history_select(history, &selection, &undo->changes);
    if (review->paths.count)
        keep_named_paths(undo, &review->paths);
    reversal_plan(&undo->reversal, &undo->changes);
    if (refuse_part_of_repository(undo, &review->paths, err) < 0)
        return error_result(err);
    for (size_t i = history->first_read; i < history->names.count && !review->session && !review->paths.count;
         i++)
        was_undone |= text_equal(journal_session(history->names.items[i]), session) &&
                      is_standing_undo(history, history->journals[i]);
    return count_steps(undo, STEP_WANTED) > 0 || (!was_undone && count_steps(undo, STEP_LEFT) > 0);
}

int review_undo(struct review *review, struct error *err)
{
    SCOPED(undo_free) struct undo undo = {0};
    scoped_set tried = {0};

    history_open(&undo.history, &review->store, NULL);

    int found = review->session ? plan_session(review, &undo, review->session, err) : 0;

    for (size_t i = undo.history.names.count; i-- > 0 && found == 0 && !review->session;) {
        const char *session = journal_session(undo.history.names.items[i]);

        if (history_read_back_to(&undo.history, i, err) < 0)
            return error_result(err);
        if (map_get(&tried, session) || journal_file_is(undo.history.journals[i], "undo"))
            continue;
        set_add(&tried, session);
        found = plan_session(review, &undo, session, err);
    }
    review->is_empty = found == 0;
    return found <= 0 ? found : carry_out(review, &undo, err);
}

int review_redo(struct review *review, struct error *err)
{
    SCOPED(undo_free) struct undo undo = {0};

    history_open(&undo.history, &review->store, NULL);
    forget_plan(&undo);
    for (size_t i = undo.history.names.count; i-- > 0;) {
        if (history_read_back_to(&undo.history, i, err) < 0)
            return error_result(err);

        const struct journal_file *journal = undo.history.journals[i];

        if (!is_standing_undo(&undo.history, journal) || journal->entry_count == 0)
            continue;
        undo.reverses = journal->name;
        undo.session = journal_session(journal->name);
        /* Only the session's own journals say that a renamed file's two stamps are one content. */
        if (history_read_session(&undo.history, undo.session, err) < 0)
            return error_result(err);
        history_select(&undo.history, &(struct selection){.journal = journal->name}, &undo.changes);
        reversal_plan(&undo.reversal, &undo.changes);
        return carry_out(review, &undo, err);
    }
    review->is_empty = true;
    return 0;
}
