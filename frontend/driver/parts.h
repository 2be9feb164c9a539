/* frontend/driver/parts.h: what the files of the driver share. */
#pragma once

#include "agent/agent.h"
#include "common/message.h"
#include "frontend/driver/driver.h"
#include "frontend/tools/run.h"

struct channel;

enum driver_phase {
    DRIVER_STARTING,
    DRIVER_READY,
    DRIVER_ENDING, /* It waits for the agent's last reply. */
    DRIVER_ENDED,
};

struct driver {
    struct driver_front front; /* Zeroed outside driver_run. */
    struct tools *tools;
    cJSON *modes; /* See agents.h. */
                  /* driver.c */
    enum driver_phase phase;
    int status;
    char *failure;
    struct timer *deadline;
    struct timer *grace;    /* For calls that run when an ask wants the session suspended. */
    uint64_t grace_ends_ms; /* 0 unless that is under way. */
    unsigned terminal_loans;

    /* requests.c */
    struct channel *channel;
    struct timer *exit_wait;
    struct map requests;
    int64_t last_request;
    struct map tasks; /* From an agent's path to the words whose turn is about to start. */
    bool working;     /* From the start of a turn until the whole tree is idle or suspended. */

    /* events.c */
    cJSON *early_events;      /* Held back until session.start; NULL afterwards. */
    struct map running_turns; /* From an agent's path to its turn. */

    /* calls.c */
    unsigned call_holds;
    struct map calls;             /* From a handle to its call. */
    struct map agents_with_calls; /* A set of paths: those that may have background processes. */

    /* environments.c */
    struct map environments; /* By name. */
    int restored_count;

    struct action *action; /* actions.c: the one that runs, or NULL. */
    cJSON *undone;         /* What /redo would bring back, the newest last. */

    struct map mcp_servers; /* mcp_servers.c: by name. */
};

/* ---- driver.c */

void driver_on_environments_settled(struct driver *driver); /* None is being prepared any more. */
void driver_on_agent_lost(struct driver *driver, const char *why);
void driver_forget(const char *agent, bool only_asks);

/* ---- requests.c: the agent process, and the messages that it may send. */

int link_open(struct driver *driver, struct error *err);
/* Takes the message and the descriptors. Does nothing once the agent has gone. */
void link_send(struct driver *driver, cJSON *message, const int *fds, size_t fd_count);
void link_close(struct driver *driver, const char *why); /* Open requests fail with `why`. */

void record_task(struct driver *driver, const cJSON *turn_start); /* If the user has started that turn. */

/* ---- actions.c */

void actions_close(struct driver *driver);

/* ---- events.c */

void events_emit(struct driver *driver, cJSON *event);        /* Takes it, and adds `session`. */
void events_begin(struct driver *driver, const cJSON *start); /* Lets the early ones go; start may be NULL. */
void events_from_record(void *context, const cJSON *news);
void events_from_notice(void *driver, const cJSON *news);
int events_from_agent(void *context, struct message *message, struct error *err);
void events_fail_turns(struct driver *driver, const char *why);

/* ---- calls.c: the agent's calls of sandboxed tools and of MCP servers' tools. */

int calls_start(void *context, struct message *message, struct error *err);
int calls_stop(void *context, struct message *message, struct error *err);
int calls_done(void *context, struct message *message, struct error *err);
/* Adds to the event of an audit record what only its call knows: `turn`, and an MCP tool's `arguments`. */
void calls_complete_event(const struct driver *driver, cJSON *event);
/* While there are more holds than releases, new calls wait. One that began just before a suspension would be
 * cut short, and never run again. */
void calls_hold(struct driver *driver);
void calls_release(struct driver *driver);
bool calls_any_acting(const struct driver *driver);
void calls_end_background(struct driver *driver);
void calls_close(struct driver *driver);

/* ---- environments.c */

/* Has the supervisor open one. Without a `workspace`, it is one that the session had, or else has a home of
 * its own. */
int environments_open(const char *name, const char *workspace, char **ret_workspace, struct error *err);
void environments_tell(const char *type, const char *name);
/* Prepares the main environment, and those that a resumed session had. */
void environments_begin(struct driver *driver);
bool environments_has_ready(const struct driver *driver, const char *name);
void environments_close(struct driver *driver);

/* ---- mcp_servers.c */

/* Returns how many the agent has yet to hear of. One that fails is a notice. */
int64_t mcp_servers_start(struct driver *driver);
/* Ends the servers that were started for the other mode than the root's. The agent asks for them again. */
void mcp_servers_follow_plan(struct driver *driver);
int mcp_servers_restart(void *context, struct message *message, struct error *err);
/* Writes `call.start` for a tool of that server, or refuses it. The caller closes *ret. */
int mcp_servers_begin_call(struct driver *driver, const char *name, const struct tool_request *request,
                           struct call **ret, struct error *err);
/* Appends what the server has been refused since the last time. */
void mcp_servers_add_notes(struct driver *driver, const char *name, struct buffer *text);
void mcp_servers_close(struct driver *driver);
