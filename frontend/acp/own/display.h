/* frontend/acp/own/display.h: a session's events and history, as the updates that an editor shows. */
#pragma once

#include "common/map.h"
#include "frontend/acp/editor/updates.h"

struct display {
    const struct editor_link *editor;
    char *session, *workspace; /* The owner's. */
    struct map running;        /* From the id of each tool call that is shown as running, to its agent. */
    bool is_after_message;     /* The next words are another message's, with nothing shown between the two. */
    int64_t replayed_calls;
};

void display_event(struct display *display, const cJSON *event);
void display_replay(struct display *display, const cJSON *items); /* Those of `agent/history`. */
void display_fail_calls(struct display *display);                 /* Shows those that run as failed. */
