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
struct offer {
    const char *path;
    int source;
    struct stamp stamp;
    struct verdict verdict;
    struct place host;
    struct buffer before, after;
    bool is_read;
};

static void offer_free(struct offer *offer)
{
    place_free(&offer->host);
    buffer_free(&offer->before);
    buffer_free(&offer->after);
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

/* Opening a file for writing strikes it from the list. */
static bool is_returning(const struct writer *writer, const struct offer *offer)
{
    const struct departure *departure = map_find(&writer->departed, &offer->stamp.id, sizeof offer->stamp.id);

    return departure && text_equal(departure->path, offer->path) &&
           departure->stamp.mode == offer->stamp.mode &&
           stamp_has_same_bytes(&departure->stamp, &offer->stamp);
}

/* It is copied, since a file that is renamed away can be written under its new name. */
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
        futimens(old, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, stamp_modified(&host.stamp)});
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

static bool host_has_file(const struct offer *offer)
{
    return offer->host.stamp.mode && !stamp_is_placeholder(&offer->host.stamp);
}

static bool is_unchanged(const struct offer *offer, const struct buffer *content)
{
    return host_has_file(offer) && !((offer->host.stamp.mode ^ offer->stamp.mode) & (S_IFMT | S_IXUSR)) &&
           offer->host.stamp.size == content->length &&
           memcmp(buffer_text(&offer->before), buffer_text(content), content->length) == 0;
}

static int read_offer(struct writer *writer, struct offer *offer)
{
    int result = offer->source < 0 ? offer->source : stamp_take(offer->source, "", &offer->stamp);

    if (result < 0 || (result = place_find(&writer->store->roots, offer->path, &offer->host)) < 0)
        return result;
    offer->verdict = table_judge(&writer->table, offer->path, offer->stamp.mode & S_IFMT);
    if (rule_is_plain(offer->verdict.rule))
        return 0;

    scoped_fd host = host_has_file(offer) ? place_handle(&offer->host) : -1;
    const size_t limit = offer->verdict.rule == RULE_BRANCH ? 16 * JUDGED_BYTES_MAX : JUDGED_BYTES_MAX;

    offer->is_read = content_read(offer->source, limit, &offer->after) == 0 &&
                     (host < 0 || content_read(host, limit, &offer->before) == 0);
    return 0;
}

static bool passes(struct writer *writer, const struct offer *offer)
{
    const enum rule rule = offer->verdict.rule;

    if (rule_is_plain(rule))
        return true;
    if (!offer->is_read || rule == RULE_LOCK)
        return false;
    if (is_unchanged(offer, &offer->after) || is_returning(writer, offer))
        return true;
    if (!S_ISREG(offer->stamp.mode) || rule > RULE_VOUCHED || rule == RULE_CONFIG)
        return false;
    if (rule == RULE_VOUCHED)
        return vouching_covers(&writer->vouching, offer->path, &offer->after, offer->stamp.mode);
    return rule == RULE_BRANCH ||
           content_passes(&writer->table, rule, offer->path, &offer->before, &offer->after);
}

/* Replacing a file takes the mounts off it, so one with secrets under a stand-in is written in place. */
static int write_to_host(struct writer *writer, struct offer *offer, int content)
{
    const struct shown *shown = map_get(&writer->shown, offer->path);
    int result = 0;

    if (!shown || !shown->is_over_mask) {
        if ((result = private_unmount(writer, offer->path)) < 0)
            return result;
        return replace_with_copy(&writer->recorder, &offer->host, content, NULL);
    }

    scoped_fd target = place_handle(&offer->host);

    if ((result = recorder_touch(&writer->recorder, offer->path, &offer->host.stamp)) < 0 ||
        (result = recorder_keep(&writer->recorder, &offer->host, KEEP_BEFORE_WRITE)) < 0)
        return result;
    return content_overwrite(content, target);
}

static int land(struct writer *writer, struct offer *offer, const struct buffer *content)
{
    if (!offer->is_read || S_ISLNK(offer->stamp.mode))
        return offer->is_read && is_unchanged(offer, content) ? 0
                                                              : write_to_host(writer, offer, offer->source);
    if (is_unchanged(offer, content))
        return 0;

    int result = judge_note_branches(writer, offer->path, &offer->verdict);
    scoped_text git_folder = text_copy_part(offer->path, offer->verdict.git_folder);

    if (result == 0 && *git_folder)
        result = vouching_note_sandbox(&writer->vouching, git_folder, content);

    scoped_fd copy =
        result < 0 ? result : handle_from_text(buffer_text(content), content->length, offer->stamp.mode);

    if (copy < 0)
        return copy;
    futimens(copy, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, stamp_modified(&offer->stamp)});
    return write_to_host(writer, offer, copy);
}

/* Returns 1 if all of it has landed. */
static int land_what_passes(struct writer *writer, struct offer *offer)
{
    scoped_buffer merged = {0};
    bool whole = passes(writer, offer);
    const bool is_merged = !whole && offer->verdict.rule == RULE_CONFIG && offer->is_read &&
                           S_ISREG(offer->stamp.mode) && !S_ISLNK(offer->host.stamp.mode);

    if (is_merged)
        whole = config_merge(&writer->table, offer->path, &offer->before, &offer->after, &merged);

    const int result = whole || merged.length ? land(writer, offer, is_merged ? &merged : &offer->after) : 0;

    return result < 0 ? result : whole;
}

int judge_and_land(struct writer *writer, const char *path, int source, bool stays_shown)
{
    SCOPED(offer_free) struct offer offer = {path, source, .host = NO_PLACE};
    const struct shown *shown = map_get(&writer->shown, path);
    int landed = read_offer(writer, &offer);

    if (landed == 0 && !(shown && shown->is_throwaway))
        landed = land_what_passes(writer, &offer);
    if (landed < 0)
        return landed;
    /* An empty commondir makes git fail, so it must not stay as a placeholder. */
    if (!landed && offer.verdict.rule == RULE_COMMONDIR) {
        private_discard(writer, path);
        return -EPERM;
    }
    if (!landed)
        return private_show(writer, path, source,
                            offer.verdict.rule == RULE_LOCK ? NULL : offer.verdict.reason, false);
    /* Git remembers the inode of a file that it has just checked out, and takes another for a local change.
     */
    if ((shown && shown->is_over_mask) || (stays_shown && offer.verdict.rule == RULE_VOUCHED))
        return private_show(writer, path, source, NULL, false);
    return rule_is_plain(offer.verdict.rule) && !shown ? 0 : private_discard(writer, path);
}

/* What a pointer leads to may come with it. */
const char *writer_foresee(struct writer *writer, const char *path, int source)
{
    SCOPED(offer_free) struct offer offer = {path, source, .host = NO_PLACE};
    scoped_buffer merged = {0};

    if (read_offer(writer, &offer) < 0 || offer.verdict.rule == RULE_LOCK || passes(writer, &offer) ||
        (offer.verdict.rule >= RULE_DOT_GIT && offer.verdict.rule <= RULE_COMMONDIR))
        return NULL;
    return offer.verdict.rule == RULE_CONFIG && offer.is_read && S_ISREG(offer.stamp.mode) &&
                   config_merge(&writer->table, path, &offer.before, &offer.after, &merged)
               ? NULL
               : offer.verdict.reason;
}

void writer_settle(struct writer *writer, bool is_last)
{
    scoped_strings paths = {0};

    if (writer->pending == 0)
        return;
    MAP_FOREACH(entry, &writer->shown)
        if (((struct shown *)entry->value)->is_pending)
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
