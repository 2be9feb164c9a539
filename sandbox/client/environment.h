/* sandbox/client/environment.h: the supervisor's side of one zygote. For this folder only. */
#pragma once

#include <sys/queue.h>

#include "common/loop.h"
#include "sandbox/client/toolchains.h"
#include "sandbox/sandbox.h"

struct sandbox {
    uv_loop_t *loop;
    char *workspace; /* NULL in a helper's environment. */
    struct account account;
    struct off_limits off_limits;
    struct toolchains toolchains;
    struct mount_list base; /* The mounts that every call has. */
    struct strings system;  /* The system's folders among them. */

    pid_t zygote;
    int socket;
    struct message_reader reader;
    struct watch *watch;
    cJSON *walls; /* NULL until it is ready. */
    int capture_listener;
    bool tmp_holds_root; /* Some call has had one of the host's folders in /tmp to write. */

    int64_t calls_started;
    LIST_HEAD(, sandbox_call) calls;
    unsigned handlers_running; /* While any is, closing leaves the memory to the last of them. */
    bool closed;

    void (*on_lost)(void *context, const struct error *why);
    void *context;
};

/* Asks the zygote, and waits for the answer of that type. Takes body. `plan` may be -1. */
int sandbox_ask(struct sandbox *sandbox, cJSON *body, int plan, const char *answer, struct message *ret,
                struct error *err);
bool sandbox_zygote_is_gone(const struct sandbox *sandbox);

/* Ends the first call that still runs, and tells its owner if `lost`. Returns false if there is none. */
bool sandbox_end_a_call(struct sandbox *sandbox, bool lost);

/* Adds the likely cause and its cure to an error from building walls. */
int sandbox_diagnose(const struct account *account, struct error *err);
