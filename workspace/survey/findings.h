/* workspace/survey/findings.h: what one look at the writable folders found.
 *
 *   git_settings.c   what git's settings name, from every source that git reads
 *   repositories.c   git folders: where they lie, and what in them is secret or out of bounds
 *   copies.c         which installed packages are copies of local ones
 *   secrets.c        which files are hidden
 *   stand_ins.c      what a sandbox sees in their place
 *   rules.c          what the table is told
 *   layers.c         where staged writes go
 */
#pragma once

#include "common/json.h"
#include "common/workspace_view.h"
#include "workspace/files/stamp.h"
#include "workspace/git/config.h"
#include "workspace/git/index.h"
#include "workspace/survey/scan.h"

struct mask {
    enum mask_kind kind;
    struct stamp stamp;
    struct buffer text;     /* What a hidden file's stand-in holds. */
    bool is_whole;          /* All of it is hidden, and not only some lines. */
    uint64_t size;          /* The size that the stand-in must have, or 0 for that of its text. */
    struct strings tracked; /* In a hidden folder: the files that git tracks, each as "SIZE MODE PATH". */
    struct map files;       /* Other files for the stand-in of a folder: their texts, by name. */
    char *checkout;         /* NULL if git's settings for the call need not mention it. */
};

/* What the settings of one repository, or the user's own, name. Relative paths start at a checkout. */
struct named_paths {
    struct strings hooks, programs;
    size_t files_read;
};

struct findings {
    const char *workspace, *home;
    int store;
    const struct patterns *hide, *unhide;
    bool is_update; /* Calls are running, so what they have made or locked stays as it is. */

    const char *git_ignore, *git_attributes; /* The texts of the user's global files, or NULL. */
    bool has_own_ignore_file;                /* A repository's settings name one. */

    struct strings roots;
    char *outside_git;
    struct strings borrowed_objects; /* Other repositories' objects, which the workspace's needs to read. */
    struct strings warnings;
    struct error fault; /* Its code is 0 unless a limit was passed. */

    struct map named, no_links, unhidden, redacted, rewritable, removable;
    struct named_paths global;
    struct strings hooks;                      /* Every relative core.hooksPath. */
    struct map masks;                          /* Of struct mask, by path. */
    struct map watched_files, watched_folders; /* A change to one of these calls for another look. */
    struct map git_folders;                    /* Those that have been looked at. */
    struct map indexes;                        /* By checkout: a map of struct git_tracked, by path. */
};

void settings_read_global(struct findings *findings);
void settings_read_file(struct findings *findings, const char *path, struct named_paths *into, int depth);
void settings_apply(struct findings *findings, const struct named_paths *named, const char *checkout);
void named_paths_free(struct named_paths *named);
/* Protects what a protected path leads to, if it is a link or holds any. */
void findings_protect_targets(struct findings *findings, const char *path);

void repositories_find_outside(struct findings *findings);
void repositories_survey(struct findings *findings, const struct map *found);
char *repository_git_folder(const char *checkout); /* Real, or NULL. */
char *repository_common_folder(const char *git_folder);
char *repository_commit(const char *checkout); /* What HEAD leads to, in hexadecimal, or NULL. */

/* Extends a search that has covered the roots. */
int copies_search(struct scanner *scanner, int store, const struct strings *roots, struct error *err);

int secrets_survey(struct findings *findings, const struct scanner *scanner, struct error *err);
bool secrets_shown_by_choice(struct findings *findings, const char *path);
struct mask *findings_mask(struct findings *findings, const char *path, enum mask_kind kind);
void findings_free(struct findings *findings);

cJSON *findings_to_rules(const struct findings *findings, const cJSON *request);

struct layers {
    struct strings roots, folders; /* Those of the newest call. */
    struct map opened;
};

int layers_prepare(struct layers *layers, const struct findings *findings, const cJSON *request,
                   struct error *err);
/* Whether calls see a layer's file at the path, and so nothing of the host's. */
bool layers_replace(const struct layers *layers, const char *path);

/* Makes or renews a stand-in in `folder`, and returns its path, or NULL with the cause. */
char *stand_in_write(const char *folder, const char *path, const struct mask *mask, struct error *err);
/* Writes the settings that keep git from committing stand-ins. Returns 1 if there is any need. */
int stand_ins_write_git_files(struct findings *findings, const char *folder, struct error *err);
