/* sandbox/zygote/base.h: what every call has: the system's folders, /dev, /proc, /tmp, the home, and the
 * files in /etc that describe the sandbox. */
#pragma once

#include "sandbox/plan.h"

/* `ret_early` gets those that can be mounted before a call is known. */
void base_plan(const struct environment_plan *plan, struct mount_list *ret, struct mount_list *ret_early);
/* Completes a plan from the supervisor, and puts its mounts in the order to make them. */
void base_add_to_call(const struct mount_list *base, struct call_plan *plan);
