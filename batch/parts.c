#include "batch/parts.h"

#include <errno.h>
#include <string.h>

#include "batch/tasks.h"
#include "common/file.h"

/* Go writes <, > and & as \u003c and so on, and a line separator, of three bytes, as \u2028. */
static size_t size_of(unsigned char byte)
{
    return byte < ' ' || strchr("<>&", byte) ? 6 : byte >= 0x80 || strchr("\"\\", byte) ? 2 : 1;
}

size_t part_size(const char *text)
{
    size_t size = 0;

    while (*text)
        size += size_of((unsigned char)*text++);
    return size;
}

void parts_make(const cJSON *tasks, struct strings *into)
{
    scoped_buffer lines = {0};
    const cJSON *task;
    size_t start = 0, size = 0;

    cJSON_ArrayForEach(task, tasks) {
        scoped_text line = json_print(task);

        buffer_printf(&lines, "%s\n", line);
    }
    for (size_t at = 0; at < lines.length; at++) {
        const unsigned char byte = (unsigned char)lines.data[at];
        const bool begins_character = (byte & 0xc0) != 0x80;

        if (size >= PART_BYTES_MAX && begins_character) {
            strings_add_owned(into, text_copy_part(lines.data + start, at - start));
            start = at;
            size = 0;
        }
        size += size_of(byte);
    }
    strings_add(into, buffer_text(&lines) + start);
}

char *part_name(size_t index)
{
    return text_format("tasks-%zu", index);
}

int parts_read(const char *folder, cJSON **ret, struct error *err)
{
    scoped_json tasks = cJSON_CreateArray();
    scoped_buffer lines = {0};

    for (size_t index = 0;; index++) {
        scoped_text name = part_name(index);
        scoped_text path = path_join(folder, name);
        scoped_buffer part = {0};
        const int result = file_read(AT_FDCWD, path, 2 * (size_t)PART_BYTES_MAX, &part, err);

        if (result == -ENOENT && index > 0)
            break;
        if (result < 0)
            return result;
        buffer_append(&lines, part.data, part.length);
    }
    for (const char *line = buffer_text(&lines), *end; (end = strchr(line, '\n')); line = end + 1) {
        cJSON *task;

        if (json_parse(line, (size_t)(end - line), &task, err) < 0)
            return error_wrap(err, "read the tasks in %s", folder);
        cJSON_AddItemToArray(tasks, task);
        if (task_check(task, err) < 0)
            return error_wrap(err, "a task in %s", folder);
    }
    *ret = TAKE(tasks);
    return 0;
}
