/* agent/model/conversation.h: history, arranged as every API wants it.
 *
 * Promises: each call has one result, straight after its reply; no text is blank; and reasoning is there
 *           only if this model wrote it and what followed it is there too.
 */
#pragma once

#include "agent/values.h"
#include "common/map.h"

enum entry_kind {
    ENTRY_USER,
    ENTRY_TEXT,
    ENTRY_REASONING,
    ENTRY_CALL,
};

/* Borrows from the history. */
struct entry {
    enum entry_kind kind;
    const char *text;    /* For a call, its arguments. */
    const cJSON *native; /* NULL unless this model wrote it. */
    const char *id, *name, *result;
    const cJSON *images; /* Of the user's words or of a call's result; NULL if there are none. */
    bool failed;
};

/* One message of the user, or the entries of a reply. Never empty. */
struct exchange {
    struct entry *entries;
    size_t count;
};

struct conversation {
    struct exchange *exchanges;
    size_t count;
};

/* `origin` has the provider and model to be asked. Replies whose tag is a key of `refused` lose their native
 * parts, and all do if it is NULL. */
void conversation_read(struct conversation *into, const cJSON *history, const cJSON *origin,
                       const struct map *refused);
void conversation_free(struct conversation *conversation);

/* A call's arguments as an object, which is empty if they are none: servers refuse to read anything else. */
cJSON *entry_arguments(const struct entry *call);
/* Sets the key to a call's arguments as text. */
void entry_set_arguments(const struct entry *call, cJSON *object, const char *key);
/* At least 1 and at most 64 of A-Z, a-z, 0-9, _ and -. The caller owns it. */
char *portable_name(const char *name);
void json_set_portable(cJSON *object, const char *key, const char *name);
