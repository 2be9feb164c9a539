/* common/file.h: paths and whole files. `dir` is a folder's descriptor, or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/text.h"

/* Reads a regular file or a pipe that has a writer. Fails with -EFBIG, naming the limit, past `limit`. */
int file_read(int dir, const char *path, size_t limit, struct buffer *into, struct error *err);
/* Replaces a file, durably: after a crash it is the old one or the new one. */
int file_replace(int dir, const char *path, const void *bytes, size_t length, mode_t mode, struct error *err);
/* Makes a folder and any missing parents. */
int folder_make(int dir, const char *path, mode_t mode, struct error *err);

/* For paths nobody trusts: opens beneath `root` and through no symlink. Returns a descriptor or -errno. */
int open_beneath(int root, const char *path, int flags, mode_t mode);

/* Whether `path` is `folder` or lies below it. Both are absolute and free of "." and "..". */
bool path_is_within(const char *path, const char *folder);
/* The first of the folders that the path is within, or NULL. */
const char *path_holder(const char *path, const struct strings *folders);
/* Absolute, with "." and ".." worked out by the text alone. The caller owns it. */
char *path_normalise(const char *base, const char *path);
/* The folder that holds `path`: "." if it names none. The caller owns it. */
char *path_parent(const char *path);

/* Resolves the links in as much of the path as exists, so that it compares with real paths. The caller owns
 * it. */
char *path_real(const char *path);

/* The real path of the running executable, as it was when first asked for. */
const char *program_path(void);
/* The path of a helper program, found relative to the running executable. The caller owns it. */
char *libexec_path(const char *name);
char *path_join(const char *folder, const char *name); /* `folder` may be "" or "/". */
/* The rest of the path: "" for the folder itself, NULL if it lies outside. */
const char *path_below(const char *path, const char *folder);
const char *path_name(const char *path);
