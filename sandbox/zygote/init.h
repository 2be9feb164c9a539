/* sandbox/zygote/init.h: PID 1 of a call.
 *
 * It is born with the zygote's capabilities, builds the call's walls and steps behind them before it starts
 * the command. When it ends, for whatever reason, the kernel ends every process of the call.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/zygote/identity.h"
#include "sandbox/zygote/listener.h"
#include "sandbox/zygote/report.h"
#include "sandbox/zygote/usage.h"

/* What every init of an environment starts from. */
struct init_template {
    struct identity identity;
    uint64_t landlock_rights;
    bool has_workspace;                 /* Otherwise its calls run only Postern's own programs. */
    bool can_listen;                    /* Its calls have a seccomp listener. */
    struct mount_list base, early_base; /* See base.h. */
};

/* Runs in new PID and mount namespaces. Prepares what it can, then waits on `orders` for its call. */
_Noreturn void init_run(struct init_template *template, int orders, uint64_t serial,
                        struct activity *activity);
/* Reaps and passes on signals until the command has ended. Returns false if the supervisor has gone first. */
bool init_supervise(pid_t command, int supervisor, int signals, struct usage *usage,
                    struct listener *listener, struct ending *ret);
