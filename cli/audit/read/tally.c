#include "cli/audit/read/tally.h"

#include <string.h>

#include "cli/audit/read/words.h"
#include "common/buffer.h"

enum {
    PROGRAMS_MAX = 5
};

static void count_one(cJSON *counts, const char *key)
{
    json_set_integer(counts, key, json_integer(counts, key, 0) + 1);
}

char *counts_in_words(const cJSON *counts)
{
    struct buffer words = {0};
    const cJSON *count;

    cJSON_ArrayForEach(count, counts)
        buffer_printf(&words, "%s%s %.0f", words.length ? ", " : "", count->string, count->valuedouble);
    return buffer_take(&words);
}

static struct host_tally *host_of(struct tally *tally, const cJSON *record)
{
    scoped_text endpoint = record_subject(record);
    struct host_tally *host = map_get(&tally->hosts, endpoint);

    if (!host) {
        host = NEW(struct host_tally);
        map_put(&tally->hosts, endpoint, host);
        host->endpoint = tally->hosts.last->key;
        host->name = text_copy(json_text(record, "host"));
        host->port = json_integer(record, "port", 0);
        host->by = cJSON_CreateObject();
        cJSON_AddObjectToObject(host->by, "allow");
        cJSON_AddObjectToObject(host->by, "deny");
    }
    return host;
}

static void add_decision(struct tally *tally, const cJSON *record)
{
    struct host_tally *host = host_of(tally, record);
    const bool allowed = text_equal(json_text(record, "decision"), "allow");
    const char *program = json_text(record, "program");

    if (program && host->programs.count < PROGRAMS_MAX && !strings_contain(&host->programs, program))
        strings_add(&host->programs, program);
    ++*(allowed ? &tally->all.allowed : &tally->all.denied);
    ++*(allowed ? &host->allowed : &host->denied);
    count_one(json_get(host->by, allowed ? "allow" : "deny"), json_text_or(record, "by", "?"));
}

static void add_traffic(struct tally *tally, const cJSON *record)
{
    struct host_tally *host = host_of(tally, record);
    const int64_t up = json_integer(record, "bytes_up", 0), down = json_integer(record, "bytes_down", 0);

    host->bytes_up += up;
    host->bytes_down += down;
    tally->all.bytes_up += up;
    tally->all.bytes_down += down;
}

void ask_story_free(void *pointer)
{
    struct ask_story *story = pointer;

    if (!story)
        return;
    cJSON_Delete(story->opened);
    cJSON_Delete(story->reviews);
    cJSON_Delete(story->closed);
    free(story->command);
    free(story);
}

static void close_ask(struct tally *tally, struct ask_story *story, const cJSON *record)
{
    int64_t opened = 0, closed = 0;

    story->closed = json_copy(record);
    timestamp_parse(json_text_or(story->opened, "time", ""), &opened);
    timestamp_parse(json_text_or(record, "time", ""), &closed);
    story->waited_ms = opened && closed > opened ? closed - opened : 0;
    if (story->matches) {
        tally->outcomes = tally->outcomes ? tally->outcomes : cJSON_CreateObject();
        count_one(tally->outcomes, json_text_or(record, "outcome", "?"));
        tally->asks++;
        /* A lost ask is closed whenever Postern next runs, which says nothing of waiting. */
        if (!text_equal(json_text(record, "outcome"), "lost"))
            *ARRAY_APPEND(tally->waits, tally->wait_count) = story->waited_ms;
    }
    if (!story->matches || !tally->on_ask_closed || !tally->on_ask_closed(tally->context, story))
        ask_story_free(story);
}

static void follow_ask(struct tally *tally, const struct audit_entry *entry)
{
    scoped_text key = text_format("%s %s", entry->session, json_text_or(entry->record, "ask", ""));
    struct ask_story *story = map_get(&tally->open_asks, key);

    if (text_equal(entry->event, "ask.open")) {
        story = NEW(struct ask_story);
        *story =
            (struct ask_story){.opened = json_copy(entry->record),
                               .reviews = cJSON_CreateArray(),
                               .command = text_copy(json_text_or(entry->record, "command", entry->command))};
        ask_story_free(map_put(&tally->open_asks, key, story));
    }
    if (!story)
        return;
    story->matches |= entry->matches;
    if (text_equal(entry->event, "review"))
        cJSON_AddItemToArray(story->reviews, json_copy(entry->record));
    else if (text_equal(entry->event, "ask.close"))
        close_ask(tally, map_remove(&tally->open_asks, key), entry->record);
}

void tally_add(void *context, const struct audit_entry *entry)
{
    struct tally *tally = context;

    if (text_starts_with(entry->event, "ask.") || text_equal(entry->event, "review"))
        follow_ask(tally, entry);
    if (!entry->matches)
        return;
    map_put(&tally->sessions, entry->session, NULL);
    tally->records++;
    tally->calls += text_equal(entry->event, "call.start");
    tally->quarantined += text_equal(entry->event, "file.quarantine");
    if (text_equal(entry->event, "net.decision"))
        add_decision(tally, entry->record);
    else if (text_equal(entry->event, "net.close"))
        add_traffic(tally, entry->record);
}

void tally_add_log(void *context, UNUSED const struct log_file *log, const struct chain_report *verdict)
{
    struct tally *tally = context;

    tally->broken += verdict->state == CHAIN_BROKEN;
    tally->missing += verdict->state == CHAIN_MISSING;
}

static int most_decided_first(const void *first, const void *second)
{
    const struct host_tally *a = first, *b = second;
    const int64_t lead = (b->allowed + b->denied) - (a->allowed + a->denied);

    return lead ? (lead > 0) - (lead < 0) : strcmp(a->endpoint, b->endpoint);
}

static int denied_then_most_decided(const void *first, const void *second)
{
    const struct host_tally *a = first, *b = second;
    const int order = (b->denied > 0) - (a->denied > 0);

    return order ? order : most_decided_first(first, second);
}

struct host_tally *tally_sorted_hosts(const struct tally *tally, bool denied_first)
{
    struct host_tally *hosts = must_allocate(tally->hosts.count, sizeof *hosts), *next = hosts;

    MAP_FOREACH(entry, &tally->hosts)
        *next++ = *(struct host_tally *)entry->value;
    qsort(hosts, tally->hosts.count, sizeof *hosts,
          denied_first ? denied_then_most_decided : most_decided_first);
    return hosts;
}

static int shortest_first(const void *first, const void *second)
{
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

    return (a > b) - (a < b);
}

int64_t tally_wait_at(struct tally *tally, unsigned percent)
{
    if (tally->wait_count == 0)
        return 0;
    qsort(tally->waits, tally->wait_count, sizeof *tally->waits, shortest_first);
    return tally->waits[(tally->wait_count - 1) * percent / 100];
}

int64_t tally_open_asks(const struct tally *tally)
{
    int64_t count = 0;

    MAP_FOREACH(entry, &tally->open_asks)
        count += ((struct ask_story *)entry->value)->matches;
    return count;
}

static void host_free(void *pointer)
{
    cJSON_Delete(((struct host_tally *)pointer)->by);
    strings_free(&((struct host_tally *)pointer)->programs);
    free(((struct host_tally *)pointer)->name);
    free(pointer);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->sessions, NULL);
    map_free(&tally->hosts, host_free);
    map_free(&tally->open_asks, ask_story_free);
    cJSON_Delete(tally->outcomes);
    free(tally->waits);
}
