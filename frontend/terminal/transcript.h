/* frontend/terminal/transcript.h: events as lines for a person: calls, diffs, asks and notices. The
 * model's prose is left to the front end.
 *
 * Distrusts: every text in an event. What it prints is escaped.
 */
#pragma once

#include "common/buffer.h"
#include "common/json.h"
#include "common/map.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_BAD,
    STYLE_WARNING,
    STYLE_ACCENT,
};

/* Set the first members, and zero the rest. */
struct transcript {
    bool colour;
    bool has_prompt; /* It tells the outcome of what it asks. */
    size_t columns;  /* Commands and output are cut to fit. */

    struct map calls; /* Those that run. */
    struct map ended; /* The labels of those whose results may still come. */
    struct map asks;  /* From an open ask's id to what it is about. */
    char *last_ended; /* The call whose line was printed last. */
};

/* Appends text that is safe to show, in a style. */
PRINTF_LIKE(4, 5)
void transcript_put(const struct transcript *transcript, struct buffer *into, enum style style,
                    const char *format, ...);
/* Appends whole lines for the event, or nothing. */
void transcript_event(struct transcript *transcript, const cJSON *event, struct buffer *into);
/* Appends lines of output or of a diff, indented, and `most` at the most. */
void transcript_lines(const struct transcript *transcript, const char *text, bool is_diff, size_t most,
                      struct buffer *into);
/* Appends a line for each running call, `most` at the most, with `mark` before it and its last output below.
 */
void transcript_running(const struct transcript *transcript, const char *mark, size_t most,
                        struct buffer *into);
/* Appends a line for each call that has turned out slow since the last time. */
void transcript_slow_calls(struct transcript *transcript, struct buffer *into);
void transcript_free(struct transcript *transcript);

bool event_is(const cJSON *event, const char *type);
bool event_is_from_root(const cJSON *event);
