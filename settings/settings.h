/* settings/settings.h: what of the user's own set-up a sandbox gets. This folder's one public header.
 *
 * postern-settings reads the user's files, and can write none. What it builds holds no secret, and is kept
 * until one of the files or variables that it was built from changes.
 *
 *   build [job]                  built [settings]
 *   secret {placeholder} [job]   secret {value?}
 *   report [job]                 report {rows: [{key, value, origin, reason?}]}
 *   describe [job]               describe {command?, acp?, programs, hosts, servers, host_ports,
 * can_reach_model, and the preset's own texts}, for the job's preset
 *
 * It may answer failed {text} instead.
 */
#pragma once

#include <stdint.h>

#include "common/carry.h"
#include "common/digest.h"
#include "common/json.h"

#define SETTINGS_PROGRAM "postern-settings"

/* Where a sandbox sees the host's file at this plus its real path, so that its own path stays writable. */
#define SETTINGS_ASIDE "/run/postern/host"

/* In the private home: a line for each program that came without its folder: its path, a tab, and that
 * folder. */
#define SETTINGS_LONE_PROGRAMS ".postern-lone-programs"

/* Every sandbox has these, so settings never ask for them. One that links to an earlier one stays a link. */
#define SYSTEM_FOLDERS \
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix/store", \
        "/gnu/store", "/var/lib/ca-certificates"

enum {
    SETTINGS_BYTES_MAX = 12 * 1024 * 1024
};

struct settings_job {
    char *workspace;
    char *home;              /* Whose settings they are. */
    char *inner_home;        /* Where a sandbox has its private home, and where toolchains are looked for. */
    char *preset;            /* The file that names an agent's settings and login, or NULL. */
    struct strings writable; /* What sandboxes can change beside the workspace. */
    bool is_locked;          /* The system's policy locks files.read. */
};

enum settings_mount_kind {
    SETTINGS_BIND, /* Read-only. The source is a real path. */
    SETTINGS_LINK,
    SETTINGS_TEXT, /* `source` is shown in place of a file that holds a secret. */
};

struct settings {
    char digest[DIGEST_SIZE];      /* What settings_digest gave when they were built. */
    struct strings files_read;     /* Those that were absent too. */
    struct strings variables_read; /* How each one's NAME=VALUE begins. */
    struct strings variables;      /* NAME=VALUE, for every call. */
    struct buffer home_files;      /* For private_home_fill. */
    char *logins;                  /* JSON, for network_add_logins; NULL if it has nothing to hear. */
    char *git_ignore;     /* The text of the user's global file; NULL if that depends on a condition. */
    char *git_attributes; /* The text of the user's global file. */
    struct strings warnings;
    struct strings agent_folders; /* Each one's path, and then the name of the preset for it. */
    struct settings_mount {
        enum settings_mount_kind kind;
        char *source, *target;
    } * mounts;
    size_t mount_count;
};

void settings_job_carry(struct carrier *carrier, void *any); /* A struct settings_job. */
void settings_carry(struct carrier *carrier, void *any);     /* A struct settings. */
/* Stands for the job, and for the present state of the files and variables that `settings` were built from.
 */
void settings_digest(struct settings_job *job, const struct settings *settings, char ret[DIGEST_SIZE]);
/* Starts the helper and sends it the job. Takes `request`, and returns the socket for its answer. */
int settings_ask(struct settings_job *job, cJSON *request, struct error *err);

/* Adds the folders that hold presets, the one that counts most first. `config` is Postern's own. */
void preset_folders(const char *config, struct strings *into);
char *preset_name(const char *file); /* NULL if the file is no preset. The caller owns it. */

/* ---- For the zygote. Both distrust everything in the private home, of which `home` is a descriptor. */

/* Writes the files that are missing, or have changed outside. */
void private_home_fill(int home, const struct buffer *home_files);
/* Notes that a mount is about to need `path`, below the home, if nothing is there yet. */
void private_home_note_mount_point(int home, const char *path);
/* Removes those, unless another environment has the home. Keep `home` open for as long as this one does. */
void private_home_remove_mount_points(int home);
