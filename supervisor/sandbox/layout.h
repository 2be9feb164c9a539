/* supervisor/sandbox/layout.h: which files a call sees. Whatever is not added here is absent. */
#pragma once

#include "supervisor/sandbox/environment.h"

/* Fills the plan's mounts and covers. For a helper, also turns the plan's first word into its path in the
 * view. */
int layout_plan(const struct sandbox *sandbox, const struct sandbox_call_spec *spec, struct call_plan *plan,
                struct error *err);
void layout_add_masks(const struct path_masks *masks, struct call_plan *plan);
/* Landlock's rights reach down into the mounts inside a folder, so the broker writes the home for commands,
 * and /tmp if that holds a root. It writes overlays too, since it can rename folders there. */
void layout_relay_writes(bool in_tmp, struct mount_list *mounts);

/* Works out sandbox->base and sandbox->system, and copies what can be mounted ahead of a call. */
void layout_plan_base(struct sandbox *sandbox, struct mount_list *ret_early);

/* The parts that every call has: the system's folders, /dev, /proc, /tmp, the home and the files in /etc that
 * describe the sandbox. Names the host's folders that it brought in. */
void layout_add_base(const struct account *account, struct mount_list *mounts, struct strings *ret_system);
