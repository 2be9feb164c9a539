/* settings/collect/collection.h: what has been gathered for a sandbox so far, and what it was read from. */
#pragma once

#include "common/map.h"
#include "settings/home/files.h"

struct collection {
    struct settings_job job;
    struct settings settings;
    cJSON *logins;                        /* Becomes settings.logins. */
    cJSON *report;                        /* The rows of `policy show`. */
    struct map secrets;                   /* By placeholder. */
    struct map servers;                   /* The address of each that settings have named, by "TOOL NAME". */
    struct map home_paths;                /* Those that have a file already. */
    struct map copied;                    /* The real paths of files that were brought as copies. */
    struct map watched;                   /* The same as settings.files_read. */
    struct strings changing;              /* The real paths that sandboxes can write. */
    struct strings shown;                 /* Paths below which a sandbox sees what the host has. */
    struct strings toolchains;            /* Their roots, in which a settings file may hold a token. */
    struct buffer lone_programs;          /* Becomes SETTINGS_LONE_PROGRAMS. */
    const char *named_home;               /* $HOME, which may lead through a link. */
    const char *origin;                   /* The file or variable that is being read. */
    const struct strings *agent_programs; /* Set while a wrapped agent's files are read. */
    unsigned edits;                       /* Counts the settings that were changed or left out. */
    bool has_fresh_input;                 /* A file is so new that its time could miss another change. */
};

/* These make the result depend on what they look at. An empty variable counts as unset. */
const char *collection_variable(struct collection *all, const char *name);
void collection_watch_variables(struct collection *all, const char *prefix);
/* Returns whether it is there. */
bool collection_watch(struct collection *all, const char *path);

/* `path` is below the home. The first file for a path stays. */
void collection_put(struct collection *all, enum home_file_kind kind, const char *path, const char *bytes,
                    size_t length);
void collection_mount(struct collection *all, enum settings_mount_kind kind, const char *source,
                      const char *target);
void collection_set_variable(struct collection *all, const char *name, const char *value);
/* Adds to an object's list of texts, unless the text is there. */
void json_list_once(cJSON *object, const char *key, const char *text);

/* Rows about all->origin. No argument may hold a secret. */
void report_carried(struct collection *all, const char *what, const char *how);
/* A lock on files.read keeps the last row's subject out, unless the policy shows `real`, which may be NULL.
 */
void report_unless_locked(struct collection *all, const char *real);
void report_left_out(struct collection *all, const char *what, const char *why);
void report_unreadable(struct collection *all, const char *tool, const struct error *why); /* Also warns. */

/* With ~ for the home. The caller owns it. */
char *path_for_user(const struct collection *all, const char *path);
