/* workspace/git/index.h: the list of files that git tracks, read without running git.
 *
 * Distrusts: every byte.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    GIT_SHA1_SIZE = 20,
    GIT_SHA256_SIZE = 32,
};

struct git_tracked {
    const char *path;
    uint32_t mode, stage, size, modified_seconds;
    unsigned char hash[GIT_SHA256_SIZE];
};

typedef void git_index_visitor(void *context, const struct git_tracked *file);

/* These visit entries in order of path, and return false if the index stops making sense. */
bool git_index_parse(FILE *index, size_t hash_size, git_index_visitor *visit, void *context);
bool git_index_read(int handle, size_t hash_size, git_index_visitor *visit, void *context);

/* Even `git status` rewrites an index. This number changes only with what is staged. It is 0 unless the file
 * is an index, and `name` is "index" or "". */
uint64_t git_index_fingerprint(int dir, const char *name);
/* Fingerprints notice the user's changes. They are no defence against a chosen collision. */
void fingerprint_add(uint64_t *fingerprint, const void *bytes, size_t length);

/* Whether the file is the lasting part of a split index, whose time git renews at each use. */
bool git_is_shared_index(const char *path);
