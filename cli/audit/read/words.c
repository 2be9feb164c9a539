#include "cli/audit/read/words.h"

#include <inttypes.h>
#include <string.h>

#include "common/buffer.h"
#include "common/clock.h"

char *time_in_words(const char *stamp)
{
    return text_format("%.10s %.8s", stamp, strlen(stamp) > 11 ? stamp + 11 : "");
}

char *bytes_in_words(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;

    if (bytes < 1024)
        return text_format("%" PRId64 " B", bytes);
    for (; amount >= 1024 && unit + 1 < ARRAY_COUNT(units); unit++)
        amount /= 1024;
    return text_format("%.1f %s", amount, units[unit]);
}

const char *record_result(const cJSON *record)
{
    return json_text_or(record, "outcome",
                        json_text_or(record, "verdict", json_text_or(record, "decision", "")));
}

enum tone result_tone(const char *result)
{
    if (text_starts_with(result, "allow"))
        return TONE_GOOD;
    if (text_starts_with(result, "den"))
        return TONE_BAD;
    return !*result || text_equal(result, "pass") ? TONE_PLAIN : TONE_DOUBTFUL;
}

/* Adds nothing for a text that is absent or empty. */
static void add_part(struct buffer *into, const char *label, const char *text)
{
    if (text && *text)
        buffer_printf(into, "%s%s%s", into->length ? "; " : "", label, text);
}

static void add_list(struct buffer *into, const char *label, const cJSON *record, const char *key)
{
    scoped_strings list = {0};

    json_get_strings(record, key, &list);

    scoped_text joined = strings_join(&list, ", ");

    add_part(into, label, joined);
}

char *record_subject(const cJSON *record)
{
    static const char *const keys[] = {"command",   "subject", "path", "file",
                                       "workspace", "tool",    "ask",  "action"};
    const char *host = json_text(record, "host");
    struct buffer subject = {0};

    if (host && !json_get(record, "subject"))
        return text_format(strchr(host, ':') ? "[%s]:%" PRId64 : "%s:%" PRId64, host,
                           json_integer(record, "port", 0));
    add_list(&subject, "hosts ", record, "hosts");
    add_list(&subject, "read ", record, "read");
    add_list(&subject, "write ", record, "write");
    for (size_t i = 0; i < ARRAY_COUNT(keys) && subject.length == 0; i++)
        add_part(&subject, "", json_text(record, keys[i]));
    return buffer_take(&subject);
}

static void add_amount(struct buffer *into, const char *label, const cJSON *record, const char *key,
                       char *(*in_words)(int64_t))
{
    scoped_text amount = json_get(record, key) ? in_words(json_integer(record, key, 0)) : NULL;

    add_part(into, label, amount);
}

static char *number_in_words(int64_t number)
{
    return text_format("%" PRId64, number);
}

static void add_missing_walls(struct buffer *into, const cJSON *walls)
{
    const cJSON *wall;

    cJSON_ArrayForEach(wall, walls)
        if (cJSON_IsFalse(wall))
            add_part(into, "without ", wall->string);
}

char *record_detail(const cJSON *record)
{
    static const struct {
        const char *key, *label;
    } texts[] = {
        {"change", ""},      {"mode", ""},        {"reason", ""},
        {"error", ""},       {"interrupted", ""}, {"limit", "hit limits."},
        {"scope", "scope "}, {"rule", "rule "},   {"grant", "grant "},
        {"hook", "hook "},   {"risk", "risk "},   {"address", "at "},
        {"via", "via "},     {"ask", "ask "},     {"resumes", "resumes "},
        {"agent", "agent "},
    };
    static const char *const lists[] = {"added",   "removed", "created",     "modified",
                                        "deleted", "renamed", "quarantined", "left"};
    struct buffer detail = {0};

    if (json_text(record, "method"))
        buffer_printf(&detail, "%s %s", json_text(record, "method"), json_text_or(record, "path", ""));
    if (text_equal(json_text(record, "event"), "call.start"))
        add_part(&detail, "", json_text(record, "tool"));
    add_amount(&detail, "status ", record, "status", number_in_words);
    add_amount(&detail, "after ", record, "duration_ms", duration_in_words);
    add_amount(&detail, "up ", record, "bytes_up", bytes_in_words);
    add_amount(&detail, "down ", record, "bytes_down", bytes_in_words);
    add_amount(&detail, "asks lost: ", record, "asks_lost", number_in_words);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        add_part(&detail, texts[i].label, json_text(record, texts[i].key));
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
        scoped_text label = text_format("%s ", lists[i]);

        add_list(&detail, label, record, lists[i]);
    }
    add_missing_walls(&detail, json_get(record, "walls"));
    return buffer_take(&detail);
}
