/* workspace/table/patterns.h: the policy's `files` patterns.
 *
 * Pure. Paths are relative to the workspace, and patterns read as in .gitignore.
 */
#pragma once

#include "common/json.h"

struct pattern {
    char *text;           /* As the user wrote it. */
    struct strings names; /* One for each level; "**" stands for any number of levels. */
    char *literal;        /* The path that it names from the top, if it has no wildcard. */
};

struct patterns {
    struct pattern *items;
    size_t count;
};

int patterns_add(struct patterns *patterns, const struct strings *texts, struct error *err);
/* Replaces the patterns with those that the object lists under `key`. */
int patterns_load(struct patterns *patterns, const cJSON *object, const char *key, struct error *err);
void patterns_free(struct patterns *patterns);
bool patterns_match(const struct patterns *patterns, const char *path); /* It, or a folder above it. */
/* Whether a path is hidden, or protected. `except` wins, unless `add` names that very path. */
bool patterns_decide(const struct patterns *add, const struct patterns *except, const char *path,
                     bool built_in);

/* These tell a search whether a match can lie below a folder, and whether one can have this name. */
bool patterns_search_in(const struct patterns *patterns, const char *folder);
bool patterns_search_for(const struct patterns *patterns, const char *name);
