/* frontend/conversation/parts.h: what the files of the conversation share. terminal/view.h has its looks. */
#pragma once

#include "frontend/driver/actions.h"
#include "frontend/driver/parts.h"
#include "frontend/terminal/view.h"

struct conversation {
    struct driver *driver;
    struct view view;
    struct editor *editor;
    struct timer *tick;
    cJSON *settings; /* model and plan, as the next turn will have them. */
    bool settings_changed;
    bool ready, busy, cancelling, leaving;
    int turns_open; /* The agent stays busy for a moment after the last, to sync its journal. */
    uint64_t busy_since_ms;
    int64_t context_percent;

    /* Lines are carried out in order, so these wait while the session starts or `is_held`. */
    cJSON *waiting_lines;
    bool is_held;

    /* keys.c */
    bool interrupted_while_idle; /* The last key was a Ctrl-C with nothing to cancel. */
    bool holds_escape;
    struct timer *escape_timer;

    /* commands.c and resume.c */
    enum action_kind action;
    struct cli_run *listing;
    char *wanted_session;
    bool has_next_session;

    /* mentions.c */
    struct tool_run *completion;
    char *completed_word, *candidates;
    struct message_draft *draft;
};

/* ---- conversation.c */

/* Later lines wait from the first of these to the second. */
void conversation_hold(struct conversation *conversation);
void conversation_release(struct conversation *conversation);
void conversation_submit(struct conversation *conversation, const char *text,
                         cJSON *attachments); /* Takes them. */
bool conversation_was_accepted(struct conversation *conversation, const struct agent_reply *reply);
void conversation_leave(struct conversation *conversation);

/* ---- commands.c */

bool commands_run(struct conversation *conversation, const char *line); /* False if the line is a message. */
/* The help for the first command that begins with what has been typed, which the caller owns, or NULL.
 * *ret_rest is what is left of its name. */
char *commands_suggest(const struct conversation *conversation, const char **ret_rest);

/* ---- resume.c */

void resume_session(struct conversation *conversation, const char *name);

/* ---- keys.c. The context is the conversation. */

void keys_take(void *context, const char *bytes, size_t length);
void keys_interrupt(void *context);
void keys_escape_alone(void *context);

/* ---- mentions.c: @path */

bool mentions_complete(struct conversation *conversation); /* False unless the cursor is at the end of one. */
void mentions_submit(struct conversation *conversation, const char *text);
void mentions_cancel(struct conversation *conversation);
void mentions_close(struct conversation *conversation); /* Once the driver has ended every tool. */
