/* agent/runtime/catalogue.h: the environments and tools that exist now. Only steps are made from it. */
#pragma once

#include "agent/mcp/client.h"
#include "common/map.h"

struct runtime;

struct tool_server {
    struct runtime *runtime;
    struct mcp_client *client;
    char *name;
    bool writes_workspace;
    bool has_answered; /* It has listed its tools or failed, so steps need not wait for it. */
    bool retired;      /* It is being started anew. It stays, for the calls and steps that have its tools. */
};

/* A zeroed catalogue is empty. */
struct catalogue {
    struct map environments; /* From name to the `environment` message, the default one first. */
    cJSON *tools;            /* The sandboxed tools, and those for agents. */
    cJSON *user;             /* The user's own {instructions?, skills}. */
    struct map servers;      /* Oldest first. */
    size_t starting;         /* How many `mcp.server` messages are still to come. */
    bool plan, plan_is_due;  /* The mode that the servers have to follow once those have come. */
};

/* These two leave out, with a notice, each skill whose header is broken. `words` may be NULL. */
void catalogue_add_environment(struct runtime *runtime, const cJSON *message);
void catalogue_add_user(struct runtime *runtime, const cJSON *words);
void catalogue_add_tools(struct catalogue *catalogue, const cJSON *tools);
/* Takes the server's stdin and stdout from `pipes`, which is NULL if it has failed to start. */
void catalogue_add_server(struct runtime *runtime, const cJSON *message, int *pipes);
/* Asks for a restart of each server whose access to the workspace does not match the mode. */
void catalogue_follow_plan(struct runtime *runtime, bool plan);
void catalogue_free(struct catalogue *catalogue);

/* False while an MCP server has neither listed its tools nor failed. */
bool catalogue_is_settled(const struct catalogue *catalogue);
/* [{name, description, parameters}...], which the caller owns. Servers whose tools would be too many for a
 * request are named in `unlisted` instead, and the model gets tools to find and call those. */
cJSON *catalogue_tools(const struct runtime *runtime, bool plan, cJSON *unlisted);
cJSON *catalogue_count_tools(const struct catalogue *catalogue); /* {SERVER: COUNT}; the caller owns it. */
/* The newest MCP server that has offered the tool, or NULL. */
const struct tool_server *catalogue_server_of(const struct catalogue *catalogue, const char *tool);
