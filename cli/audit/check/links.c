/* The chain of sessions: each log names the one before it, and audit.last names the newest. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/check/catalogue.h"
#include "cli/audit/check/lines.h"
#include "common/fd.h"
#include "state/audit_chain.h"
#include "state/places.h"

static bool note_pruned(void *context, const struct hashed_line *line)
{
    static const char *const lists[] = {"removed", "missing", "earlier"};
    struct catalogue *catalogue = context;
    scoped_json record = NULL;
    scoped_strings sessions = {0};

    if (json_parse(line->text, line->length, &record, &(struct error){0}) < 0 ||
        !text_equal(json_text(record, "event"), "audit.prune"))
        return true;
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        json_get_strings(record, lists[i], &sessions);
    for (size_t i = 0; i < sessions.count; i++)
        map_put(&catalogue->pruned, sessions.items[i], catalogue);
    return true;
}

/* `lowest` has, for each chain, the number from which on its sessions must all be there. */
static void lower(struct map *lowest, const char *chain, int64_t number)
{
    int64_t *known = map_get(lowest, chain);

    if (!known)
        map_put(lowest, chain, known = NEW(int64_t));
    if (*known == 0 || number < *known)
        *known = number;
}

/* Returns false if what `link` names is not there. */
static bool follow(struct catalogue *catalogue, const cJSON *link, const char *source)
{
    const char *session = json_text_or(link, "session", "");
    struct log_file *named = map_get(&catalogue->by_session, session);

    if (named && named->path)
        log_file_pin(named, json_integer(link, "seq", 0), json_text_or(link, "hash", ""), source);
    return named || map_get(&catalogue->pruned, session);
}

static void add_missing(struct catalogue *catalogue, const cJSON *link, const char *source, bool is_own)
{
    const char *session = json_text_or(link, "session", "");
    scoped_text path = place_audit_log(session);

    if (is_own && access(path, F_OK) == 0) /* It began while the others were listed. */
        return;

    struct log_file *missing = catalogue_add(catalogue, session, NULL);

    missing->absence = text_format(
        "the chain of sessions is broken: %s names it, and `audit prune` did not remove it", source);
    map_put(&catalogue->by_session, session, missing);
}

/* A collection may begin anywhere in a chain, but may have no gap. A batch's tasks are no chain at all. */
static void link_log(struct catalogue *catalogue, struct log_file *log, const struct map *lowest)
{
    scoped_text source = text_format("session %s", log->session);
    const int64_t *from = map_get(lowest, json_text_or(log->previous, "first", ""));

    if (follow(catalogue, log->previous, source) || log->is_task)
        return;
    if (!log->place || (from && json_integer(log->previous, "number", 0) >= *from))
        add_missing(catalogue, log->previous, source, !log->place);
    else
        log->begins_chain = true;
}

void catalogue_link(struct catalogue *catalogue)
{
    const size_t count = catalogue->count;
    struct map lowest = {0};
    const cJSON *newest;
    bool is_chained = false;

    for (size_t i = 0; i < count; i++) {
        const struct log_file *log = catalogue->logs[i];
        scoped_fd fd = log->is_prune ? open(log->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

        if (fd >= 0)
            (void)lines_read(fd, note_pruned, catalogue, &(struct error){0});
        lower(&lowest, json_text_or(log->previous, "first", log->session),
              json_integer(log->previous, "number", 0) + 1);
    }
    cJSON_ArrayForEach(newest, catalogue->newest) {
        lower(&lowest, json_text_or(newest, "first", ""), 1);
        if (!follow(catalogue, newest, AUDIT_LAST_FILE))
            add_missing(catalogue, newest, AUDIT_LAST_FILE, false);
    }
    for (size_t i = 0; i < count; i++) {
        struct log_file *log = catalogue->logs[i];

        if (log->previous)
            link_log(catalogue, log, &lowest);
        else if (!log->place && log->size > 0)
            log->begins_chain = is_chained;
        is_chained |= log->previous != NULL;
    }
    map_free(&lowest, free);
}
