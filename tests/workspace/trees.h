/* tests/workspace/trees.h: a tree of files, edits of every kind to it, and ways to interrupt a command. */
#pragma once

#include "tests/workspace/inside.h"

/* Scripts. The first commits some files, and the second changes them. */
extern const char TREE_FILES[], TREE_EDITS[];
/* A script that prints each name, type, mode, link and checksum outside .git. */
extern const char TREE_LISTING[];

const char *tree_listing(void);
const char *tree_listing_with_git(void);

/* Runs a script in a sandbox with these options, asserts status 0, and returns stdout. */
const char *tree_change(const char *options, const char *script);

/* Kills `postern ARGUMENTS` just before its Nth change to a file. Returns false if it made fewer. */
bool postern_killed_at(int point, const char *arguments);

/* Moves the home, with the workspace and Postern's state, to a small disk, which only scripts can see. */
void small_disk_mount(void);
void small_disk_fill(int free_kb);
void small_disk_empty(void);

/* Copies a file of tests/samples, with this workspace in place of the one that it names. */
void sample_copy(const char *name, const char *path);
