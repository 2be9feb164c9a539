/* `changes list` and `changes diff`: what a session changed, staged and put in quarantine. */

#include "common/fd.h"
#include "workspace/files/paths.h"
#include "workspace/process/channel.h"
#include "workspace/review/parts.h"
#include "workspace/store/summary.h"
#include "workspace/table/content.h"
#include "workspace/table/redact.h"

enum {
    OFFER_BYTES_MAX = 16 * 1024 /* A longer diff is not for a prompt. */
};

struct display {
    struct review *review;
    bool is_diff, json;
    struct diff_style style;
    size_t rows, inside_git;
    struct strings notes;
    struct buffer digests;
};

struct row {
    const char *path, *from, *change;
    mode_t before, after;
    const char *reason; /* Why it does not reach the host. */
    bool is_staged;
};

static void display_free(struct display *display)
{
    strings_free(&display->notes);
    buffer_free(&display->digests);
}

static void print_json(const struct display *display, const struct row *row)
{
    const char *workspace = display->review->workspace;
    const mode_t mode = row->after ? row->after : row->before;
    scoped_json object = cJSON_CreateObject();

    json_set_text(object, "workspace", workspace);
    json_set_text(object, "path", path_shown(row->path, workspace));
    json_set_text(object, "change",
                  !display->is_diff ? row->change
                  : row->from       ? "rename"
                  : !row->before    ? "add"
                  : row->after      ? "modify"
                                    : "delete");
    json_set_text(object, "from", row->from ? path_shown(row->from, workspace) : NULL);
    json_set_text(object, "type",
                  S_ISREG(mode)   ? "file"
                  : S_ISDIR(mode) ? "folder"
                  : S_ISLNK(mode) ? "link"
                                  : "special");
    json_set_text(object, display->is_diff ? "refused" : "reason", row->reason);
    if (row->is_staged && !display->is_diff)
        json_set_flag(object, "staged", true);

    scoped_text text = json_print(object);

    puts(text);
}

static void print_plain(const struct display *display, const struct row *row)
{
    const char *workspace = display->review->workspace;
    scoped_text path = text_escape(path_shown(row->path, workspace));
    scoped_text from = text_escape(row->from ? path_shown(row->from, workspace) : "");

    printf("%-12s %s%s%s%s%s\n", row->change, from, row->from ? " -> " : "", path,
           S_ISDIR(row->after ? row->after : row->before) ? "/" : "", row->is_staged ? " (staged)" : "");
}

/* Returns whether the caller is to print a diff for it. */
static bool show_row(struct display *display, const struct row *row)
{
    const bool is_hidden = !display->json && path_is_inside_git(row->path) && !row->reason;

    display->rows++;
    display->inside_git += is_hidden;
    if (display->json)
        print_json(display, row);
    else if (!display->is_diff && !is_hidden)
        print_plain(display, row);
    return display->is_diff && !display->json && !is_hidden && !ferror(stdout);
}

static void show_diff(struct display *display, const struct row *row, int before, int after)
{
    const char *workspace = display->review->workspace;
    const struct file_diff diff = {path_shown(row->path, workspace),
                                   row->from ? path_shown(row->from, workspace) : NULL,
                                   row->before,
                                   row->after,
                                   before,
                                   after};
    struct error err;

    if (diff_print(&diff, &display->style, &err) < 0) {
        strings_add_owned(&display->notes, text_format("not shown: %s: %s", diff.path, err.text));
        display->review->status = 1;
    }
}

static int show_journals(struct display *display, struct error *err)
{
    struct review *review = display->review;
    SCOPED(history_close) struct history history = {0};
    scoped_changes changes = {0};
    scoped_summary summary = {0};

    history_open(&history, &review->store, NULL);
    if (history_read_session(&history, review->session, err) < 0)
        return error_result(err);
    history_select(&history, &(struct selection){review->session, review->call}, &changes);
    summary_make(&history, &changes, &summary);
    for (const struct summary_row *found = summary.rows; found < summary.rows + summary.count; found++) {
        const struct change *change = found->source;
        const bool is_unknown = change->after_unknown || change->foreign;
        scoped_fd live = change->after_unknown ? roots_open(&review->store.roots, change->path) : -ENOENT;
        struct stamp now;

        stamp_take(live, "", &now);

        const struct change *origin = found->from ? map_get(&changes, found->from) : change;
        const struct row row = {found->path, found->from, found->change, origin->before.mode,
                                change->foreign ? S_IFREG
                                : is_unknown    ? now.mode
                                                : change->after.mode};

        if ((!row.before && !row.after) || !show_row(display, &row))
            continue;

        scoped_fd before =
            row.before && !row.from ? history_open_content(&history, &change->before, change->path) : -1;
        scoped_fd after = is_unknown || !row.after
                              ? fd_take(&live)
                              : history_open_content(&history, &change->after, change->path);

        show_diff(display, &row, before, after);
    }
    return 0;
}

static void show_staged_change(struct display *display, struct writer *writer,
                               const struct staged_change *change)
{
    const struct review *review = display->review;
    const struct staged_change *origin = staged_is_rename(change) ? change->partner : NULL;
    scoped_fd after = change->after.mode && !S_ISDIR(change->after.mode) ? staged_open_content(change) : -1;
    const char *held = change->refusal || after < 0 ? NULL : writer_dry_run(writer, change->path, after);
    const struct row row = {change->path,
                            origin ? origin->path : NULL,
                            origin                 ? "renamed"
                            : !change->before.mode ? "created"
                            : change->after.mode   ? "modified"
                                                   : "deleted",
                            origin ? origin->before.mode : change->before.mode,
                            change->after.mode,
                            display->json && change->refusal ? change->refusal : held,
                            true};

    if ((change->refusal || held) && !display->json)
        strings_add_owned(&display->notes,
                          text_format("apply will %s %s: %s", held ? "quarantine" : "leave out",
                                      path_shown(row.path, review->workspace),
                                      held ? held : change->refusal));
    if (show_row(display, &row)) {
        scoped_fd before = roots_open(&review->store.roots, change->path);

        show_diff(display, &row, before, after);
    }
}

/* As in a journal's summary, a folder that comes or goes with something in it gets no row. */
static int show_staged(struct display *display, const char *top, struct error *err)
{
    SCOPED(writer_free) struct writer writer;
    scoped_staged staged = {0};
    scoped_set parents = {0};

    if (review_open_staged(display->review, top, &staged, &writer, err) < 0)
        return error_result(err);

    struct staged_change *end = staged.changes + staged.count;

    for (struct staged_change *change = staged.changes; change < end; change++)
        map_store(&parents, change->path, (size_t)(path_name(change->path) - change->path) - 1, change);
    for (const struct staged_change *change = staged.changes; change < end; change++) {
        const mode_t before = change->before.mode, after = change->after.mode;
        const bool is_implied =
            S_ISDIR(before | after) && !(before && after) && map_get(&parents, change->path);

        if (change->refusal || !(is_implied || (!after && staged_is_rename(change))))
            show_staged_change(display, &writer, change);
    }
    return 0;
}

/* A config is compared as the sandbox saw it, without its secrets. */
static int open_host_version(const struct review *review, const char *path, struct stamp *ret)
{
    scoped_fd host = roots_open(&review->store.roots, path);
    scoped_buffer text = {0};
    scoped_buffer redacted = {0};

    stamp_take(host, "", ret);
    ret->mode = stamp_is_placeholder(ret) ? 0 : ret->mode;
    if (S_ISREG(ret->mode) && path_is_inside_git(path) && text_starts_with(path_name(path), "config") &&
        content_read(host, JUDGED_BYTES_MAX, &text) == 0 && redact_git_config(&text, &redacted))
        return handle_from_text(redacted.data, redacted.length, ret->mode);
    return fd_take(&host);
}

static int show_quarantined(struct display *display, struct error *err)
{
    scoped_privates versions = {0};

    if (review_select_quarantined(display->review, &versions, err) < 0)
        return error_result(err);
    for (const struct private_version *version = versions.items; version < versions.items + versions.count;
         version++) {
        struct stamp host, held;
        scoped_fd before = open_host_version(display->review, version->path, &host);
        scoped_fd after = review_snapshot(display->review, version, &display->digests);

        stamp_take(after, "", &held);

        const struct row row = {
            version->path, NULL, "quarantined", host.mode, version->removed ? 0 : held.mode, version->reason};

        if (!show_row(display, &row))
            continue;
        show_diff(display, &row, before, after);
        if (display->style.output == stdout)
            strings_add_owned(&display->notes,
                              text_format("%s is in quarantine: %s",
                                          path_shown(row.path, display->review->workspace), row.reason));
    }
    return 0;
}

static void show_legacy_row(struct display *display, const char *path, int file, mode_t mode)
{
    const struct row row = {path, NULL, "quarantined", 0, mode, "it was taken out of the workspace"};

    if (show_row(display, &row))
        show_diff(display, &row, -1, file);
}

static int show_legacy_file(void *display, int dir, const char *path, const struct stamp *stamp)
{
    scoped_fd file = handle_open(dir, path_name(path));

    if (!S_ISDIR(stamp->mode))
        show_legacy_row(display, path, file, stamp->mode);
    return 0;
}

static void show_legacy(struct display *display, const struct legacy_item *item)
{
    scoped_fd file = legacy_open(item);
    struct stamp stamp;

    stamp_take(file, "", &stamp);
    show_legacy_row(display, item->path, file, stamp.mode);
    if (S_ISDIR(stamp.mode))
        walk_folder(file, ".", item->path, show_legacy_file, display);
}

static int show(struct review *review, bool is_diff, struct error *err)
{
    const cJSON *request = review->request;
    SCOPED(display_free)
    struct display display = {
        review,
        is_diff,
        json_flag(request, "json"),
        {stdout, json_flag(request, "raw"), json_flag(request, "terminal"), json_flag(request, "colour")}};
    int result = show_journals(&display, err);

    for (size_t i = 0; i < review->staged.count && result == 0 && !review->call; i++)
        result = show_staged(&display, review->staged.items[i], err);
    if (result == 0)
        result = show_quarantined(&display, err);
    for (size_t i = 0; i < review->legacy_count && !review->call; i++)
        show_legacy(&display, &review->legacy[i]);
    (void)fflush(stdout);
    for (size_t i = 0; i < display.notes.count; i++)
        tell_note("%s", display.notes.items[i]);
    if (display.inside_git > 0)
        tell_note("not shown: git's own files (%zu); --json lists them", display.inside_git);
    if (display.style.escaped_lines > 0)
        tell_note("control characters were escaped or left out; for a diff that applies, add --raw");
    review->is_empty = result == 0 && display.rows == 0;
    return result;
}

int review_list(struct review *review, struct error *err)
{
    return show(review, false, err);
}

int review_diff(struct review *review, struct error *err)
{
    return show(review, true, err);
}

/* Nobody should say yes to what they could not see, so there is no offer unless the diff is whole. */
int review_offer(struct review *review, struct error *err)
{
    scoped_text text = NULL;
    size_t length = 0;
    SCOPED(display_free)
    struct display display = {review, true,
                              .style = {must_have(open_memstream(&text, &length)), .on_terminal = true}};
    const int result = show_quarantined(&display, err);
    char digest[DIGEST_SIZE];

    (void)fclose(display.style.output);
    digest_hex(buffer_text(&display.digests), display.digests.length, digest);
    if (result == 0 && display.rows > 0 && length <= OFFER_BYTES_MAX && display.notes.count == 0 &&
        display.style.unshown_files == 0) {
        json_set_text(review->result, "diff", text);
        json_set_text(review->result, "digest", digest);
        json_set_integer(review->result, "count", (int64_t)display.rows);
    }
    return result;
}
