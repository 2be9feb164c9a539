/* frontend/acp/editor/asks.h: the asks of one of Postern's sessions, as the editor's permission requests. */
#pragma once

#include "common/map.h"
#include "frontend/acp/editor/updates.h"

/* Set all but `open`. For each ask one of the handlers runs, once, unless the ask closes first. */
struct asks {
    const struct editor_link *editor;
    void (*on_answer)(void *context, const char *ask, const char *decision, const char *scope);
    void (*on_no_answer)(void *context, const char *ask, const char *reason);
    void *context;
    struct map open; /* By ask. */
};

/* `ask` is the supervisor's message of that name. It appears in that session of the editor. */
void asks_show(struct asks *asks, const char *session, const cJSON *ask);
void asks_close(struct asks *asks, const cJSON *record); /* For each `ask.close` record. */
void asks_free(struct asks *asks); /* Takes those that are open off the editor's screen. */
