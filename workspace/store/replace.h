/* workspace/store/replace.h: single changes to a place, each recorded before it is made, and none judged.
 *
 * Each refreshes the place's stamp, and returns 0 or a negative errno.
 */
#pragma once

#include "workspace/store/recorder.h"

/* Puts a copy of a file or link there in one step. `original` is a stamp that the content is known by, or
 * NULL. */
int replace_with_copy(struct recorder *recorder, struct place *place, int source,
                      const struct stamp *original);
/* The same for a file in the undo folder, which is linked if it can be, and gets the original's mode and
 * time. */
int replace_with_kept(struct recorder *recorder, struct place *place, const char *kept,
                      const struct stamp *original);
/* The same, but the file that is there stays and is written. */
int overwrite_with_kept(struct recorder *recorder, struct place *place, const char *kept,
                        const struct stamp *original);
int remove_recorded(struct recorder *recorder, struct place *place); /* A folder must be empty. */
int mkdir_recorded(struct recorder *recorder, struct place *place, mode_t mode);
int chmod_recorded(struct recorder *recorder, struct place *place, mode_t mode);
/* Of a folder. `from` and `to` are as for attributes_change. */
int change_attributes_recorded(struct recorder *recorder, struct place *place, const char *from,
                               const char *to);
/* Records a file and keeps its content, for a write that must stay on its inode. */
int keep_before_write(struct recorder *recorder, const struct place *place);
/* Makes a file safe to change in place: kept, and with an inode that no other name shares. */
int prepare_for_writing(struct recorder *recorder, struct place *place, bool truncates);
/* For a change of mode, time or attributes, which would reach the file's other names too. */
int detach_other_links(struct recorder *recorder, struct place *place);
