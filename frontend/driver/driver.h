/* frontend/driver/driver.h: an agent session, as its front ends see it.
 *
 * Distrusts: the agent process (agent/agent.h), and so every text in an event: escape it before showing it.
 */
#pragma once

#include "common/json.h"

struct driver;

/* Exactly one of result and error is set. Borrowed for the length of the handler. */
struct agent_reply {
    const cJSON *result;
    const char *error;
    bool invalid; /* The error blames the request's parameters. */
};

typedef void agent_reply_handler(void *context, const struct agent_reply *reply);

/* Handlers run only inside driver_run. Those marked optional may be NULL. */
struct driver_front {
    /* The agent stands, and takes requests. `start` is the session.start event, which came just before. */
    void (*on_ready)(void *context, const cJSON *start);
    /* What --json prints. Must not call back into the driver. */
    void (*on_event)(void *context, const cJSON *event);
    /* Optional: the agent's `idle`. */
    void (*on_idle)(void *context, const cJSON *idle);
    /* Optional: SIGINT, which otherwise cancels and ends the session. */
    void (*on_interrupt)(void *context);
    /* Optional: stop using the terminal and restore its mode, or take it back. */
    void (*on_terminal)(void *context, bool ours);
    bool wants_output; /* It also gets the events for a live display: call.output, reasoning.delta and usage.
                        */
    bool outlasts_suspension; /* --ask suspend parks the turns, and leaves the session open. */
    void *context;
};

struct driver *driver_open(void); /* The session must be open. */
/* Starts the agent, runs the loop until the session ends, and returns the exit status. By then the agent and
 * its calls have ended. The front end closes its own handles next, and then the driver. */
int driver_run(struct driver *driver, const struct driver_front *front);
/* Tells the user why the session failed, if it did, or how to resume it if it was suspended. */
void driver_close(struct driver *driver, int status);

/* Sends one of the requests of agent/agent.h, and takes params, which may be NULL. on_reply, if given, runs
 * exactly once: from inside this call if the request can't be sent. */
void driver_request(struct driver *driver, const char *type, cJSON *params, agent_reply_handler *on_reply,
                    void *context);
/* Adds an environment. An environment.ready or environment.failed event follows, perhaps inside this call.
 * `setup` may be NULL. Fails with -EINVAL for a bad name or workspace. */
int driver_add_environment(struct driver *driver, const char *name, const char *workspace, const char *setup,
                           struct error *err);

/* ---- Ending. The first of these decides the exit status. */

/* Cancels what runs, and then ends. */
void driver_finish(struct driver *driver, int status);
/* The same, and driver_close tells the user why. */
PRINTF_LIKE(3, 4) void driver_fail(struct driver *driver, int status, const char *format, ...);
/* Suspends what runs, and then ends with EXIT_SUSPENDED. An ephemeral session is cancelled instead. */
void driver_park(struct driver *driver);
