/* workspace/files/stamp.h: what tells one state of a file from another.
 *
 * Stamps are only ever compared for equality, so a clock that steps changes no result.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/buffer.h"

enum {
    STAMP_KEY_SIZE = 2 * 16 + 2,
    PLACEHOLDER_SECONDS = 1,
};

/* Tells a file from one that has taken its place, even under the same number. */
struct file_id {
    uint64_t device, inode, born;
};

/* A zeroed stamp stands for no file. Of `id`, only the inode is stored. */
struct stamp {
    mode_t mode;
    unsigned links;
    uid_t user;
    gid_t group;
    struct file_id id;
    uint64_t size, modified, changed;
    uint64_t mount;
    bool is_mount_point;
};

/* Of a link itself. `name` may be "". A missing file is no error. Returns 0 or a negative errno. */
int stamp_take(int dir, const char *name, struct stamp *ret);
bool stamp_is_same_file(const struct stamp *a, const struct stamp *b);
/* Whether a rename, a new link or a change of mode is all that can have happened. */
bool stamp_has_same_bytes(const struct stamp *a, const struct stamp *b);
struct timespec stamp_modified(const struct stamp *stamp);

/* Gives a file, or a link itself, the stamp's time of modification. `name` may be "". */
void stamp_apply_time(const struct stamp *stamp, int dir, const char *name);
/* A name for this state of the file. Any change to the file gives it another. */
void stamp_key(const struct stamp *stamp, char into[STAMP_KEY_SIZE]);

/* A placeholder is the empty file that a private version is mounted on. Its time marks it, so one that the
 * user writes to becomes the user's. */
bool stamp_is_placeholder(const struct stamp *stamp);
bool stamp_is_real(const struct stamp *stamp); /* Something is there, and it is no placeholder. */
bool stamp_is_file(const struct stamp *stamp); /* Something is there, and it is no folder. */

/* In lines of text, each number is hexadecimal and followed by a space. Parsing moves *text past it. */
void number_print(struct buffer *into, uint64_t number);
bool number_parse(char **text, uint64_t *ret);
void stamp_print(struct buffer *into, const struct stamp *stamp);
bool stamp_parse(char **text, struct stamp *ret);
