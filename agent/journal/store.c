#include "agent/journal/store.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/line_reader.h"
#include "common/random.h"

enum {
    LINE_BYTES_MAX = 256 * 1024 * 1024,
    TITLE_BYTES_MAX = 200,
};

static int write_record(struct store *store, const cJSON *record, struct error *err)
{
    scoped_text text = json_print(record);
    const size_t length = strlen(text);

    if (length > LINE_BYTES_MAX)
        return error_say(err, EMSGSIZE, "write the journal: a record is past the limit of 256 MiB");
    return journal_append(&store->journal, text, length, err) < 0 ? error_wrap(err, "write the journal") : 0;
}

static int catch_up(struct store *store, struct error *err)
{
    for (; store->unwritten->child; cJSON_DeleteItemFromArray(store->unwritten, 0))
        if (write_record(store, store->unwritten->child, err) < 0)
            return error_result(err);
    return 0;
}

int store_intent(struct store *store, cJSON *record, struct error *err)
{
    scoped_json owned = record;

    if (state_check(&store->state, owned, err) < 0)
        return error_result(err);
    if (store->folder >= 0 && (catch_up(store, err) < 0 || write_record(store, owned, err) < 0))
        return error_result(err);
    state_apply(&store->state, owned);
    return 0;
}

void store_fact(struct store *store, cJSON *record)
{
    scoped_json owned = record;
    struct error err;

    if (state_check(&store->state, owned, &err) < 0) { /* Writing it would spoil the journal for good. */
        tell_user("the agent made %s", err.text);
        abort();
    }
    state_apply(&store->state, owned);
    if (store->folder >= 0) {
        cJSON_AddItemToArray(store->unwritten, TAKE(owned));
        (void)catch_up(store, &err); /* The next intent or sync reports a failure. */
    }
}

int store_sync(struct store *store, struct error *err)
{
    if (store->folder < 0)
        return 0;
    if (catch_up(store, err) < 0)
        return error_result(err);
    return journal_sync(&store->journal, err) < 0 ? error_wrap(err, "write the journal") : 0;
}

int state_load(struct state *state, int fd, struct error *err)
{
    SCOPED(line_reader_free) struct line_reader reader = {.fd = fd, .limit = LINE_BYTES_MAX};

    for (size_t number = 1;; number++) {
        scoped_json record = NULL;
        char *line;
        size_t length;
        const int found = line_reader_next(&reader, &line, &length, err);

        if (found == 0)
            return 0;
        if (found < 0 || json_parse(line, length, &record, err) < 0 || state_check(state, record, err) < 0)
            return error_wrap(err, "line %zu", number);
        state_apply(state, record);
    }
}

static int open_journal(struct store *store, const char *folder, struct error *err)
{
    store->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0)
        return error_set(err, errno, "open %s", folder);
    if (journal_open(store->folder, AGENT_JOURNAL_FILE, &store->journal, err) < 0 ||
        state_load(&store->state, store->journal.fd, err) < 0)
        return error_wrap(err, "load %s/" AGENT_JOURNAL_FILE, folder);
    return 0;
}

int store_open(struct store *store, const char *folder, const char *model, struct error *err)
{
    *store = (struct store){.folder = -1, .journal.fd = -1, .unwritten = cJSON_CreateArray()};
    if (folder && open_journal(store, folder, err) < 0)
        return error_result(err);
    if (!store->state.root) {
        cJSON *first = json_typed("journal");
        char cache_key[33];

        random_hex(cache_key, sizeof cache_key);
        json_set_integer(first, "version", JOURNAL_VERSION);
        json_set_text(first, "cache_key", cache_key);
        json_set_text(first, "model", model);
        return store_intent(store, first, err);
    }
    MAP_FOREACH(entry, &store->state.agents) {
        const struct agent *agent = entry->value;

        if (agent->latest.phase == TURN_RUNNING) {
            cJSON *record = record_new("end", agent);

            json_set_text(record, "status", "crashed");
            store_fact(store, record);
        }
    }
    return 0;
}

void store_close(struct store *store)
{
    json_drop(&store->unwritten);
    journal_close(&store->journal);
    fd_drop(&store->folder);
    state_free(&store->state);
}

static const char *session_status(const struct state *state)
{
    const char *status = state->root->latest.status;

    MAP_FOREACH(entry, &state->agents) {
        const struct agent *agent = entry->value;

        if (agent->latest.phase == TURN_RUNNING)
            return "running";
        if (agent->latest.phase == TURN_UNFINISHED)
            status = "suspended";
    }
    return status;
}

void store_describe(const struct store *store)
{
    const struct state *state = &store->state;
    const char *words = state->user_words->child ? state->user_words->child->valuestring : "";
    scoped_text title = text_copy_part(words, utf8_valid_length(words, strnlen(words, TITLE_BYTES_MAX)));
    scoped_json summary = cJSON_CreateObject();
    char now[TIMESTAMP_SIZE];
    struct error err;

    if (store->folder < 0 || state->root_turns == 0)
        return;
    timestamp_format(clock_wall_ms(), now);
    json_set_integer(summary, "version", 1);
    json_set_text(summary, "title", title);
    json_set_text(summary, "model", state->root->settings.model);
    json_set_integer(summary, "turns", (int64_t)state->root_turns);
    json_set_text(summary, "updated", now);
    json_set_text(summary, "status", session_status(state));

    scoped_text text = json_print(summary);

    (void)file_replace(store->folder, AGENT_SUMMARY_FILE, text, strlen(text), 0600, &err);
}
