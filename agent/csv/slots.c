#include "agent/csv/slots.h"

#include <string.h>

#include "agent/csv/table.h"
#include "common/buffer.h"

enum {
    SLOT_BYTES_MAX = 256
};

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
            return csv_trim(text + 1, length - 2);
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

char *csv_fill_slots(const char *instruction, const cJSON *table, const cJSON *row)
{
    scoped_buffer task = {0};

    for (char *name; task.length <= CSV_TASK_BYTES_MAX && (name = next_slot(&instruction, &task)); free(name))
        buffer_add(&task, csv_cell(json_get(table, "columns"), row, name));
    return task.length <= CSV_TASK_BYTES_MAX ? text_copy(buffer_text(&task)) : NULL;
}
