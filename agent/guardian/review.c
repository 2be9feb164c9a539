#include "agent/guardian/review.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "agent/values.h"
#include "common/embed.h"
#include "common/shorten.h"

enum {
    REQUEST_BYTES_MAX = 64 * 1024,
    USER_WORDS_BYTES_MAX = 16 * 1024,
    TRANSCRIPT_BYTES_MAX = 24 * 1024,
    ENTRY_BYTES_MAX = 4 * 1024,
    ENTRY_COST = 32, /* So that empty entries are bounded too. */
};

EMBED_TEXT(guardian_prompt, "agent/guardian/prompt.txt");

const char *review_instructions(void)
{
    return guardian_prompt;
}

static cJSON *shortened_entry(const cJSON *entry, size_t *ret_cost)
{
    const char *whole = cJSON_IsString(entry) ? entry->valuestring : json_text_or(entry, "text", "");
    scoped_text text = text_shorten(whole, ENTRY_BYTES_MAX);
    scoped_text role = text_shorten(json_text_or(entry, "role", ""), ENTRY_COST);

    *ret_cost = strlen(text) + ENTRY_COST;
    if (cJSON_IsString(entry))
        return cJSON_CreateString(text);

    cJSON *copy = cJSON_CreateObject();

    json_set_text(copy, "role", role);
    json_set_text(copy, "text", text);
    return copy;
}

/* The newest entries of a list that fit the budget, in their order. */
static cJSON *newest_entries(const cJSON *list, size_t budget)
{
    cJSON *kept = cJSON_CreateArray();

    for (const cJSON *entry = cJSON_IsArray(list) ? json_last(list) : NULL; entry;
         entry = json_earlier(list, entry)) {
        size_t cost;
        scoped_json shortened = shortened_entry(entry, &cost);

        if (cost > budget)
            break;
        budget -= cost;
        cJSON_InsertItemInArray(kept, 0, TAKE(shortened));
    }
    return kept;
}

int review_write(const cJSON *request, const cJSON *evidence, char **ret, struct error *err)
{
    scoped_text printed = request ? json_print(request) : NULL;

    if (!printed || strlen(printed) > REQUEST_BYTES_MAX)
        return error_say(err, EMSGSIZE, "the request is past the guardian's limit of 64 KiB");

    /* As JSON strings, the repository's words can't pose as the end of the evidence. */
    scoped_json message = cJSON_CreateObject();
    cJSON *untrusted = cJSON_CreateObject();

    json_set(untrusted, "environments", json_copy(json_get(evidence, "environments")));
    json_set(untrusted, "transcript", newest_entries(json_get(evidence, "transcript"), TRANSCRIPT_BYTES_MAX));
    json_set(message, "user_words", newest_entries(json_get(evidence, "user_words"), USER_WORDS_BYTES_MAX));
    json_set(message, "untrusted_evidence", untrusted);
    json_set(message, "request", json_copy(request));
    *ret = json_print(message);
    return 0;
}

/* Models like to put JSON in a Markdown fence. */
static const char *without_fence(const char *text, size_t *ret_length)
{
    size_t length = strlen(text += strspn(text, " \t\r\n"));

    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;

    const size_t opening = strncasecmp(text, "```json", 7) == 0 ? 7 : text_starts_with(text, "```") ? 3 : 0;
    const bool fenced = opening && length >= opening + 3 && text_starts_with(text + length - 3, "```");

    *ret_length = fenced ? length - opening - 3 : length;
    return fenced ? text + opening : text;
}

static void copy_in_lower_case(cJSON *into, const cJSON *from, const char *key)
{
    scoped_text word = text_copy(json_text_or(from, key, ""));

    for (char *at = word; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    json_set_text(into, key, word);
}

int review_read(const char *text, cJSON *verdict, struct error *err)
{
    scoped_json reply = NULL;
    size_t length;
    const char *start = without_fence(text, &length);
    const char *decision =
        json_parse(start, length, &reply, err) < 0 ? "" : json_text_or(reply, "decision", "");

    if (strcasecmp(decision, "allow") != 0 && strcasecmp(decision, "deny") != 0 &&
        strcasecmp(decision, "pass") != 0)
        return error_say(err, EBADMSG, "the guardian's reply is not a verdict");
    copy_in_lower_case(verdict, reply, "decision");
    copy_in_lower_case(verdict, reply, "risk");

    scoped_text reason = text_shorten(json_text_or(reply, "reason", ""), REVIEW_REASON_BYTES_MAX);

    json_set_text(verdict, "reason", reason);
    return 0;
}
