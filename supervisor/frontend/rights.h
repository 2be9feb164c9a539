/* supervisor/frontend/rights.h: what the user has given a session's agents, kept in SESSION/ledger.json.
 *
 * The file is {agents: {PATH: {read?, write?, plan?, plan_changes?}}, environments: {NAME: WORKSPACE}}. With
 * plan_changes, the agent's next turn has the other mode. A NULL agent stands for a client that has no
 * agents.
 */
#pragma once

#include "common/call.h"

struct rights;

int rights_open(bool is_stored, struct rights **ret, struct error *err);
void rights_free(struct rights *rights);                          /* Accepts NULL. */
void rights_describe(const struct rights *rights, cJSON *fields); /* Sets "agents" and "environments". */

void rights_grant(struct rights *rights, const char *agent, const struct file_rights *granted);
/* Adds to *ret those paths of `claimed`, {read, write}, that the agent or an ancestor was granted. */
void rights_narrow(const struct rights *rights, const char *agent, const cJSON *claimed,
                   struct file_rights *ret);
int rights_set_plan(struct rights *rights, const char *agent, bool plan, bool plan_changes,
                    struct error *err);
void rights_forget(struct rights *rights, const char *agent); /* And those below it. */

int rights_keep_workspace(struct rights *rights, const char *environment, const char *workspace,
                          struct error *err);
const char *rights_workspace(const struct rights *rights,
                             const char *environment); /* NULL if none is kept. */
