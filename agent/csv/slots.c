#include "agent/csv/slots.h"

#include <string.h>
#include <unicase.h>

#include "agent/csv/table.h"
#include "common/buffer.h"

enum {
    SLOT_BYTES_MAX = 256
};

char *slots_trim(const char *text, size_t length)
{
    for (; length > 0 && (*text == ' ' || *text == '\t'); length--)
        text++;
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return text_copy_part(text, length);
}

/* The length of the {name} at `text`, or 0. Braces around quotes or line breaks are an example of JSON. */
static size_t slot_length(const char *text)
{
    const size_t inside = *text == '{' ? strcspn(text + 1, "{}\"\n") : 0;

    if (inside == 0 || inside > SLOT_BYTES_MAX || text[inside + 1] != '}' ||
        strspn(text + 1, " \t") == inside)
        return 0;
    return inside + 2;
}

/* Copies text up to the next slot, and returns that slot's name; NULL at the end. */
static char *next_slot(const char **at, struct buffer *copied)
{
    while (**at) {
        const char *text = *at;
        const size_t length = slot_length(text), escaped = *text == '{' ? slot_length(text + 1) : 0;

        if (length > 0) {
            *at += length;
            return slots_trim(text + 1, length - 2);
        }
        if (escaped > 0 && text[escaped + 1] == '}') {
            buffer_append(copied, text + 1, escaped);
            *at += escaped + 2;
        } else {
            buffer_append(copied, (*at)++, 1);
        }
    }
    return NULL;
}

void slots_list(const char *instruction, struct strings *names)
{
    scoped_buffer copied = {0};

    for (char *name; names->count <= CSV_COLUMNS_MAX && (name = next_slot(&instruction, &copied)); free(name))
        if (!strings_contain(names, name))
            strings_add(names, name);
}

static bool equal_but_for_case(const char *a, const char *b)
{
    int order;

    return u8_casecmp((const uint8_t *)a, strlen(a), (const uint8_t *)b, strlen(b), NULL, NULL, &order) ==
               0 &&
           order == 0;
}

static size_t count_matches(const cJSON *columns, const char *name, bool (*equal)(const char *, const char *),
                            int *ret_index)
{
    const cJSON *column;
    size_t count = 0;
    int index = 0;

    cJSON_ArrayForEach(column, columns) {
        if (cJSON_IsString(column) && equal(column->valuestring, name)) {
            *ret_index = index;
            count++;
        }
        index++;
    }
    return count;
}

size_t slots_find_column(const cJSON *columns, const char *name, int *ret_index)
{
    const size_t exact = count_matches(columns, name, text_equal, ret_index);

    return exact > 0 ? exact : count_matches(columns, name, equal_but_for_case, ret_index);
}

char *csv_fill_slots(const char *instruction, const cJSON *table, const cJSON *row)
{
    scoped_buffer task = {0};

    for (char *name; task.length <= CSV_TASK_BYTES_MAX && (name = next_slot(&instruction, &task));
         free(name)) {
        int index = -1;

        slots_find_column(json_get(table, "columns"), name, &index);

        const char *value = cJSON_GetStringValue(cJSON_GetArrayItem(row, index));

        buffer_add(&task, value ? value : "");
    }
    return task.length <= CSV_TASK_BYTES_MAX ? text_copy(buffer_text(&task)) : NULL;
}
