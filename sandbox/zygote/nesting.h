/* sandbox/zygote/nesting.h: what follows from one mount lying inside another. */
#pragma once

#include "sandbox/plan.h"

/* Puts the mounts in the order to make them, settles the flags that depend on their neighbours, and pins the
 * folders that lead to them. */
void nesting_arrange(struct mount_list *mounts, struct mount_list *masks);
