#include "policy/file/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    KEY_LENGTH_MAX = 32,
    QUOTE_MAX = 300,
};

char *reader_origin(const struct reader *reader, const cJSON *value)
{
    if (!reader->document && !reader->line)
        return text_copy(reader->layer->name);
    return text_format("%s:%u", reader->layer->name,
                       reader->document ? document_place(value).line : reader->line);
}

void reader_fault(struct reader *reader, const cJSON *value, const char *format, ...)
{
    scoped_text origin = reader_origin(reader, value);
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);
    if (!reader->document) {
        diagnostics_add(&reader->draft->diagnostics, DIAGNOSTIC_FAULT, origin, "%s", text);
        return;
    }

    scoped_text place = text_format("%s:%u", origin, document_place(value).column);

    diagnostics_add(&reader->draft->diagnostics, DIAGNOSTIC_FAULT, place, "%s%s%s",
                    buffer_text(&reader->path), reader->path.length ? ": " : "", text);
}

void reader_refuse(struct reader *reader, const cJSON *value, const char *why)
{
    reader_fault(reader, value, "\"%.*s\": %s", QUOTE_MAX, value->valuestring, why);
}

const char *expect_text(struct reader *reader, const cJSON *value)
{
    if (cJSON_IsString(value) && *value->valuestring)
        return value->valuestring;
    reader_fault(reader, value, cJSON_IsString(value) ? "can't be empty" : "must be text in double quotes");
    return NULL;
}

bool expect_number(struct reader *reader, const cJSON *value, uint64_t most, uint64_t *ret)
{
    const double number = cJSON_IsNumber(value) ? value->valuedouble : 0;

    if (number >= 1 && number <= (double)most && (double)(uint64_t)number == number) {
        *ret = (uint64_t)number;
        return true;
    }
    reader_fault(reader, value, "must be a whole number from 1 to %" PRIu64 "%s", most,
                 cJSON_IsString(value) && reader->document ? ", without quotes" : "");
    return false;
}

/* Whatever its case, and with any spaces around it. */
static bool spells(const char *text, const char *choice)
{
    const size_t length = strlen(choice);

    text += strspn(text, " ");
    return strncasecmp(text, choice, length) == 0 && text[length + strspn(text + length, " ")] == '\0';
}

bool expect_trimmed(struct reader *reader, const cJSON *value)
{
    const char *text = cJSON_IsString(value) ? value->valuestring : "";

    if (!*text || !(isspace((unsigned char)text[0]) || isspace((unsigned char)text[strlen(text) - 1])))
        return true;
    reader_refuse(reader, value, "starts or ends with a space, so it would not match; remove that");
    return false;
}

int expect_choice(struct reader *reader, const cJSON *value, const char *const *choices)
{
    scoped_buffer listed = {0};

    for (int i = 0; choices[i]; i++) {
        if (cJSON_IsString(value) && spells(value->valuestring, choices[i]))
            return i;
        buffer_printf(&listed, "%s\"%s\"", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    reader_fault(reader, value, "must be %s", buffer_text(&listed));
    return -1;
}

static bool expect_object(struct reader *reader, const cJSON *value)
{
    if (!cJSON_IsObject(value))
        reader_fault(reader, value, "must be an object, in curly brackets");
    return cJSON_IsObject(value);
}

static void refuse_repeated(struct reader *reader, const cJSON *member)
{
    reader_fault(reader, member, "the key \"%.*s\" is repeated; merge the two", QUOTE_MAX, member->string);
}

/* A file that is nothing but faults is refused as quickly as a short one. */
static bool has_given_up(const struct reader *reader)
{
    return reader->draft->diagnostics.totals[DIAGNOSTIC_FAULT] >= DIAGNOSTICS_KEPT ||
           reader->entries > POLICY_ENTRIES_MAX;
}

/* Counts one entry of a list, and says whether to read it. */
static bool admit(struct reader *reader, const cJSON *entry)
{
    if (!reader->in_rules && ++reader->entries == POLICY_ENTRIES_MAX + 1)
        reader_fault(reader, entry,
                     "past the limit of 100,000 entries that are not network or command rules");
    return !has_given_up(reader);
}

bool expect_named_values(struct reader *reader, const cJSON *value)
{
    struct map seen = {0};
    const cJSON *member;

    if (!expect_object(reader, value))
        return false;

    scoped_walk walk = walk_start(reader->document, value);

    while ((member = walk_next(&walk))) {
        if (!admit(reader, member))
            break;
        if (map_put(&seen, member->string, &seen))
            refuse_repeated(reader, member);
    }
    map_free(&seen, NULL);
    return !has_given_up(reader);
}

struct policy *reader_loosen(struct reader *reader)
{
    if (reader->layer->trusted)
        return reader_is_locked(reader) ? reader->draft->refused : reader->policy;
    if (!strings_contain(&reader->set_aside, buffer_text(&reader->path)))
        strings_add(&reader->set_aside, buffer_text(&reader->path));
    return reader->draft->ignored;
}

static size_t position_in(struct reader *reader, const void *list, const char *name, size_t next)
{
    scoped_text key = text_format("%p %s %s", list, buffer_text(&reader->path), name);
    size_t *position = map_get(&reader->draft->positions, key);

    if (!position) {
        position = NEW(size_t);
        *position = next;
        map_put(&reader->draft->positions, key, position);
    }
    return *position;
}

size_t reader_position(struct reader *reader, const struct policy *policy, const char *name, size_t next)
{
    return position_in(reader, policy, name, next);
}

void reader_record(struct reader *reader, struct policy *policy, const cJSON *value, const char *identity,
                   const char *shown)
{
    if (policy == reader->draft->refused)
        refuse_locked(reader, value, shown);

    const size_t next = policy->setting_count;
    const size_t position = identity ? position_in(reader, &policy->settings, identity, next) : next;
    struct policy_setting *setting = position == next ? ARRAY_APPEND(policy->settings, policy->setting_count)
                                                      : &policy->settings[position];

    free(setting->key);
    free(setting->value);
    free(setting->origin);
    *setting = (struct policy_setting){text_copy(buffer_text(&reader->path)), text_copy(shown),
                                       reader_origin(reader, value)};
}

/* Levenshtein's distance, whatever the case. */
static size_t edit_distance(const char *typed, const char *known)
{
    const size_t length = strlen(known);
    size_t row[KEY_LENGTH_MAX + 1];

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; typed[i] && i < KEY_LENGTH_MAX; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            const size_t replaced = diagonal + (tolower((unsigned char)typed[i]) != known[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const struct key *find_key(const struct key *keys, const char *name)
{
    for (; keys && keys->name; keys++)
        if (text_equal(keys->name, name))
            return keys;
    return NULL;
}

static void refuse_unknown(struct reader *reader, const struct key *keys, const cJSON *member)
{
    const char *name = member->string, *nearest = NULL, *section = NULL;
    size_t least = strnlen(name, KEY_LENGTH_MAX) / 3 + 2;
    scoped_buffer cure = {0};

    for (const struct key *key = keys; key->name; key++) {
        const size_t distance =
            text_starts_with(key->name, name) && *name ? 1 : edit_distance(name, key->name);

        if (distance < least) {
            least = distance;
            nearest = key->name;
        }
        if (find_key(key->members, name))
            section = key->name;
    }
    if (section)
        buffer_printf(&cure, "it belongs inside \"%s\"", section);
    else if (nearest)
        buffer_printf(&cure, "did you mean \"%s\"?", nearest);
    for (const struct key *key = keys; key->name && !section && !nearest; key++)
        buffer_printf(&cure, "%s%s", key == keys ? "the keys here are " : ", ", key->name);
    reader_fault(reader, member, "unknown key \"%.*s\"; %s", QUOTE_MAX, name, buffer_text(&cure));
}

static bool is_empty_list(const struct reader *reader, const cJSON *value)
{
    return cJSON_IsArray(value) && document_lacks_children(reader->document, value);
}

static void read_items(struct reader *reader, const struct key *key, const cJSON *list, void *field)
{
    const bool in_rules = reader->in_rules;
    const cJSON *item;

    reader->in_rules |= key->traits & KEY_RULES;

    scoped_walk walk = walk_start(reader->document, list);

    while ((item = walk_next(&walk))) {
        if (!admit(reader, item))
            break;
        key->read(reader, key, item, field);
    }
    reader->in_rules = in_rules;
}

static void read_member(struct reader *reader, const struct key *key, const cJSON *member, void *target)
{
    struct policy *const policy = reader->policy;
    const size_t path_length = reader->path.length;

    buffer_printf(&reader->path, "%s%s", path_length ? "." : "", key->name);
    if (key->traits & KEY_LOOSENS && !is_empty_list(reader, member) &&
        !(key->traits & KEY_WEIGHS && reader->layer->trusted))
        target = reader->policy = reader_loosen(reader);
    if (!(key->traits & KEY_LIST))
        key->read(reader, key, member, (char *)target + key->offset);
    else if (!cJSON_IsArray(member))
        reader_fault(reader, member, "must be a list, in square brackets");
    else if (is_empty_list(reader, member) && key->traits & (KEY_REQUIRED | KEY_FILLED))
        reader_fault(reader, member, "can't be empty%s",
                     key->traits & KEY_FILLED ? "; leave the key out to mean all" : "");
    else
        read_items(reader, key, member, (char *)target + key->offset);
    reader->policy = policy;
    buffer_truncate(&reader->path, path_length);
}

bool read_object(struct reader *reader, const struct key *keys, const cJSON *value, void *target)
{
    const size_t faults = reader->draft->diagnostics.totals[DIAGNOSTIC_FAULT];
    const cJSON *member;
    uint32_t seen = 0;

    if (!expect_object(reader, value))
        return false;

    scoped_walk walk = walk_start(reader->document, value);

    while ((member = walk_next(&walk))) {
        const struct key *key = find_key(keys, member->string);

        if (has_given_up(reader))
            return false;
        if (!key) {
            refuse_unknown(reader, keys, member);
        } else if (seen >> (key - keys) & 1) {
            refuse_repeated(reader, member);
        } else {
            seen |= 1U << (key - keys);
            read_member(reader, key, member, target);
        }
    }
    for (const struct key *key = keys; key->name; key++)
        if (key->traits & KEY_REQUIRED && !(seen >> (key - keys) & 1))
            reader_fault(reader, value, "the key \"%s\" is missing", key->name);
    return reader->draft->diagnostics.totals[DIAGNOSTIC_FAULT] == faults;
}
