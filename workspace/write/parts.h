/* workspace/write/parts.h: what the files of this folder share.
 *
 *   writer.c    opening, pausing and finishing; what must happen before a name is made
 *   calls.c     one function for each thing that a command does
 *   rename.c    renames, and folders that are judged whole
 *   judge.c     whether content reaches the host
 *   private.c   private versions, their placeholders and their mounts
 */
#pragma once

#include "workspace/write/writer.h"

struct private_mount {
    bool is_mounted;
    bool is_pending;     /* It was opened for writing, and has not been judged since. */
    bool is_quarantined; /* It is in quarantine. */
    bool is_removed;     /* It stands for a file that the sandbox has removed. */
    bool is_over_mask;   /* It lies on the stand-in of a file with secrets, which must never be unmounted. */
    bool is_throwaway;   /* That file is hidden whole, so this one never lands. */
};

enum view_kind {
    VIEW_HOST,    /* The sandbox sees the host's file, or nothing. */
    VIEW_PRIVATE, /* A private version. */
    VIEW_MASKED,  /* A stand-in, or some other mount that is not the writer's to take away. */
};

/* May refresh the place, where a private version has been overtaken by the user's. */
enum view_kind private_classify(struct writer *writer, struct place *place);
bool private_is_removed(const struct writer *writer, const char *path);
bool private_is_stand_in(const struct writer *writer, const char *path); /* For a removed hidden file. */
/* Makes `source` the sandbox's version. With a `reason`, it is in quarantine. */
int private_show(struct writer *writer, const char *path, int source, const char *reason, bool removed);
/* Lets a private version lie on a stand-in. Fails unless the survey said that this one may be rewritten. */
int private_adopt_mask(struct writer *writer, const char *path);
/* Gives a place a private version to write, and refreshes it. `source` is negative to keep what is seen. */
int private_begin(struct writer *writer, struct place *place, int source, const struct verdict *verdict);
/* A handle of the private version at a place. Fails with -ESTALE if the host has just replaced the file under
 * it, which takes the mount away. */
int private_handle(const struct writer *writer, const struct place *place);
int private_unmount(struct writer *writer, const char *path);
int private_unmask(struct writer *writer, const char *path); /* Takes every mount off it, stand-ins too. */
/* Removes the file under a stand-in, and the stand-in with it. */
int private_remove_covered(struct writer *writer, struct place *place);
int private_discard(struct writer *writer, const char *path);
/* At a checkpoint, drops those that have passed. At the end, takes all mounts and placeholders away. */
void private_tidy(struct writer *writer, bool is_last);

/* Lands the content if it passes, and quarantines it if not. */
int judge_and_land(struct writer *writer, const char *path, int source, bool stays_shown);
void judge_note_departure(struct writer *writer, const char *path, const struct stamp *stamp);
/* Git and installers remove a file before they write it anew. If the new one is to be a private version, the
 * host gets the old one back. */
void judge_note_removal(struct writer *writer, const char *path, const struct verdict *verdict);
int judge_undo_removal(struct writer *writer, const char *path);
void judge_forget_removals(struct writer *writer);
int judge_note_branches(struct writer *writer, const char *path, const struct verdict *verdict);

/* Judges a place at which a file of this type is to be, and readies the journal and the folder around it. */
int writer_prepare(struct writer *writer, struct place *place, mode_t type, struct verdict *ret);
/* Fails unless the command may take the place's file away. */
int writer_check_removal(struct writer *writer, struct place *place, enum view_kind view,
                         struct verdict *ret);
bool writer_may_hide(const struct writer *writer, const char *path); /* By its name. */
void writer_note_closed_pipe(struct writer *writer, const char *path);
void writer_note_made(struct writer *writer, const char *path);

/* Judges anew all that is in a folder, before a change that makes git or another tool read it. */
int rejudge_folder(struct writer *writer, const char *folder, const char *completing);
