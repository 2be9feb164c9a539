/* policy/file/layer.h: building a policy from layers, each adding to the one before.
 *
 * Distrusts: a layer that is not `trusted`. It can only tighten; the rest of it is checked, then set aside.
 * Promises:  after the system's layer, a value that would loosen what that has locked is a fault, and has no
 *            effect.
 */
#pragma once

#include "common/json.h"
#include "policy/file/diagnostics.h"
#include "policy/policy.h"

struct layer {
    const char *name; /* The file's path, or the flag. */
    bool trusted;
    const char *home;   /* What ~ stands for. */
    const char *folder; /* Where relative paths start. */
    bool is_system;     /* Only this one may lock keys. It comes first. */
};

/* What a policy's owners expect of it. */
struct policy_test {
    struct host host;
    uint16_t port;
    enum verdict expect;
    char *program, *origin; /* The program may be NULL. */
};

struct draft {
    struct policy *policy;
    struct policy *ignored;  /* What untrusted layers would have loosened. */
    struct policy *refused;  /* What trusted layers would have loosened, had it not been locked. */
    struct strings locking;  /* The keys that are locked once the system's layer has been read. */
    const char *system_name; /* Borrowed from that layer. */
    enum network_default system_default;
    bool system_narrows; /* The system's layer has an allow with methods or paths. */
    struct policy_test *tests;
    size_t test_count;
    struct diagnostics diagnostics;
    struct policy_limits default_limits; /* What holds where no layer sets a limit; 0 for none. */
    struct map positions;                /* Of values that a later layer may replace. */
};

void draft_init(struct draft *draft);
void draft_free(struct draft *draft);
#define scoped_draft SCOPED(draft_free) struct draft

/* Faults go to draft->diagnostics. Returns false for a text that holds nothing but space and comments. */
bool draft_add_text(struct draft *draft, const struct layer *layer, const char *text, size_t length);
/* Adds {section: {key: value}}, as a flag does. Takes value. */
void draft_add_value(struct draft *draft, const struct layer *layer, const char *section, const char *key,
                     cJSON *value);
/* Adds a file that another process has parsed. Each piece is {line, policy}, a policy with a single value, or
 * is {set_aside}, the name of a key that was left out. */
void draft_add_pieces(struct draft *draft, const struct layer *layer, const cJSON *pieces);
/* Adds the warnings that need every layer. Nothing may be added afterwards. */
void draft_finish(struct draft *draft);
