/* `changes restore` and `changes discard`: the user's say on what is in quarantine. Undo covers both. */
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/tree.h"
#include "workspace/files/paths.h"
#include "workspace/process/channel.h"
#include "workspace/review/parts.h"
#include "workspace/store/replace.h"
#include "workspace/store/summary.h"
#include "workspace/table/content.h"
#include "workspace/table/redact.h"

/* A relative path starts at the workspace, as those in messages do. */
bool review_wants_path(const struct review *review, const char *path)
{
    for (size_t i = 0; i < review->paths.count; i++) {
        scoped_text named = path_normalise(review->workspace, review->paths.items[i]);

        if (path_is_within(path, named))
            return true;
    }
    return review->paths.count == 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct private_version *)a)->path, ((const struct private_version *)b)->path);
}

int review_select_quarantined(const struct review *review, struct private_versions *ret, struct error *err)
{
    size_t kept = 0;

    if (quarantine_list(review->store.folder, ret, err) < 0)
        return error_result(err);
    for (struct private_version *version = ret->items; version < ret->items + ret->count; version++)
        if (version->reason && text_equal(version->session, review->session) &&
            (!review->call || text_equal(version->call, review->call)) &&
            review_wants_path(review, version->path))
            ret->items[kept++] = *version;
        else
            private_version_free(version);
    if ((ret->count = kept) > 0)
        qsort(ret->items, kept, sizeof *ret->items, by_path);
    return 0;
}

int review_snapshot(const struct review *review, const struct private_version *version,
                    struct buffer *digests)
{
    scoped_fd file = quarantine_open_file(review->store.folder, version->path);
    scoped_buffer text = {0};
    char digest[DIGEST_SIZE] = "";
    struct stamp stamp;

    stamp_take(file, "", &stamp);
    if (S_ISREG(stamp.mode) && content_read(file, JUDGED_BYTES_MAX, &text) == 0) {
        fd_drop(&file);
        file = handle_from_text(buffer_text(&text), text.length, stamp.mode);
    }
    content_digest(file, digest);
    buffer_printf(digests, "%s %o %d %s\n", digest, stamp.mode, version->removed, version->path);
    return fd_take(&file);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by the length of the path. */
static int find_with_folders(struct recorder *recorder, const char *path, struct place *ret)
{
    int result = place_find(&recorder->store->roots, path, ret);

    if (result < 0 || ret->dir != -ENOENT)
        return result < 0 || ret->dir >= 0 ? result : ret->dir;

    scoped_text parent_path = path_parent(path);
    scoped_place parent = NO_PLACE;

    if ((result = find_with_folders(recorder, parent_path, &parent)) < 0 ||
        (result = mkdir_recorded(recorder, &parent, 0755)) < 0)
        return result;
    place_free(ret);
    return place_find(&recorder->store->roots, path, ret);
}

/* The sandbox saw a config without its secrets, which the host's must keep. */
static int with_secrets(const struct place *place, int source)
{
    scoped_fd host = text_starts_with(place->name, "config") ? place_handle(place) : -1;
    scoped_buffer ours = {0};
    scoped_buffer theirs = {0};
    scoped_buffer redacted = {0};
    scoped_buffer merged = {0};

    if (!S_ISREG(place->stamp.mode) || content_read(host, JUDGED_BYTES_MAX, &ours) < 0 ||
        !redact_git_config(&ours, &redacted) || !path_is_inside_git(place->path))
        return handle_open(source, "");
    if (content_read(source, JUDGED_BYTES_MAX, &theirs) < 0 ||
        !config_merge(NULL, place->path, &ours, &theirs, &merged))
        return -EBADMSG;
    return handle_from_text(buffer_text(&merged), merged.length, place->stamp.mode);
}

static int restore_version(struct recorder *recorder, const struct private_version *version, int source)
{
    scoped_place place = NO_PLACE;
    int result = source < 0 ? source : find_with_folders(recorder, version->path, &place);
    scoped_fd content = result < 0 ? result : with_secrets(&place, source);

    if (content < 0)
        return content;
    if (!version->removed)
        result = replace_with_copy(recorder, &place, content, NULL);
    else if (place.stamp.mode)
        result = remove_recorded(recorder, &place);
    return result < 0 ? result : quarantine_drop(recorder, version->path);
}

static int restore_versions(struct review *review, struct recorder *recorder, struct strings *restored,
                            struct error *err)
{
    const char *expected = json_text(review->request, "expect");
    scoped_privates versions = {0};
    scoped_buffer digests = {0};
    char digest[DIGEST_SIZE];

    if (review_select_quarantined(review, &versions, err) < 0)
        return error_result(err);

    int *sources = must_allocate(versions.count + 1, sizeof *sources), result = 0;

    for (size_t i = 0; i < versions.count && expected; i++)
        sources[i] = review_snapshot(review, &versions.items[i], &digests);
    digest_hex(buffer_text(&digests), digests.length, digest);
    if (expected && !text_equal(expected, digest))
        result = error_say(err, ESTALE, "the quarantined files have changed since you saw them");
    for (size_t i = 0; i < versions.count; i++) {
        const struct private_version *version = &versions.items[i];
        scoped_fd source = expected ? sources[i] : quarantine_open_file(review->store.folder, version->path);

        if (result == 0 && !quarantine_is_current(&review->store.roots, version)) {
            tell_note("could not restore %s: you have changed it since, and your version stays",
                      version->path);
            review->status = 1;
        } else if (result == 0 && (result = restore_version(recorder, version, source)) < 0) {
            (void)error_set(err, -result, "restore %s", version->path);
        } else if (result == 0) {
            strings_add(restored, version->path);
        }
    }
    free(sources);
    return result;
}

/* Of several versions of one path, the newest comes back. */
static int restore_legacy(struct review *review, struct recorder *recorder, struct strings *restored,
                          struct strings *spent, struct error *err)
{
    scoped_set seen = {0};

    for (const struct legacy_item *item = review->legacy; item < review->legacy + review->legacy_count;
         item++) {
        scoped_place place = NO_PLACE;

        if (!review_wants_path(review, item->path) || map_get(&seen, item->path))
            continue;
        set_add(&seen, item->path);
        if (place_find(&review->store.roots, item->path, &place) < 0 || place.dir < 0 || place.stamp.mode) {
            tell_note("could not restore %s: %s. It is still in %s", item->path,
                      place.stamp.mode ? "something else is there now" : "its folder has gone", item->folder);
            review->status = 1;
            continue;
        }

        const int result = legacy_put_back(item, recorder);

        if (result < 0)
            return error_set(err, -result, "restore %s", item->path);
        strings_add(restored, item->path);
        strings_add(spent, item->folder);
    }
    return 0;
}

static int commit(struct review *review, struct recorder *recorder, int result, struct error *err)
{
    if (result == 0 && (result = recorder_commit(recorder)) < 0)
        (void)error_set(err, -result, "write the journal");
    return review_end_journal(review, recorder, result, err);
}

static void report(const struct review *review, const char *event, const char *verb,
                   const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = path_shown(paths->items[i], review->workspace);
        scoped_text message = text_format("%s %s", verb, path);
        cJSON *fields = cJSON_CreateObject();

        json_set_text(fields, "path", path);
        tell_event(event, fields, message);
    }
}

int review_restore(struct review *review, struct error *err)
{
    SCOPED(recorder_free) struct recorder recorder;
    scoped_strings restored = {0};
    scoped_strings spent = {0};

    recorder_init(&recorder, &review->store, "restore", review->session, review->call);

    int result = restore_versions(review, &recorder, &restored, err);

    if (result == 0)
        result = restore_legacy(review, &recorder, &restored, &spent, err);
    if (commit(review, &recorder, result, err) < 0)
        return error_result(err);
    report(review, "file.restore", "restored", &restored);
    review->is_empty = restored.count == 0 && review->status == 0;
    for (size_t i = 0; i < spent.count; i++)
        if (tree_remove(AT_FDCWD, spent.items[i], err) < 0)
            return error_result(err);
    return 0;
}

/* What version 1 quarantined may be the user's own, so it goes only when it is named. */
int review_discard(struct review *review, struct error *err)
{
    SCOPED(recorder_free) struct recorder recorder;
    scoped_privates versions = {0};
    scoped_strings dropped = {0};
    const size_t staged = review->paths.count ? 0 : review->staged.count;
    int result = review_select_quarantined(review, &versions, err);

    recorder_init(&recorder, &review->store, "discard", review->session, NULL);
    for (size_t i = 0; i < versions.count && result == 0; i++) {
        if ((result = quarantine_drop(&recorder, versions.items[i].path)) < 0)
            (void)error_set(err, -result, "discard %s", versions.items[i].path);
        strings_add(&dropped, versions.items[i].path);
    }
    result = commit(review, &recorder, result, err);
    for (size_t i = 0; i < review->legacy_count && result == 0 && review->paths.count; i++)
        if (review_wants_path(review, review->legacy[i].path) &&
            (result = tree_remove(AT_FDCWD, review->legacy[i].folder, err)) == 0)
            strings_add(&dropped, review->legacy[i].path);
    for (size_t i = 0; i < staged && result == 0; i++)
        result = layers_remove(review->staged.items[i], err);
    if (result < 0)
        return result;
    report(review, "file.discard", "discarded the sandbox's version of", &dropped);
    if (staged > 0)
        tell_note("discarded the staged changes of session %s", review->session);
    review->is_empty = staged + dropped.count == 0;
    return 0;
}
