/* settings/collect/host_files.h: reading the user's files, and bringing them into a sandbox as they are.
 *
 * Distrusts: links in folders that a sandbox can write, since a command may have aimed them at a secret.
 */
#pragma once

#include "settings/collect/collection.h"

/* Absolute, with ~ and the home's other spelling replaced; NULL for a relative path. The caller owns it. */
char *host_path(const struct collection *all, const char *given);
/* $XDG_CONFIG_HOME stands in for .config. The caller owns it. */
char *host_path_in_home(struct collection *all, const char *below_home);
/* The path that a sandbox has for it. The caller owns it. */
char *inner_path(const struct collection *all, const char *path);

/* The real path, which the caller owns. NULL if there is none, or if a command may have chosen it. */
char *host_resolve(struct collection *all, const char *path);
/* Whether a sandbox can change the file. */
bool host_is_changing(const struct collection *all, const char *path);
/* Returns 1 and the text without a byte-order mark or CR LF, or 0 if there is no such file. */
int host_read_text(struct collection *all, const char *path, struct buffer *into, struct error *err);

/* Whether the file's text may come along unparsed. Under a lock its real name must say what it is, or a
 * variable could name any. */
bool host_may_copy(const struct collection *all, const char *path);
bool host_is_copied_under_lock(const struct collection *all, const char *path);
/* As report_carried, for a `path` that has been brought. */
void host_report_brought(struct collection *all, const char *path, const char *what, const char *how);
/* Makes a file or a folder readable at its own path. Returns whether it is. */
bool host_bring(struct collection *all, const char *path);
/* The same, but at a path below the private home, whatever its own is. A file there can be changed. */
bool host_bring_to(struct collection *all, const char *path, const char *below_home);
/* Brings what each link in a folder leads to, if it is a program. */
void host_bring_linked(struct collection *all, const char *folder);
/* Brings it only if it is one, with the package that it was installed in. */
void host_bring_program(struct collection *all, const char *path);
void host_bring_named(struct collection *all,
                      const char *command); /* Each program that it names by its path. */
/* The folder around a `bin`, if that is a known toolchain or a virtual environment; else NULL. The caller
 * owns it. */
char *host_toolchain_of(const char *bin);
/* The folder of node modules or the virtual environment that holds a program, or NULL. The caller owns it. */
char *host_package_of(const char *program);
/* Brings a file of certificates, but no key that is among them, or a folder of them. */
bool host_bring_authority(struct collection *all, const char *path);
/* Shows a real path below SETTINGS_ASIDE, and returns its path there, which the caller owns. */
char *host_set_aside(struct collection *all, const char *real);
