/* frontend/acp/own/transcript.h: a session's events and history, as the updates that an editor shows. */
#pragma once

#include "common/map.h"
#include "frontend/acp/editor/updates.h"

struct transcript {
    const struct editor_link *editor;
    char *session, *workspace; /* The owner's. */
    struct map running;        /* From the id of each tool call that is shown as running, to its agent. */
    bool is_after_message;     /* The next words are another message's, with nothing shown between the two. */
    int64_t replayed_calls;
};

void transcript_event(struct transcript *transcript, const cJSON *event);
void transcript_replay(struct transcript *transcript, const cJSON *items); /* Those of `agent/history`. */
void transcript_free_calls(struct transcript *transcript); /* Shows those that run as failed. */
