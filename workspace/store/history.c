#include "workspace/store/history.h"

#include <inttypes.h>
#include <string.h>

#include "common/fd.h"
#include "common/listing.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/index.h"

/* One stamp, or one kept file. Those of the same content form a ring, and have one leader. */
struct content {
    struct content *leader, *next;
    char *kept;
    bool is_fresh; /* The file has just been seen to have this content. */
};

/* When one inode was about to be changed in place. */
struct writes {
    uint64_t *ticks;
    size_t count;
};

static struct content *leader_of(struct history *history, const char *key)
{
    struct content *content = map_get(&history->contents, key);

    if (!content) {
        content = NEW(struct content);
        *content = (struct content){content, content};
        map_put(&history->contents, key, content);
    }
    while (content->leader != content)
        content = content->leader = content->leader->leader;
    return content;
}

static void join(struct history *history, const char *first, const char *second)
{
    struct content *a = leader_of(history, first), *b = leader_of(history, second), *next = a->next;

    if (a == b)
        return;
    a->leader = b;
    a->next = b->next;
    b->next = next;
}

static void add_write(struct history *history, const struct journal_note *note)
{
    struct writes *writes = map_find(&history->writes, &note->number, sizeof note->number);

    if (!writes)
        map_store(&history->writes, &note->number, sizeof note->number, writes = NEW(struct writes));
    *ARRAY_APPEND(writes->ticks, writes->count) = note->tick;
}

/* Two things give a file another stamp and are on no record: a write to a named pipe, and the chmod that it
 * takes to read a file that its owner may not. So such a file counts as the same from one recorded write to
 * the next, while it has one size and time. `tick` is when the stamp was taken. */
static void join_unrecorded(struct history *history, const struct stamp *stamp, uint64_t tick)
{
    const bool is_pipe = S_ISFIFO(stamp->mode);
    uint64_t next_write = UINT64_MAX;
    char key[STAMP_KEY_SIZE];

    if (!is_pipe && (!S_ISREG(stamp->mode) || stamp->mode & S_IRUSR))
        return;

    const struct writes *writes = map_find(&history->writes, &stamp->id.inode, sizeof stamp->id.inode);

    for (size_t i = 0; writes && i < writes->count; i++)
        if (writes->ticks[i] > tick && writes->ticks[i] < next_write)
            next_write = writes->ticks[i];

    scoped_text bytes = text_format("%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, stamp->id.inode,
                                    stamp->size, is_pipe ? 0 : stamp->modified, next_write);

    stamp_key(stamp, key);
    join(history, key, bytes);
}

/* Calls that ran side by side hold each other's writes, so this waits until all of them have been read. */
static void join_entries(struct history *history)
{
    while (history->first_joined > history->first_read) {
        const struct journal_file *journal = history->journals[--history->first_joined];

        for (size_t i = 0; i < journal->entry_count; i++) {
            join_unrecorded(history, &journal->entries[i].before, journal->entries[i].tick);
            join_unrecorded(history, &journal->entries[i].after, journal->entries[i].sealed);
        }
    }
}

static void add_kept(struct history *history, const char *journal, bool is_fresh)
{
    scoped_strings keys = {0};

    folder_list(history->store->undo, journal, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        char *path = path_join(journal, keys.items[i]);

        join(history, path, keys.items[i]);

        struct content *content = map_get(&history->contents, path);

        free(content->kept);
        content->kept = path;
        content->is_fresh = is_fresh;
    }
}

void history_add_just_kept(struct history *history, const char *journal)
{
    add_kept(history, journal, true);
}

void history_open(struct history *history, struct store *store, const char *journal)
{
    *history = (struct history){store};
    if (journal)
        strings_add(&history->names, journal);
    else
        folder_list(store->undo, ".", &history->names);
    history->first_read = history->first_joined = history->first_listed = history->names.count;
    history->journals = must_allocate(history->names.count + 1, sizeof(void *));
}

static void take_notes(struct history *history, struct journal_file *journal)
{
    const bool holds = journal->committed && !map_get(&history->reversed, journal->name);
    const char *reverses = json_text(journal->header, "reverses");

    if (reverses && holds)
        set_add(&history->reversed, reverses);
    for (const struct journal_note *note = journal->notes; note < journal->notes + journal->note_count;
         note++) {
        if (note->kind == LINE_SAME)
            join(history, note->text, note->other);
        if (note->kind == LINE_WRITE)
            add_write(history, note);
        if (note->kind == LINE_UNDONE && holds)
            map_store(&history->undone, &note->tick, sizeof note->tick, journal);
    }
}

int history_read_back_to(struct history *history, size_t index, struct error *err)
{
    while (history->first_read > index) {
        struct journal_file *journal = history->journals[--history->first_read] = NEW(struct journal_file);

        if (journal_file_read(history->store->undo, history->names.items[history->first_read], journal, err) <
            0)
            return error_result(err);
        take_notes(history, journal);
    }
    return 0;
}

int history_read_session(struct history *history, const char *session, struct error *err)
{
    size_t index = 0;

    while (index < history->names.count && !text_equal(journal_session(history->names.items[index]), session))
        index++;
    return history_read_back_to(history, index, err);
}

int history_read_since(struct history *history, uint64_t tick, struct error *err)
{
    size_t index = history->names.count;

    while (index > 0 && strtoull(history->names.items[index - 1], NULL, 16) >= tick)
        index--;
    return history_read_back_to(history, index, err);
}

static void content_free(void *content)
{
    free(((struct content *)content)->kept);
    free(content);
}

static void writes_free(void *writes)
{
    free(((struct writes *)writes)->ticks);
    free(writes);
}

void history_close(struct history *history)
{
    for (size_t i = history->first_read; i < history->names.count; i++) {
        journal_file_free(history->journals[i]);
        free(history->journals[i]);
    }
    free(history->journals);
    strings_free(&history->names);
    map_free(&history->contents, content_free);
    map_free(&history->writes, writes_free);
    set_free(&history->undone);
    set_free(&history->reversed);
    *history = (struct history){0};
}

const void *history_content(struct history *history, const struct stamp *stamp)
{
    char key[STAMP_KEY_SIZE];

    stamp_key(stamp, key);
    if (!map_get(&history->contents, key))
        join_unrecorded(history, stamp, UINT64_MAX);
    return leader_of(history, key);
}

void history_join(struct history *history, const struct stamp *a, const struct stamp *b)
{
    char first[STAMP_KEY_SIZE], second[STAMP_KEY_SIZE];

    stamp_key(a, first);
    stamp_key(b, second);
    join(history, first, second);
}

bool history_is_same(struct history *history, const struct stamp *a, const struct stamp *b)
{
    return a->mode == b->mode &&
           (!a->mode || S_ISDIR(a->mode) || (a->id.inode == b->id.inode && a->changed == b->changed) ||
            history_content(history, a) == history_content(history, b));
}

/* A file that was kept by a link can have been written since, through another name or an open descriptor. So
 * one that is fresh or has the right time is best, and then the file itself, which may have other names. */
char *history_find_kept(struct history *history, const struct stamp *stamp)
{
    while (history->first_listed > history->first_read)
        add_kept(history, history->names.items[--history->first_listed], false);

    const struct content *first = history_content(history, stamp), *content = first;
    const char *best = NULL;
    int best_rank = -1;

    do {
        struct stamp kept = {0};

        if (content->kept)
            stamp_take(history->store->undo, content->kept, &kept);

        const int rank =
            2 * (content->is_fresh || kept.modified == stamp->modified) + (kept.id.inode == stamp->id.inode);

        if (kept.mode && kept.size == stamp->size && rank > best_rank) {
            best = content->kept;
            best_rank = rank;
        }
        content = content->next;
    } while (content != first);
    return text_copy(best);
}

int history_open_content(struct history *history, const struct stamp *stamp, const char *path)
{
    scoped_text kept = history_find_kept(history, stamp);
    scoped_fd live = kept ? -1 : roots_open(&history->store->roots, path);
    struct stamp now;

    if (kept)
        return handle_open(history->store->undo, kept);
    if (live < 0 || stamp_take(live, "", &now) < 0 ||
        history_content(history, &now) != history_content(history, stamp))
        return -ENOENT;
    return fd_take(&live);
}

static bool is_same_index(struct history *history, uint64_t fingerprint, const struct stamp *stamp,
                          const char *path)
{
    scoped_fd index = fingerprint ? history_open_content(history, stamp, path) : -1;

    return index >= 0 && git_index_fingerprint(index, "") == fingerprint;
}

bool change_is_to_attributes(const struct change *change)
{
    return change->attributes_before && change->attributes_after &&
           !text_equal(change->attributes_before, change->attributes_after);
}

bool change_is_real(struct history *history, const struct change *change)
{
    if (change->after_unknown || change->foreign || change_is_to_attributes(change))
        return true;
    return !history_is_same(history, &change->before, &change->after) &&
           !is_same_index(history, change->fingerprint, &change->before, change->path);
}

/* ---- Selecting */

static bool selects_journal(const struct history *history, const struct selection *selection,
                            const struct journal_file *journal)
{
    if (selection->journal)
        return text_equal(journal->name, selection->journal);
    if (!journal_file_is(journal, "call") &&
        (map_get(&history->reversed, journal->name) ||
         !(journal_file_is(journal, "apply") || journal_file_is(journal, "restore") ||
           journal_file_is(journal, "discard"))))
        return false;
    return (!selection->session || text_equal(journal_session(journal->name), selection->session)) &&
           (!selection->call || text_equal(json_text(journal->header, "call"), selection->call));
}

static bool selects_entry(const struct history *history, const struct selection *selection,
                          const struct journal_entry *entry)
{
    if (selection->only_left && (map_find(&history->undone, &entry->tick, sizeof entry->tick) ||
                                 (!entry->sealed && !entry->journal->ended)))
        return false;
    return entry->time_ms >= selection->since_ms &&
           (!selection->until_ms || entry->time_ms < selection->until_ms);
}

static int by_tick(const void *first, const void *second)
{
    const struct journal_entry *const *a = first, *const *b = second;

    return ((*a)->tick > (*b)->tick) - ((*a)->tick < (*b)->tick);
}

/* Calls that ran side by side stamp each other's writes, so nobody can have come between them. */
static bool leads_to(struct history *history, const struct journal_entry *earlier,
                     const struct journal_entry *later)
{
    if (!earlier->sealed || (earlier->journal != later->journal && earlier->sealed > later->tick))
        return true;
    return !earlier->foreign && (history_is_same(history, &earlier->after, &later->before) ||
                                 (S_ISDIR(earlier->after.mode) && S_ISDIR(later->before.mode)) ||
                                 is_same_index(history, earlier->fingerprint, &later->before, later->path));
}

/* A path in a folder that can't be searched is never stamped, and stays open while its journal does. */
static bool was_open_at(const struct journal_entry *entry, uint64_t tick)
{
    const struct journal_file *journal = entry->journal;

    for (size_t i = 0; !entry->sealed && i < journal->entry_count; i++)
        if (journal->entries[i].tick > tick || journal->entries[i].sealed > tick)
            return true;
    return entry->sealed > tick;
}

/* Where calls overlap, the entry that leads to another need not be the one just before it. */
static bool is_led_to(struct history *history, const struct journal_entry **entries, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if ((i == index - 1 || was_open_at(entries[i], entries[index - 1]->tick)) &&
            leads_to(history, entries[i], entries[index]))
            return true;
    return false;
}

static void sum_up(struct history *history, struct change *change)
{
    const struct journal_entry **entries = change->entries;
    size_t first = change->entry_count - 1;

    if (first > 0)
        qsort(entries, change->entry_count, sizeof(void *), by_tick);

    const struct journal_entry *last = entries[first];
    const uint64_t last_tick = last->tick;

    for (; is_led_to(history, entries, first); first--) {
        const struct journal_entry *earlier = entries[first - 1];

        if (last->sealed && !earlier->foreign && earlier->sealed > (last->foreign ? last_tick : last->sealed))
            last = earlier;
    }
    change->before = entries[first]->before;
    change->after = last->after;
    change->fingerprint = last->fingerprint;
    change->attributes_before = entries[first]->attributes_before;
    change->attributes_after = last->attributes_after;
    change->after_unknown = !last->sealed;
    change->foreign = last->foreign;
    change->interrupted = first > 0;
}

void history_select(struct history *history, const struct selection *selection, struct map *ret)
{
    join_entries(history);
    for (size_t i = history->first_read; i < history->names.count; i++) {
        const struct journal_file *journal = history->journals[i];
        const size_t count = selects_journal(history, selection, journal) ? journal->entry_count : 0;

        for (const struct journal_entry *entry = journal->entries; entry < journal->entries + count;
             entry++) {
            if (!selects_entry(history, selection, entry))
                continue;

            struct change *change = map_get(ret, entry->path);

            if (!change) {
                change = NEW(struct change);
                change->path = entry->path;
                map_put(ret, entry->path, change);
            }
            /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
            *ARRAY_APPEND(change->entries, change->entry_count) = entry;
        }
    }
    MAP_FOREACH(entry, ret)
        sum_up(history, entry->value);
}

static void change_free(void *change)
{
    free(((struct change *)change)->entries);
    free(change);
}

void changes_free(struct map *changes)
{
    map_free(changes, change_free);
}
