/* sandbox/zygote/command.h: starting a call's command, from an init that is already behind every wall. */
#pragma once

#include <sys/types.h>

#include "common/activity.h"
#include "sandbox/zygote/ends.h"

/* Returns its pid once it runs. If exec fails, *ret_status says how. */
pid_t command_start(const struct call_plan *plan, const struct ends *ends, struct activity *activity,
                    int *ret_status, struct error *err);
