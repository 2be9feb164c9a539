/* supervisor/base/refusals.h: what a call was refused, to tell the user or the model when it ends. */
#pragma once

#include "common/map.h"
#include "common/text.h"

/* A zeroed list is empty. It is bounded, and counts repeats. */
struct refusals {
    struct map by_subject;
    size_t left_out;
};

/* `subject` is such as "cdn.example.com:443"; `cure` is the command or flag that would allow it, or NULL. */
void refusals_add(struct refusals *refusals, const char *subject, const char *reason, const char *cure);
/* Appends a sentence for each to `lines`, and empties the list. */
void refusals_drain(struct refusals *refusals, struct strings *lines);
