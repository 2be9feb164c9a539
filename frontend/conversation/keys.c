/* The keys that are not the line editor's. */
#include <string.h>
#include <sys/ttydefaults.h>

#include "common/loop.h"
#include "frontend/conversation/parts.h"
#include "frontend/supervisor/link.h"
#include "frontend/terminal/console.h"
#include "frontend/terminal/editor.h"

#define ESCAPE '\033'

enum {
    ESCAPE_WAIT_MS = 50 /* The rest of a key's sequence comes sooner than this. */
};

/* Returns whether anything was running. */
static bool cancel(struct conversation *conversation)
{
    if (conversation->is_held) {
        cJSON_Delete(conversation->waiting_lines);
        conversation->waiting_lines = cJSON_CreateArray();
        mentions_cancel(conversation);
        driver_cancel_action(conversation->driver);
    } else if (conversation->busy) {
        conversation->cancelling = true;
        driver_request(conversation->driver, "cancel", NULL, NULL, NULL);
    } else {
        return false;
    }
    console_refresh(conversation->view.console);
    return true;
}

void keys_interrupt(void *context)
{
    struct conversation *conversation = context;
    scoped_buffer typed = {0};

    if (cancel(conversation))
        return;
    editor_text(conversation->editor, &typed);
    if (conversation->interrupted_while_idle) {
        conversation_leave(conversation);
    } else {
        conversation->interrupted_while_idle = typed.length == 0;
        editor_discard_line(conversation->editor);
    }
    console_refresh(conversation->view.console);
}

/* Emacs's bindings would take one Esc too many for Meta, and swallow the next letter. */
void keys_escape_alone(void *context)
{
    struct conversation *conversation = context;

    conversation->holds_escape = false;
    if (!cancel(conversation) && editor_has_vi_keys(conversation->editor))
        editor_feed(conversation->editor, &(char){ESCAPE}, 1);
    console_refresh(conversation->view.console);
}

static void complete(struct conversation *conversation)
{
    const char *rest = "\t";
    UNUSED scoped_text help = commands_suggest(conversation, &rest);

    if (editor_is_pasting(conversation->editor))
        editor_feed(conversation->editor, "\t", 1);
    else if (!mentions_complete(conversation))
        editor_feed(conversation->editor, rest, strlen(rest));
}

static void take_special_key(struct conversation *conversation, char key)
{
    if (key == CTRL('c'))
        keys_interrupt(conversation);
    else if (key == CTRL('z'))
        supervisor_tell(json_typed("stop"));
    else if (key == CTRL('l'))
        console_clear(conversation->view.console);
    else
        complete(conversation);
}

static void take_key(struct conversation *conversation, char key)
{
    static const char special[] = {CTRL('c'), CTRL('z'), CTRL('l'), '\t'};

    if (conversation->holds_escape && key == ESCAPE)
        keys_escape_alone(conversation);
    if (conversation->holds_escape)
        editor_feed(conversation->editor, &(char){ESCAPE}, 1);
    conversation->holds_escape = key == ESCAPE;
    if (memchr(special, key, sizeof special))
        take_special_key(conversation, key);
    else if (key != ESCAPE)
        editor_feed(conversation->editor, &key, 1);
}

void keys_take(void *context, const char *bytes, size_t length)
{
    struct conversation *conversation = context;

    pointer_drop(&conversation->candidates);
    for (size_t at = 0, plain; at < length; at += plain ? plain : 1) {
        for (plain = 0;
             !conversation->holds_escape && at + plain < length && (unsigned char)bytes[at + plain] >= ' ';)
            plain++;
        if (bytes[at] != CTRL('c'))
            conversation->interrupted_while_idle = false;
        if (plain > 0)
            editor_feed(conversation->editor, bytes + at, plain);
        else
            take_key(conversation, bytes[at]);
    }
    if (conversation->holds_escape && !editor_is_pasting(conversation->editor))
        timer_start(conversation->escape_timer, ESCAPE_WAIT_MS);
    else
        timer_stop(conversation->escape_timer);
    console_refresh(conversation->view.console);
}
