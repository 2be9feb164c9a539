/* common/git_push.h: what a push would change, read from the commands that git sends to receive-pack.
 *
 * Distrusts: all of its input. A commit counts only under the name that its own bytes hash to.
 */
#pragma once

#include <sys/types.h>

#include "common/json.h"
#include "common/map.h"

enum {
    GIT_PUSH_REFS_MAX = 1000,
    GIT_PUSH_BYTES_MAX = 1024 * 1024, /* Of the commands. */
    GIT_ID_SIZE = 65,
};

struct git_update {
    char old[GIT_ID_SIZE], new[GIT_ID_SIZE];
    char *ref;
};

/* A zeroed one is empty. */
struct git_push {
    struct git_update *updates;
    size_t count;
    struct map parents; /* For each commit that was added, a struct strings. */
};

/* Reads the commands at the start of `bytes`, in place of any that it had. Returns their length with the
 * flush that ends them, or 0 if more bytes are needed. Signed pushes and push options are refused. */
ssize_t git_push_parse(struct git_push *push, const char *bytes, size_t length, struct error *err);
/* Adds a commit's content, as evidence that an update loses nothing. Call it after git_push_parse. */
void git_push_add_commit(struct git_push *push, const char *content, size_t length);
/* [{name, change}], which the caller owns. A change is "created", "deleted", "updated" if the added commits
 * lead from a branch's new commit to its old one, and otherwise "forced". */
cJSON *git_push_refs(const struct git_push *push);
bool git_id_is_null(const char *id);
void git_push_free(struct git_push *push);
#define scoped_git_push SCOPED(git_push_free) struct git_push
