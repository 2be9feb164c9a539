/* settings/agents/agent.h: what a wrapped agent gets beside the user's other settings. */
#pragma once

#include "settings/collect/collection.h"
#include "settings/formats/formats.h"

struct agent {
    struct collection *all;
    cJSON *preset;
    struct strings programs; /* Those that may use its hosts and its login. */
    cJSON *description;      /* The answer to `describe`; see settings/settings.h. */
    bool can_reach_model;    /* It has a login, or a server of the user's own. */

    struct agent_file {
        const cJSON *row; /* In the preset. */
        char *source;
        struct node *root;
    } * files; /* Those that have a format. */
    size_t file_count;
};

/* Adds the agent of all->job.preset. The caller owns the description. */
int agent_collect(struct collection *all, bool only_describes, cJSON **ret_description, struct error *err);

/* ---- Within this folder */

/* Brings the program that the preset's "command" or "acp" names, and describes the words that start it. */
void agent_find_program(struct agent *agent, const char *key);
/* Puts placeholders into the files' trees and the variables, and describes the hosts. */
int agent_take_logins(struct agent *agent, struct error *err);
/* Brings a file or a folder that has no format. */
void agent_bring(struct collection *all, const char *source, const char *below_home);
/* Whether the node's path matches one of the object's patterns under `key`. */
bool agent_matches(const struct agent *agent, const cJSON *object, const char *key, const struct node *node);
