/* frontend/acp/acp.h: the Agent Client Protocol, version 1, on stdin and stdout. Each returns the exit
 * status.
 *
 * Distrusts: every message. The editor stands for the user, and so may answer asks; an agent never does.
 */
#pragma once

/* Postern's own agent. This process has no session: postern-cli stands in the supervisor's place, and starts
 * a `postern serve` for each of the editor's (cli/frontend/acp.c). */
int acp_run_own(void);
/* Another agent, as a call of this session. */
int acp_run_relay(void);
