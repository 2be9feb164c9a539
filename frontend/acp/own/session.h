/* frontend/acp/own/session.h: one of the editor's sessions, which is one `postern serve`. */
#pragma once

#include <sys/queue.h>

#include "frontend/acp/editor/asks.h"
#include "frontend/acp/own/display.h"

#define MODE_DEFAULT "default"
#define MODE_PLAN "plan"

struct prompt;

struct session {
    struct display display; /* It has the editor, the id and the workspace. */
    struct asks asks;
    struct rpc *serve; /* NULL once it has been told to end. */
    bool plan;         /* For the next turn. */
    LIST_ENTRY(session) link;

    /* session.c */
    int socket;
    struct child_log *log;
    struct timer *closer;
    struct rpc_request *opening, *closing; /* Each is NULL unless it waits. */
    cJSON *answered; /* The asks whose answers `serve` has yet to take, which it does in order. */
    bool is_loaded, replays, is_ending;
    void (*on_gone)(struct session *session);

    /* turn.c */
    LIST_HEAD(, prompt) prompts;
    bool is_working;
    const char *stop_reason; /* Of the root's last turn. Static. */
};

/* ---- session.c */

struct session_spec {
    const struct editor_link *editor;
    const char *cwd;
    const char *resume;       /* Or NULL. */
    const cJSON *mcp_servers; /* As in a policy, or NULL. */
    bool replays;             /* The editor is sent the history before the reply. */
    /* Its process has ended, and its requests have been answered. The session is freed after this. */
    void (*on_gone)(struct session *session);
};

/* Settles the request, now or later. Returns NULL if nothing was started. */
struct session *session_start(const struct session_spec *spec, struct rpc_request *request);
/* Answers a request to load a session that is open already. */
void session_reopen(struct session *session, struct rpc_request *request, bool replays);
/* Cancels what runs, and lets the process end. `request`, which may be NULL, is answered once it has. */
void session_end(struct session *session, struct rpc_request *request);

/* ---- turn.c */

void turn_prompt(struct session *session, struct rpc_request *request, const cJSON *params);
void turn_cancel(struct session *session);
void turn_follow_event(struct session *session, const cJSON *event);
void turn_fail_prompts(struct session *session, const char *why); /* Once `serve` is closed. */
cJSON *turn_commands(void); /* The slash commands, for the editor's menu. */
