/* @path in a message. Both the names and the files are read inside the sandbox, so what it hides stays
 * hidden. */
#include <string.h>

#include "common/file.h"
#include "frontend/conversation/parts.h"
#include "frontend/frontend.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/editor.h"

#define BLANKS " \t\n"

enum {
    MENTIONS_MAX = 20,
    CANDIDATES_SHOWN = 12,
};

/* A message whose files are being read. */
struct message_draft {
    char *text;
    struct strings paths;
    size_t read_count;
    cJSON *attachments;
    struct tool_run *run;
};

static struct tool_run *start_tool(struct conversation *conversation, const char *tool,
                                   const cJSON *arguments, tool_done_handler *on_done)
{
    scoped_strings environments = {0};

    strings_add(&environments, "main");
    return tools_start(conversation->driver->tools,
                       &(struct tool_request){.origin = {.id = "mention", .tool = tool},
                                              .arguments = arguments,
                                              .environments = &environments,
                                              .plan = true,
                                              .whole_file = !tools_has(tool)},
                       on_done, conversation);
}

/* A space within a word has a backslash before it. Returns the word's length. */
static size_t read_word(const char *text, struct buffer *into)
{
    const char *at = text;

    for (; *at && !strchr(BLANKS, *at); at++) {
        at += at[0] == '\\' && at[1] == ' ';
        buffer_append(into, at, 1);
    }
    return (size_t)(at - text);
}

/* ---- Completing */

/* The path that ends at the cursor, or NULL. *ret_length is how many bytes it takes in the line. */
static char *path_before_cursor(const struct conversation *conversation, size_t *ret_length)
{
    scoped_buffer typed = {0};
    const size_t cursor = editor_text(conversation->editor, &typed);

    buffer_truncate(&typed, cursor);
    for (size_t at = 0, length; at < cursor; at += length ? length : 1) {
        scoped_buffer word = {0};

        length = read_word(typed.data + at, &word);
        if (at + length == cursor && typed.data[at] == '@') {
            *ret_length = length - 1;
            return text_copy(buffer_text(&word) + 1);
        }
    }
    return NULL;
}

static size_t shared_length(const struct strings *paths)
{
    size_t length = strlen(paths->items[0]);

    for (size_t i = 1; i < paths->count; i++)
        while (strncmp(paths->items[0], paths->items[i], length) != 0)
            length--;
    return utf8_valid_length(paths->items[0], length);
}

static void fill_in(struct conversation *conversation, const struct strings *paths, size_t typed_length)
{
    const char *first = paths->items[0];
    scoped_text shared = text_copy_part(first, shared_length(paths));
    scoped_buffer word = {0};

    if (paths->count > 1 && !text_starts_with(shared, conversation->completed_word))
        return;
    for (const char *at = shared; *at; at++)
        buffer_printf(&word, *at == ' ' ? "\\%c" : "%c", *at);
    if (paths->count == 1 && !text_ends_with(first, "/"))
        buffer_add(&word, " ");
    editor_replace(conversation->editor, typed_length, buffer_text(&word));
}

static char *list_candidates(const struct strings *paths)
{
    const size_t shown = paths->count < CANDIDATES_SHOWN ? paths->count : CANDIDATES_SHOWN;
    scoped_text joined = strings_join(&(struct strings){paths->items, shown}, "  ");
    scoped_text safe = text_escape(joined);

    if (paths->count == 0)
        return text_copy("no such file");
    return paths->count == 1 ? NULL : text_format("%s%s", safe, shown < paths->count ? "  …" : "");
}

static void on_paths(void *context, const struct tool_result *result)
{
    struct conversation *conversation = context;
    scoped_json listing = NULL;
    scoped_strings paths = {0};
    size_t typed_length = 0;
    scoped_text typed = path_before_cursor(conversation, &typed_length);

    conversation->completion = NULL;
    if (result->failed || !text_equal(typed, conversation->completed_word) ||
        json_parse(buffer_text(result->bytes), result->bytes->length, &listing, &(struct error){0}) < 0)
        return;
    json_get_strings(listing, "paths", &paths);
    if (paths.count > 0)
        fill_in(conversation, &paths, typed_length);
    free(conversation->candidates);
    conversation->candidates = list_candidates(&paths);
    console_refresh(conversation->view.console);
}

bool mentions_complete(struct conversation *conversation)
{
    scoped_text typed = path_before_cursor(conversation, &(size_t){0});
    scoped_json arguments = cJSON_CreateObject();

    if (!typed || strlen(typed) > PATH_BYTES_MAX)
        return false;
    if (conversation->completion)
        tool_run_cancel(conversation->completion, CALL_CANCELLED);
    json_set_text(arguments, "path", typed);
    json_set_text(arguments, "folder", driver_user_folder());
    free(conversation->completed_word);
    conversation->completed_word = TAKE(typed);
    conversation->completion = start_tool(conversation, PATHS_TOOL, arguments, on_paths);
    return true;
}

/* ---- Attaching */

static void find_mentions(struct conversation *conversation, const char *text, struct strings *into)
{
    for (size_t length; *text; text += length ? length : 1) {
        scoped_buffer word = {0};

        length = read_word(text, &word);
        while (word.length > 0 && strchr(".,;:!?)", word.data[word.length - 1]))
            buffer_truncate(&word, word.length - 1);
        if (*text != '@' || word.length < 2 || word.length > PATH_BYTES_MAX ||
            strings_contain(into, word.data + 1))
            continue;
        if (into->count == MENTIONS_MAX) {
            view_say(&conversation->view, STYLE_WARNING, "• only the first %d @paths are attached",
                     MENTIONS_MAX);
            return;
        }
        strings_add(into, word.data + 1);
    }
}

static void draft_drop(struct conversation *conversation)
{
    struct message_draft *draft = TAKE(conversation->draft);

    strings_free(&draft->paths);
    cJSON_Delete(draft->attachments);
    free(draft->text);
    free(draft);
    conversation_release(conversation);
}

/* As the model's tools name it. */
static char *path_for_model(const char *typed)
{
    const char *below = path_below(driver_user_folder(), json_text(session_facts(), "workspace"));

    return *typed == '/' || *typed == '~' ? text_copy(typed) : path_join(below, typed);
}

static void read_next(struct conversation *conversation);

static void on_read(void *context, const struct tool_result *result)
{
    struct conversation *conversation = context;
    struct message_draft *draft = conversation->draft;
    const char *typed = draft->paths.items[draft->read_count++];
    scoped_text path = path_for_model(typed);
    scoped_text first_line = text_copy_part(result->text, strcspn(result->text, "\n"));

    draft->run = NULL;
    if (!result->failed) {
        cJSON *attachment = cJSON_CreateObject();

        json_set_text(attachment, "name", path);
        json_set_text(attachment, result->image ? "data" : "text",
                      json_text_or(result->image, "data", result->text));
        cJSON_AddItemToArray(draft->attachments, attachment);
        view_say(&conversation->view, STYLE_DIM, "• attached %s", path);
    } else if (strpbrk(typed, "./") ||
               !strstr(first_line, "No such file")) { /* Else it is a name or a decorator. */
        view_say(&conversation->view, STYLE_WARNING, "• not attached: %s",
                 first_line + (text_starts_with(first_line, "Error: ") ? strlen("Error: ") : 0));
    }
    read_next(conversation);
}

static void read_next(struct conversation *conversation)
{
    struct message_draft *draft = conversation->draft;

    if (draft->read_count == draft->paths.count) {
        conversation_submit(conversation, draft->text, TAKE(draft->attachments));
        draft_drop(conversation);
        return;
    }

    scoped_text path = path_for_model(draft->paths.items[draft->read_count]);
    scoped_json arguments = cJSON_CreateObject();

    json_set_text(arguments, "path", path);
    draft->run = start_tool(conversation, "read_file", arguments, on_read);
}

void mentions_submit(struct conversation *conversation, const char *text)
{
    struct message_draft *draft = conversation->draft = NEW(struct message_draft);

    draft->text = text_copy(text);
    draft->attachments = cJSON_CreateArray();
    find_mentions(conversation, text, &draft->paths);
    conversation_hold(conversation);
    read_next(conversation);
}

void mentions_cancel(struct conversation *conversation)
{
    if (!conversation->draft)
        return;
    tool_run_cancel(conversation->draft->run, CALL_CANCELLED);
    view_say(&conversation->view, STYLE_WARNING, "• not sent; the Up key brings it back");
    draft_drop(conversation);
}

void mentions_close(struct conversation *conversation)
{
    if (conversation->draft)
        draft_drop(conversation);
    free(conversation->completed_word);
    free(conversation->candidates);
}
