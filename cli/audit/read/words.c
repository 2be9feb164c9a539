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

char *times_in_words(int64_t count)
{
    return count == 1   ? text_copy("once")
           : count == 2 ? text_copy("twice")
                        : text_format("%" PRId64 " times", count);
}

const char *decider_in_words(const char *by)
{
    static const char *const words[][2] = {{"rule", "a rule"},   {"grant", "a grant"},
                                           {"hook", "a hook"},   {"guardian", "the guardian"},
                                           {"user", "a person"}, {"system", "Postern"}};

    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        if (text_equal(by, words[i][0]))
            return words[i][1];
    return by;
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
    scoped_text count_key = text_format("%s_count", key);
    const int64_t left_out = json_integer(record, count_key, 0) - (int64_t)list.count;

    add_part(into, label, joined);
    if (left_out > 0)
        buffer_printf(into, " and %" PRId64 " more", left_out);
}

static void add_lists(struct buffer *into, const cJSON *record, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_get(record, *keys)) {
            scoped_text label = text_format("%s ", *keys);

            add_list(into, label, record, *keys);
        }
}

char *given_in_words(const cJSON *given)
{
    struct buffer words = {0};

    add_lists(&words, given,
              (const char *const[]){"read", "write", "env", "credentials", "unhide", "unprotect",
                                    "host_ports", "publish", "allow", NULL});
    return buffer_take(&words);
}

char *programs_in_words(const cJSON *record)
{
    const cJSON *program, *programs = json_get(record, "programs");
    struct buffer words = {0};

    cJSON_ArrayForEach(program, programs) {
        scoped_text times = times_in_words(json_is_integer(program) ? (int64_t)program->valuedouble : 1);

        buffer_printf(&words, "%s%s", words.length ? ", " : "", program->string ? program->string : "?");
        if (!text_equal(times, "once"))
            buffer_printf(&words, " (%s)", times);
    }
    if (json_integer(record, "more", 0) > 0)
        buffer_printf(&words, " and %" PRId64 " more", json_integer(record, "more", 0));
    if (json_flag(record, "partial"))
        buffer_add(&words, "; those that it started are not on record");
    return buffer_take(&words);
}

char *record_subject(const cJSON *record)
{
    static const char *const keys[] = {"command", "task",      "remote", "subject", "path",
                                       "file",    "workspace", "tool",   "ask",     "action"};
    const char *host = json_text(record, "host");
    struct buffer subject = {0};

    if (json_get(record, "programs") && text_starts_with(json_text_or(record, "event", ""), "call."))
        return programs_in_words(record);
    if (host && !json_get(record, "subject") && !json_get(record, "remote"))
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

static void add_refs(struct buffer *into, const cJSON *refs)
{
    const cJSON *ref;

    cJSON_ArrayForEach(ref, refs) {
        scoped_text label = text_format("%s ", json_text_or(ref, "change", "updated"));

        add_part(into, label, json_text(ref, "name"));
    }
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
        {"change", ""},           {"use", ""},           {"message", ""},
        {"model", "model "},      {"commit", "commit "}, {"program", "from "},
        {"through", "through "},  {"expires", "until "}, {"mode", ""},
        {"reason", ""},           {"error", ""},         {"interrupted", ""},
        {"limit", "hit limits."}, {"scope", "scope "},   {"rule", "rule "},
        {"grant", "grant "},      {"hook", "hook "},     {"risk", "risk "},
        {"address", "at "},       {"via", "via "},       {"ask", "ask "},
        {"resumes", "resumes "},  {"agent", "agent "},
    };
    static const char *const lists[] = {"added",       "removed", "created", "modified", "deleted", "renamed",
                                        "quarantined", "left",    "missing", "broken",   NULL};
    scoped_text given = given_in_words(json_get(record, "given"));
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
    if (!json_get(record, "mode")) /* A session's user heads its table. */
        add_part(&detail, "user ", json_text(record, "user"));
    add_refs(&detail, json_get(record, "refs"));
    add_lists(&detail, record, lists);
    add_part(&detail, "given ", given);
    add_missing_walls(&detail, json_get(record, "walls"));
    return buffer_take(&detail);
}
