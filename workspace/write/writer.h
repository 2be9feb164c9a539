/* workspace/write/writer.h: changes to the roots, each judged by the table and then recorded.
 *
 * The broker and `changes apply` write only through here. The caller holds the root's lock. In the broker,
 * places are those of the call's view, so the kernel checks permissions and read-only mounts as it would for
 * the command. Functions return 0, a descriptor, or the negative errno that the command is to get.
 */
#pragma once

#include "workspace/store/recorder.h"
#include "workspace/table/table.h"
#include "workspace/write/vouch.h"

struct writer {
    struct store *store;
    const char *session, *call;
    int mounts; /* The socket to postern-sandbox, or -1 where there is no view to show private versions in. */
    int placeholder_lock;
    struct recorder recorder;
    struct table table;
    struct vouching vouching;

    /* From the survey. */
    struct patterns hide;
    struct map unhidden;   /* Secrets that the user chose to show. */
    struct map redacted;   /* Git configs that are seen without their secrets. */
    struct map rewritable; /* Hidden files that git tracks, and so may want to replace. */
    struct map removable;  /* Hidden files that a command may remove: pipes, and those in packages. */

    struct map shown;    /* By path: the struct private_mount of each private version that is mounted. */
    size_t pending;      /* How many of those await their judgement. */
    struct map departed; /* By struct file_id: protected files that were renamed away, and may come back. */
    struct map removed;  /* By path: a handle of each protected file that went since the last pause. */
    struct map made;     /* Paths with a secret's name that are being written. */
    struct map new_folders;  /* Protected folders that this call made. */
    struct map dropped;      /* Hidden files whose changes were refused or thrown away. */
    struct map closed_pipes; /* FIFOs of the user's that were not opened. */
};

void writer_init(struct writer *writer, struct store *store, const char *kind, const char *session,
                 const char *call);
int writer_load_rules(struct writer *writer, const cJSON *rules, struct error *err);
/* After a pause in the writes, and at the end. */
int writer_checkpoint(struct writer *writer);
int writer_finish(struct writer *writer);
void writer_tidy(struct writer *writer); /* All of writer_finish but the end of the journal. */
void writer_free(struct writer *writer);

/* Finds a path as the sandbox sees it. */
int writer_find(struct writer *writer, const char *path, struct place *ret);

/* ---- What commands do. `place` is never a link that the call would follow. */

int writer_open(struct writer *writer, struct place *place, int flags, mode_t mode);
int writer_mkdir(struct writer *writer, struct place *place, mode_t mode);
int writer_remove(struct writer *writer, struct place *place);
int writer_rename(struct writer *writer, struct place *from, struct place *to, unsigned flags);
/* `from` is NULL for a file that has no name. */
int writer_link(struct writer *writer, struct place *from, int handle, struct place *to);
/* For a link, FIFO or socket: `make` makes it under the name that it is given. */
typedef int node_maker(void *context, int dir, const char *name);
int writer_make_node(struct writer *writer, struct place *place, mode_t type, node_maker *make,
                     void *context);
/* Fails unless a sandbox made the FIFO, or the user gave it by name. Another may lead to a program outside.
 */
int writer_check_pipe(struct writer *writer, const struct place *place, int handle);
/* Returns a handle on which to change the metadata. `mode` is the new mode, or else the present one. */
int writer_open_for_metadata(struct writer *writer, struct place *place, mode_t mode,
                             bool changes_attributes);

/* Puts a copy of a file or link there. */
int writer_put(struct writer *writer, struct place *place, int source);

/* Why writer_put would not let the file reach the host as it stands, or NULL. Changes nothing. */
const char *writer_dry_run(struct writer *writer, const char *path, int source);

/* Judges the private versions that nobody is writing any more. */
void writer_settle(struct writer *writer, bool is_last);
/* Mounts what the quarantine holds. */
int writer_show_quarantine(struct writer *writer, struct error *err);
