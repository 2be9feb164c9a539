#include "frontend/acp/own/diff.h"

#include <limits.h>
#include <string.h>

#include "common/buffer.h"
#include "common/file.h"

#define NO_FILE "/dev/null"

struct side {
    unsigned long first_line, lines_left;
    struct buffer text;
};

/* Takes the next line, if it begins with `start`, and returns the rest of it. The caller owns that. */
static char *take_line(const char **at, const char *start)
{
    const char *end = strchr(*at, '\n');

    if (!end || !text_starts_with(*at, start))
        return NULL;

    const char *rest = *at + strlen(start);

    *at = end + 1;
    return text_copy_part(rest, (size_t)(end - rest));
}

/* Reads LINE or LINE,COUNT, and returns what follows it. */
static const char *read_range(const char *text, struct side *side)
{
    char *end;

    side->first_line = strtoul(text, &end, 10);
    side->lines_left = *end == ',' ? strtoul(end + 1, &end, 10) : 1;
    return end;
}

static bool add_line(struct side *side, const char *line, bool has_feed)
{
    buffer_printf(&side->text, "%s%s", line, has_feed ? "\n" : "");
    return side->lines_left-- > 0;
}

static bool read_hunk(const char **at, struct side *before, struct side *after)
{
    scoped_text header = take_line(at, "@@ -");
    const char *rest = header ? read_range(header, before) : "";

    if (!text_starts_with(rest, " +") || !text_starts_with(read_range(rest + 2, after), " @@"))
        return false;
    while (before->lines_left > 0 || after->lines_left > 0) {
        scoped_text line = take_line(at, "");
        scoped_text lacks_feed = take_line(at, "\\");

        if (!line || !*line || !strchr(" -+", *line) ||
            (*line != '+' && !add_line(before, line + 1, !lacks_feed)) ||
            (*line != '-' && !add_line(after, line + 1, !lacks_feed)))
            return false;
    }
    return after->first_line <= INT_MAX;
}

static bool add_hunk(const char **at, const char *path, bool is_new, cJSON *content, cJSON *locations)
{
    struct side before = {0}, after = {0};
    const bool is_sound = read_hunk(at, &before, &after);
    cJSON *item = json_typed("diff"), *location = cJSON_CreateObject();

    json_set_text(item, "path", path);
    json_set(item, "oldText", is_new ? cJSON_CreateNull() : cJSON_CreateString(buffer_text(&before.text)));
    json_set_text(item, "newText", buffer_text(&after.text));
    cJSON_AddItemToArray(content, item);
    json_set_text(location, "path", path);
    json_set_integer(location, "line", (int64_t)after.first_line);
    cJSON_AddItemToArray(locations, location);
    buffer_free(&before.text);
    buffer_free(&after.text);
    return is_sound;
}

static bool add_file(const char **at, const char *workspace, cJSON *content, cJSON *locations)
{
    scoped_text before = take_line(at, "--- ");
    scoped_text after = take_line(at, "+++ ");

    if (!before || !after)
        return false;

    const char *name = text_equal(after, NO_FILE) ? before : after;
    scoped_text path = path_normalise(workspace, name);

    if (text_starts_with(name, "~/")) /* The sandbox's home is no folder that the editor has. */
        return false;
    do {
        if (!add_hunk(at, path, text_equal(before, NO_FILE), content, locations))
            return false;
    } while (text_starts_with(*at, "@@"));
    return true;
}

bool diff_to_tool_call(const char *diff, const char *workspace, cJSON *call)
{
    scoped_json content = cJSON_CreateArray();
    scoped_json locations = cJSON_CreateArray();

    while (*diff)
        if (!add_file(&diff, workspace, content, locations))
            return false;
    json_set(call, "content", TAKE(content));
    json_set(call, "locations", TAKE(locations));
    return true;
}
