/* libedit waits for keys in the middle of an escape sequence or a search, which the loop must
 * never do. So it runs on a thread that serves as a coroutine: the two threads take turns, and never run at
 * once. It sets the mode of a terminal of its own, and draws into /dev/null. */
#include "frontend/terminal/editor.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>
#include <wchar.h>

#include "common/fd.h"
#include "common/file.h"

#define PASTE_END L"\033[201~"

enum {
    HISTORY_LINES = 1000,
    HISTORY_LINE_MAX = 16 * 1024,
};

struct editor {
    void (*on_line)(void *context, const char *line);
    void *context;
    int history_file; /* For appending, or -1. */
    EditLine *line;
    History *history;
    FILE *nowhere;
    int terminal;

    uv_thread_t thread;
    uv_sem_t editors_turn, callers_turn;
    const char *keys, *keys_end;
    mbstate_t decoding;
    bool discarding, closing, is_pasting;
    bool line_ended;
    char *ended_line;
};

/* ---- On the editor's thread */

static struct editor *editor_of(EditLine *line)
{
    void *editor = NULL;

    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static void yield_to_caller(struct editor *editor)
{
    uv_sem_post(&editor->callers_turn);
    uv_sem_wait(&editor->editors_turn);
}

static int next_key(EditLine *line, wchar_t *ret)
{
    struct editor *editor = editor_of(line);

    while (!editor->discarding) {
        if (editor->keys == editor->keys_end) {
            yield_to_caller(editor);
            continue;
        }

        const size_t decoded = mbrtowc(ret, editor->keys++, 1, &editor->decoding);

        if (decoded == 1)
            return 1;
        if (decoded == (size_t)-1)
            editor->decoding = (mbstate_t){0};
    }
    return 0;
}

static unsigned char insert_line_feed(EditLine *line, UNUSED int key)
{
    return el_winsertstr(line, L"\n") < 0 ? CC_ERROR : CC_REFRESH;
}

/* A backslash before Enter continues the message, for terminals without Alt. */
static unsigned char end_or_continue(EditLine *line, int key)
{
    const LineInfoW *text = el_wline(line);

    if (text->cursor > text->buffer && text->cursor == text->lastchar && text->cursor[-1] == L'\\') {
        el_deletestr(line, 1);
        return insert_line_feed(line, key);
    }
    /* As libedit's own binding does; without it an empty line would read as the end of input. */
    el_cursor(line, (int)(text->lastchar - text->cursor));
    insert_line_feed(line, key);
    return CC_NEWLINE;
}

/* Takes everything up to the terminal's end mark as text, so that a pasted line break sends nothing. */
static unsigned char take_paste(EditLine *line, UNUSED int key)
{
    const size_t mark = wcslen(PASTE_END);
    wchar_t *pasted = NULL;
    size_t count = 0;

    editor_of(line)->is_pasting = true;
    for (wchar_t next = 0, previous = 0; next_key(line, &next) == 1; previous = next) {
        if (next != L'\n' || previous != L'\r')
            *ARRAY_APPEND(pasted, count) = next == L'\r' ? L'\n' : next;
        if (count >= mark && wmemcmp(pasted + count - mark, PASTE_END, mark) == 0) {
            pasted[count - mark] = 0;
            el_winsertstr(line, pasted);
            break;
        }
    }
    editor_of(line)->is_pasting = false;
    free(pasted);
    return CC_REFRESH;
}

static unsigned char end_input_or_delete(EditLine *line, UNUSED int key)
{
    const LineInfoW *text = el_wline(line);

    if (text->lastchar == text->buffer)
        return CC_EOF;
    if (text->cursor < text->lastchar) {
        el_cursor(line, 1);
        el_deletestr(line, 1);
    }
    return CC_REFRESH;
}

static void edit_lines(void *context)
{
    struct editor *editor = context;

    while (!editor->closing) {
        int count = 0;
        const char *line = el_gets(editor->line, &count);

        editor->ended_line =
            line && count > 0 && !editor->discarding ? text_copy_part(line, (size_t)count - 1) : NULL;
        editor->line_ended = !editor->discarding;
        editor->discarding = false;
        if (editor->line_ended)
            yield_to_caller(editor);
    }
    uv_sem_post(&editor->callers_turn);
}

/* ---- On the caller's thread */

static void yield_to_editor(struct editor *editor)
{
    uv_sem_post(&editor->editors_turn);
    uv_sem_wait(&editor->callers_turn);
}

/* The file is in libedit's format. Only whole lines are appended, so sessions can share it. */
static void remember(struct editor *editor, const char *line)
{
    scoped_buffer entry = {0};
    HistEvent event;

    if (!*line || strlen(line) > HISTORY_LINE_MAX || history(editor->history, &event, H_ENTER, line) <= 0)
        return;
    for (const unsigned char *byte = (const unsigned char *)line; *byte; byte++)
        buffer_printf(&entry, *byte <= ' ' || *byte == '\\' ? "\\%03o" : "%c", *byte);
    buffer_add(&entry, "\n");
    if (editor->history_file >= 0)
        fd_write_all(editor->history_file, entry.data, entry.length);
}

void editor_listen(struct editor *editor, void (*on_line)(void *context, const char *line), void *context)
{
    editor->on_line = on_line;
    editor->context = context;
}

void editor_feed(struct editor *editor, const char *bytes, size_t length)
{
    editor->keys = bytes;
    editor->keys_end = bytes + length;
    for (yield_to_editor(editor); editor->line_ended; yield_to_editor(editor)) {
        scoped_text line = TAKE(editor->ended_line);

        editor->line_ended = false;
        if (line)
            remember(editor, line);
        editor->on_line(editor->context, line);
    }
}

size_t editor_text(const struct editor *editor, struct buffer *into)
{
    const LineInfoW *text = el_wline(editor->line);
    size_t before_cursor = 0;

    for (const wchar_t *at = text->buffer; at < text->lastchar; at++) {
        const int length = wctomb(buffer_reserve(into, MB_LEN_MAX), *at);

        buffer_commit(into, length > 0 ? (size_t)length : 0);
        if (at < text->cursor && length > 0)
            before_cursor += (size_t)length;
    }
    return before_cursor;
}

void editor_replace(struct editor *editor, size_t length, const char *text)
{
    scoped_buffer typed = {0};
    const size_t cursor = editor_text(editor, &typed);
    int characters = 0;

    for (size_t at = cursor - length; at < cursor; at++)
        characters += (typed.data[at] & 0xc0) != 0x80;
    el_deletestr(editor->line, characters);
    el_insertstr(editor->line, text);
}

bool editor_is_pasting(const struct editor *editor)
{
    return editor->is_pasting;
}

bool editor_has_vi_keys(const struct editor *editor)
{
    const wchar_t *name = NULL;

    return el_wget(editor->line, EL_EDITOR, &name) == 0 && name && wcscmp(name, L"vi") == 0;
}

void editor_discard_line(struct editor *editor)
{
    editor->discarding = true;
    yield_to_editor(editor);
}

static void bind_keys(EditLine *line, const char *home)
{
    static const char *const bindings[][2] = {
        {"^M", "end-or-continue"},     {"^J", "end-or-continue"},     {"\\e^M", "insert-line-feed"},
        {"\\e[200~", "take-paste"},    {"^D", "end-input-or-delete"}, {"\\e[3~", "ed-delete-next-char"},
        {"^W", "ed-delete-prev-word"}, {"^U", "vi-kill-line-prev"},   {"^R", "em-inc-search-prev"},
        {"\\e[1~", "ed-move-to-beg"},  {"\\e[4~", "ed-move-to-end"},  {"\\e[1;5D", "ed-prev-word"},
        {"\\e[1;5C", "em-next-word"},
    };
    scoped_text own_bindings = text_format("%s/.editrc", home);

    el_set(line, EL_EDITOR, "emacs");
    el_wset(line, EL_ADDFN, L"end-or-continue", L"Send the message", end_or_continue);
    el_wset(line, EL_ADDFN, L"insert-line-feed", L"Start a new line", insert_line_feed);
    el_wset(line, EL_ADDFN, L"take-paste", L"Take pasted text", take_paste);
    el_wset(line, EL_ADDFN, L"end-input-or-delete", L"Leave, or delete a character", end_input_or_delete);
    for (size_t i = 0; i < ARRAY_COUNT(bindings); i++)
        el_set(line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
    el_source(line, own_bindings);
}

static void set_up_libedit(struct editor *editor, const struct editor_spec *spec)
{
    FILE *nowhere = editor->nowhere;
    const int terminal = editor->terminal;
    scoped_text folder = path_parent(spec->history_file);
    HistEvent event;

    editor->history = must_have(history_init());
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, spec->history_file);
    /* Saving drops the oldest lines. */
    if (spec->saves_history && folder_make(AT_FDCWD, folder, 0700, &(struct error){0}) == 0 &&
        history(editor->history, &event, H_SAVE, spec->history_file) >= 0)
        editor->history_file = open(spec->history_file, O_WRONLY | O_APPEND | O_CLOEXEC);
    editor->line = must_have(el_init_fd("postern", nowhere, nowhere, nowhere, terminal, terminal, terminal));
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_HIST, history, editor->history);
    el_wset(editor->line, EL_GETCFN, next_key);
    bind_keys(editor->line, spec->home);
}

int editor_open(const struct editor_spec *spec, struct editor **ret, struct error *err)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* All of Postern's text is UTF-8, whatever the user's locale. */

    scoped_fd terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    FILE *nowhere = terminal < 0 ? NULL : fopen("/dev/null", "r+e");

    if (!nowhere)
        return error_set(err, errno, "start the line editor");

    struct editor *editor = NEW(struct editor);

    *editor = (struct editor){.history_file = -1, .nowhere = nowhere, .terminal = fd_take(&terminal)};
    set_up_libedit(editor, spec);
    if (uv_sem_init(&editor->editors_turn, 0) < 0 || uv_sem_init(&editor->callers_turn, 0) < 0 ||
        uv_thread_create(&editor->thread, edit_lines, editor) < 0)
        must_have(NULL); /* These fail only for want of memory. */
    uv_sem_wait(&editor->callers_turn);
    *ret = editor;
    return 0;
}

void editor_close(struct editor *editor)
{
    editor->closing = true;
    editor_discard_line(editor);
    uv_thread_join(&editor->thread);
    uv_sem_destroy(&editor->editors_turn);
    uv_sem_destroy(&editor->callers_turn);
    el_end(editor->line);
    history_end(editor->history);
    fclose(editor->nowhere);
    close(editor->terminal);
    fd_drop(&editor->history_file);
    free(editor);
}
