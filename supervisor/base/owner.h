/* supervisor/base/owner.h: environments and calls, as the owners of asks, connections and records.
 *
 * supervisor/calls/ makes and ends them.
 */
#pragma once

#include <sys/queue.h>

#include "common/json.h"
#include "supervisor/base/refusals.h"
#include "supervisor/base/time_limit.h"

enum {
    CALL_SSH_MAX = 16 /* At once. More wait their turn. */
};

struct call_process;
struct environments;
struct sandbox;
struct workspace;

/* A workspace with its private home, /tmp and network namespace. */
struct environment {
    uint64_t serial; /* No other environment or call has this number. */
    char *name, *workspace;
    struct refusals refusals; /* Those that name no call. */
    struct sandbox *sandbox;  /* NULL after its zygote has died; the next call builds it again. */
    TAILQ_HEAD(, call) calls;

    /* The rest is for supervisor/calls/. */
    struct environments *all;
    struct workspace *files;
    int home_lock;
    bool own_home; /* Its home is thrown away, and is not the workspace's lasting one. */
    bool is_ready, is_closing;
    void (*on_opened)(void *context, const struct error *failure);
    void *context;
    TAILQ_ENTRY(environment) link;
};

/* One tool execution, from the asks before it to its last record. */
struct call {
    uint64_t serial;
    struct environment *environment;
    char *id, *tool, *command, *agent, *step, *arguments_digest;
    cJSON *evidence;
    uint16_t ssh_ports[CALL_SSH_MAX]; /* Of the connections that ssh, outside, makes for the call's git. */
    struct refusals refusals;
    struct time_limit time_limit; /* It stands still while one of the call's asks is open. */

    struct call_process *process; /* For supervisor/calls/. */
    TAILQ_ENTRY(call) link;
};
