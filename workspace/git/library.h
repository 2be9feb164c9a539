/* workspace/git/library.h: libgit2, loaded on first use, since loading it takes longer than a whole run. */
#pragma once

#include <git2.h>

#include "common/error.h"

#define LIBGIT2_FUNCTIONS(X) \
    X(git_libgit2_init) \
    X(git_odb_open) \
    X(git_odb_free) \
    X(git_odb_hash) \
    X(git_odb_exists) \
    X(git_oid_fromstr) \
    X(git_repository_wrap_odb) \
    X(git_repository_free) \
    X(git_commit_lookup) \
    X(git_commit_free) \
    X(git_commit_tree) \
    X(git_commit_parentcount) \
    X(git_commit_parent_id) \
    X(git_tree_free) \
    X(git_tree_entry_bypath) \
    X(git_tree_entry_id) \
    X(git_tree_entry_filemode) \
    X(git_tree_entry_free) \
    X(git_diff_buffers)

#define LIBGIT2_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */

extern struct libgit2 {
    LIBGIT2_FUNCTIONS(LIBGIT2_MEMBER)
} libgit2;

int libgit2_load(struct error *err);
