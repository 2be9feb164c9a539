/* supervisor/sandbox/layout.h: which files a call sees. Whatever is not added here or in
 * sandbox/zygote/base.c is absent. */
#pragma once

#include "supervisor/sandbox/environment.h"

/* Fills the plan's mounts and covers. For a helper, also turns the plan's first word into its path in the
 * view. */
int layout_plan(const struct sandbox *sandbox, const struct sandbox_call_spec *spec, struct call_plan *plan,
                struct error *err);
void layout_add_masks(const struct path_masks *masks, struct call_plan *plan);
