/* workspace/store/touched.h: what the three parts of the recorder share.
 *
 *   recorder.c   notes each path, and keeps its content, before a change
 *   seal.c       stamps what the changes left, at a checkpoint and at the end
 *   resume.c     rebuilds a recorder from the journal of a writer that died
 */
#pragma once

#include "workspace/store/recorder.h"

#define KEPT_DRAFT "draft"
#define ANY_TIME UINT64_MAX

struct touched_path {
    uint64_t tick, interruptions;
    struct file_id now; /* The file that the last change left there. Zeroed for none. */
};

struct touched_file {
    struct stamp first;                        /* Zeroed for a new file. */
    uint64_t changed, modified, interruptions; /* When the file was last seen. */
    bool is_kept, is_written;
};

void line_begin(struct buffer *lines, enum journal_line kind);
void line_add_same(struct buffer *lines, const struct stamp *a, const struct stamp *b);
void line_add_attributes(struct buffer *lines, enum journal_line kind, uint64_t tick, int folder);
void line_add_foreign(struct buffer *lines, uint64_t tick, uint64_t sealed);
int recorder_append(struct recorder *recorder, const struct buffer *lines);
struct touched_file *touched_find(const struct recorder *recorder, const struct stamp *stamp);
struct touched_file *touched_add(struct recorder *recorder, const struct stamp *stamp,
                                 const struct stamp *first);
struct touched_file *touched_find_anew(struct recorder *recorder, const struct stamp *stamp);
void touched_add_path(struct recorder *recorder, const char *path, uint64_t tick, struct file_id now);
