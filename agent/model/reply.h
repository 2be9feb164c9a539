/* agent/model/reply.h: one reply, as a provider puts it together from events. Pure, and bounded. */
#pragma once

#include "agent/model/failure.h"
#include "agent/model/model.h"
#include "common/buffer.h"

enum {
    REPLY_BYTES_MAX = 4 * 1024 * 1024,
    REPLY_PARTS_MAX = 1024,
};

enum part_kind {
    PART_TEXT,
    PART_REASONING,
    PART_CALL,
    PART_EXTRA, /* The provider's own; it does not become an item. */
};

struct part {
    enum part_kind kind;
    int64_t index; /* What the provider's events call it, or -1. */
    struct buffer id, name;
    struct buffer text; /* For a call, its arguments. */
    cJSON *native;      /* An object: what the API wants back beside the above. */
};

/* A zeroed reply is empty. */
struct reply {
    struct part *parts;
    size_t part_count;
    size_t bytes;
    struct buffer new_text, new_reasoning; /* Deltas that the owner has not taken yet. */

    bool may_end; /* It is whole if the body ends here. */
    bool ended;   /* Its terminal event has come, or it has failed. */
    enum model_outcome outcome;
    const char *cut_short_by; /* For MODEL_TRUNCATED. */
    struct failure failure;
    struct model_usage usage;
    int64_t uncached_tokens, cache_write_tokens; /* Messages counts the input in three parts. */
};

/* The part is valid until the next one is added. */
struct part *reply_add(struct reply *reply, enum part_kind kind, int64_t index);
/* The newest part of that kind, or NULL. */
struct part *reply_newest(const struct reply *reply, enum part_kind kind);
/* Appends to the part's text, and to the deltas. NULL appends nothing. */
void reply_append(struct reply *reply, struct part *part, const char *text);
/* Copies a value into the part's native object. NULL sets nothing. */
void reply_keep(struct reply *reply, struct part *part, const char *key, const cJSON *value);
/* Sets a part's id or name. Neither NULL nor "" replaces one. */
void reply_label(struct reply *reply, struct buffer *label, const char *text);
void reply_truncate(struct reply *reply, const char *cause);
void reply_fail(struct reply *reply, const cJSON *error);
bool reply_is_too_large(const struct reply *reply);

/* The history items of a reply that has ended. Each "native" gets the members of `origin`. */
cJSON *reply_items(const struct reply *reply, const cJSON *origin, const cJSON *history);
void reply_free(struct reply *reply);
