/* sandbox/zygote/view.h: a call's files. Runs in the call's new mount namespace, with the zygote's
 * capabilities.
 *
 * Distrusts: the private home, /tmp and the workspace, which other calls may be changing meanwhile.
 */
#pragma once

#include "common/landlock.h"
#include "sandbox/zygote/identity.h"

#define VIEW_EMPTY_FILE VIEW_OWN "/empty-file"
#define VIEW_EMPTY_FOLDER VIEW_OWN "/empty-folder"
#define VIEW_LINKS VIEW_OWN "/links"
#define VIEW_RESOLVER "/etc/resolv.conf"
#define VIEW_PINS VIEW_OWN "/pins"

/* Anyone may read this empty file, and no Landlock rule names it: `postern doctor` tries to. */
#define VIEW_LANDLOCK_TRIAL "/.postern/landlock-trial"

struct view {
    struct identity *identity;
    bool must_shut_out_sockets; /* Neither Landlock nor a broker keeps commands from the host's. */
    struct landlock landlock;
    int root;
    unsigned texts;
};

/* Starts a root with the environment's base. Every mount is repeated to Landlock. The caller has
 * set the view's first two fields. */
int view_begin(struct view *view, uint64_t landlock_rights, const struct mount_list *base, struct error *err);
/* Adds the call's mounts and masks, enters the view for good and lets go of the host's. */
int view_enter(struct view *view, const struct call_plan *plan, struct error *err);
/* Lays masks on the view that this process is in. A path that is gone needs none. */
int view_mask(const struct mount_list *masks, struct error *err);
