/* sandbox/zygote/stage.h: the mounts that an environment's calls share: /tmp, the home and overlays. */
#pragma once

#include "sandbox/zygote/identity.h"

/* An empty folder for each call to build its root on. */
#define STAGE_ROOT STAGE "/root"

int stage_build(struct identity *identity, const struct environment_plan *plan, struct error *err);

/* Mounts the overlays that `mounts` names and `layers` lacks, and adds them to it. Returns how many. */
int stage_add_overlays(struct identity *identity, const struct mount_list *mounts, struct strings *layers,
                       struct error *err);
void stage_drop_other_overlays(const struct mount_list *mounts, struct strings *layers);
char *stage_overlay_path(const char *layer); /* The caller owns it. */
