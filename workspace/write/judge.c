#include <string.h>

#include "common/fd.h"
#include "workspace/files/paths.h"
#include "workspace/store/quarantine.h"
#include "workspace/store/replace.h"
#include "workspace/table/content.h"
#include "workspace/write/parts.h"

enum {
    REMOVALS_MAX = 1000 /* Past this many between two pauses, only undo brings a removed file back. */
};

struct departure {
    struct stamp stamp;
    char path[];
};

/* Content that is on its way to a path. It is read once, and what was read is what lands. */
struct candidate {
    const char *path;
    int source;
    struct stamp stamp;
    struct verdict verdict;
    struct place host;
    struct buffer before, after;
    bool is_read;
};

static void candidate_free(struct candidate *candidate)
{
    place_free(&candidate->host);
    buffer_free(&candidate->before);
    buffer_free(&candidate->after);
}

void judge_note_departure(struct writer *writer, const char *path, const struct stamp *stamp)
{
    if (map_find(&writer->departed, &stamp->id, sizeof stamp->id))
        return;

    struct departure *departure = must_allocate(1, sizeof *departure + strlen(path) + 1);

    departure->stamp = *stamp;
    stpcpy(departure->path, path);
    map_store(&writer->departed, &stamp->id, sizeof stamp->id, departure);
}

/* Whether a file that was renamed away is coming back unchanged. Opening it for writing ends its entry. */
static bool is_returning(const struct writer *writer, const struct candidate *candidate)
{
    const struct departure *departure =
        map_find(&writer->departed, &candidate->stamp.id, sizeof candidate->stamp.id);

    return departure && text_equal(departure->path, candidate->path) &&
           departure->stamp.mode == candidate->stamp.mode &&
           stamp_has_same_bytes(&departure->stamp, &candidate->stamp);
}

/* The content is copied, since a file that is renamed away can be written under its new name. */
void judge_note_removal(struct writer *writer, const char *path, const struct verdict *verdict)
{
    if ((verdict->rule != RULE_VOUCHED && verdict->rule != RULE_QUARANTINE) ||
        writer->removed.count >= REMOVALS_MAX || map_get(&writer->removed, path))
        return;

    scoped_place host = NO_PLACE;
    scoped_fd old = place_find(&writer->store->roots, path, &host) < 0 ? -1 : place_handle(&host);
    scoped_buffer text = {0};

    if (stamp_is_placeholder(&host.stamp) || content_read(old, JUDGED_BYTES_MAX, &text) < 0)
        return;
    if (S_ISREG(host.stamp.mode)) {
        fd_drop(&old);
        old = handle_from_text(buffer_text(&text), text.length, host.stamp.mode);
        stamp_apply_time(&host.stamp, old, "");
    }
    if (old >= 0)
        map_put(&writer->removed, path, memcpy(NEW(int), &(int){fd_take(&old)}, sizeof(int)));
}

static void removal_free(void *handle)
{
    fd_drop(handle);
    free(handle);
}

int judge_undo_removal(struct writer *writer, const char *path)
{
    int *old = map_remove(&writer->removed, path);
    scoped_place host = NO_PLACE;

    if (!old)
        return 0;

    int result = place_find(&writer->store->roots, path, &host);

    if (result == 0 && !host.stamp.mode)
        result = replace_with_copy(&writer->recorder, &host, *old, NULL);
    removal_free(old);
    return result;
}

void judge_forget_removals(struct writer *writer)
{
    map_free(&writer->removed, removal_free);
}

int judge_note_branches(struct writer *writer, const char *path, const struct verdict *verdict)
{
    scoped_text folder =
        verdict->rule == RULE_BRANCH && verdict->dot_git ? text_copy_part(path, verdict->git_folder) : NULL;

    return folder ? vouching_note_own(&writer->vouching, folder) : 0;
}

static bool is_unchanged(const struct candidate *candidate, const struct buffer *content)
{
    return stamp_is_real(&candidate->host.stamp) &&
           !((candidate->host.stamp.mode ^ candidate->stamp.mode) & (S_IFMT | S_IXUSR)) &&
           candidate->host.stamp.size == content->length &&
           memcmp(buffer_text(&candidate->before), buffer_text(content), content->length) == 0;
}

static int read_candidate(struct writer *writer, struct candidate *candidate)
{
    int result =
        candidate->source < 0 ? candidate->source : stamp_take(candidate->source, "", &candidate->stamp);

    if (result < 0 || (result = place_find(&writer->store->roots, candidate->path, &candidate->host)) < 0)
        return result;
    candidate->verdict = table_judge(&writer->table, candidate->path, candidate->stamp.mode & S_IFMT);
    if (rule_is_plain(candidate->verdict.rule))
        return 0;

    scoped_fd host = stamp_is_real(&candidate->host.stamp) ? place_handle(&candidate->host) : -1;
    const size_t limit = candidate->verdict.rule == RULE_BRANCH ? 16 * JUDGED_BYTES_MAX : JUDGED_BYTES_MAX;

    candidate->is_read = content_read(candidate->source, limit, &candidate->after) == 0 &&
                         (host < 0 || content_read(host, limit, &candidate->before) == 0);
    return 0;
}

static bool passes(struct writer *writer, const struct candidate *candidate)
{
    const enum rule rule = candidate->verdict.rule;

    if (rule_is_plain(rule))
        return true;
    if (!candidate->is_read || rule == RULE_LOCK)
        return false;
    if (is_unchanged(candidate, &candidate->after) || is_returning(writer, candidate))
        return true;
    if (!S_ISREG(candidate->stamp.mode) || rule > RULE_VOUCHED || rule == RULE_CONFIG)
        return false;
    if (rule == RULE_VOUCHED)
        return vouching_covers(&writer->vouching, candidate->path, &candidate->after, candidate->stamp.mode);
    return rule == RULE_BRANCH ||
           content_passes(&writer->table, rule, candidate->path, &candidate->before, &candidate->after);
}

/* Replacing a file takes the mounts off it, so one with secrets under a stand-in is written in place. */
static int write_to_host(struct writer *writer, struct candidate *candidate, int content)
{
    const struct private_mount *shown = map_get(&writer->shown, candidate->path);
    int result = 0;

    if (!shown || !shown->is_over_mask) {
        if ((result = private_unmount(writer, candidate->path)) < 0)
            return result;
        return replace_with_copy(&writer->recorder, &candidate->host, content, NULL);
    }

    scoped_fd target = place_handle(&candidate->host);

    result = keep_before_write(&writer->recorder, &candidate->host);
    return result < 0 ? result : content_overwrite(content, target);
}

static int land(struct writer *writer, struct candidate *candidate, const struct buffer *content)
{
    if (!candidate->is_read || S_ISLNK(candidate->stamp.mode))
        return candidate->is_read && is_unchanged(candidate, content)
                   ? 0
                   : write_to_host(writer, candidate, candidate->source);
    if (is_unchanged(candidate, content))
        return 0;

    int result = judge_note_branches(writer, candidate->path, &candidate->verdict);
    scoped_text git_folder = text_copy_part(candidate->path, candidate->verdict.git_folder);

    if (result == 0 && *git_folder)
        result = vouching_note_sandbox(&writer->vouching, git_folder, content);

    scoped_fd copy =
        result < 0 ? result : handle_from_text(buffer_text(content), content->length, candidate->stamp.mode);

    if (copy < 0)
        return copy;
    stamp_apply_time(&candidate->stamp, copy, "");
    return write_to_host(writer, candidate, copy);
}

/* Returns 1 if all of it has landed. */
static int land_what_passes(struct writer *writer, struct candidate *candidate)
{
    scoped_buffer merged = {0};
    bool whole = passes(writer, candidate);
    const bool is_merged = !whole && candidate->verdict.rule == RULE_CONFIG && candidate->is_read &&
                           S_ISREG(candidate->stamp.mode) && !S_ISLNK(candidate->host.stamp.mode);

    if (is_merged)
        whole = config_merge(&writer->table, candidate->path, &candidate->before, &candidate->after, &merged);

    const int result =
        whole || merged.length ? land(writer, candidate, is_merged ? &merged : &candidate->after) : 0;

    return result < 0 ? result : whole;
}

int judge_and_land(struct writer *writer, const char *path, int source, bool stays_shown)
{
    SCOPED(candidate_free) struct candidate candidate = {path, source, .host = NO_PLACE};
    const struct private_mount *shown = map_get(&writer->shown, path);
    int landed = read_candidate(writer, &candidate);

    if (landed == 0 && !(shown && shown->is_throwaway))
        landed = land_what_passes(writer, &candidate);
    if (landed < 0)
        return landed;
    /* An empty commondir makes git fail, so it must not stay as a placeholder. */
    if (!landed && candidate.verdict.rule == RULE_COMMONDIR) {
        private_discard(writer, path);
        return -EPERM;
    }
    if (!landed)
        return private_show(writer, path, source,
                            candidate.verdict.rule == RULE_LOCK ? NULL : candidate.verdict.reason, false);
    /* A file that git has just checked out stays mounted: git takes a new inode for a local change. */
    if ((shown && shown->is_over_mask) || (stays_shown && candidate.verdict.rule == RULE_VOUCHED))
        return private_show(writer, path, source, NULL, false);
    return rule_is_plain(candidate.verdict.rule) && !shown ? 0 : private_discard(writer, path);
}

/* A pointer file counts as passing, because the same apply may bring what it leads to. */
const char *writer_dry_run(struct writer *writer, const char *path, int source)
{
    SCOPED(candidate_free) struct candidate candidate = {path, source, .host = NO_PLACE};
    scoped_buffer merged = {0};

    if (read_candidate(writer, &candidate) < 0 || candidate.verdict.rule == RULE_LOCK ||
        passes(writer, &candidate) ||
        (candidate.verdict.rule >= RULE_DOT_GIT && candidate.verdict.rule <= RULE_COMMONDIR))
        return NULL;
    return candidate.verdict.rule == RULE_CONFIG && candidate.is_read && S_ISREG(candidate.stamp.mode) &&
                   config_merge(&writer->table, path, &candidate.before, &candidate.after, &merged)
               ? NULL
               : candidate.verdict.reason;
}

void writer_settle(struct writer *writer, bool is_last)
{
    scoped_strings paths = {0};

    if (writer->pending == 0)
        return;
    MAP_FOREACH(entry, &writer->shown)
        if (((struct private_mount *)entry->value)->is_pending)
            strings_add(&paths, entry->key);
    for (size_t i = 0; i < paths.count; i++) {
        scoped_fd file = quarantine_open_file(writer->store->folder, paths.items[i]);
        scoped_place place = NO_PLACE;

        /* One that can't be landed now stays in quarantine, as unfinished. */
        if ((is_last || !content_has_writers(file)) && writer_find(writer, paths.items[i], &place) == 0 &&
            private_classify(writer, &place) == VIEW_PRIVATE)
            judge_and_land(writer, paths.items[i], file, !is_last);
    }
}
