/* frontend/frontend.h: postern-frontend, which is the conversation, the JSON-RPC, MCP and ACP servers, and
 * the tools.
 *
 * Runs in:   a process that can use its descriptors and nothing else: the user's standard streams, a channel
 *            to the supervisor, one to the agent, and the pipes of its calls.
 * Distrusts: clients, the agent, and what calls print.
 *
 * The supervisor first sends `start`, as postern-cli has made it: {mode, here?, home, config_folder,
 * history_file}; for an agent {task?, schema_file?, images, json, plan?, ephemeral, resumed}; for the ACP
 * relay {relayed}. Its fields `resume`, `launch`, `names_model`, `recorded_mode` and `resume_command` are for
 * the supervisor. After a request with a *, nothing may follow until `reply` {error?, code?} has come.
 *
 *   open*               opens the session: {session, workspace, has_prompt, may_be_person, seconds,
 *                       ask_seconds, command_rules, provider?, model?, mcp_servers, agents, environments}
 *   call.open           names a new call. Its `command` is what is recorded, asked about and run
 *   call.ask            names a script and the command rule that it meets; `call.verdict` follows
 *   call.permit         asks for hosts and paths; `call.verdict` follows
 *   call.begin*         records the start of a call without a process
 *   call.launch         starts its process. `call.started` brings its pipes or its terminal, unless it fails
 *                       to start; `call.ended` {status, notes, error?} follows
 *   call.kill, call.notes*, call.close*
 *   settle*             the reply comes after every verdict that waits only for the disk
 *   cli.open*           the reply brings a socket to postern-cli, for one request (frontend/supervisor/cli.h)
 *   agent.start*        the reply brings the channel to the agent; `agent.ended` {why} may follow
 *   turn.record         records what the user has asked for
 *   agent.plan          stores an agent's mode
 *   agent.forget        drops an agent's parked asks, or all that is known of it and of those below it
 *   environment.open*   one that the session had before, or else one with a home of its own: {workspace}
 *   environment.add*, environment.keep, environment.close
 *   person              from now on, asks are sent as `ask` {ask, scopes, subject, text} and
 *                       `ask.settled` {ask}
 *   ask.answer*, ask.give_up
 *   stop                the user has typed Ctrl-Z
 *   end                 the agent and every call are ended. The session closes when the front end exits;
 *                       with `next`, the supervisor then resumes that session of the same workspace
 *
 * The supervisor also sends `record` {record}, `notice` {text}, `signal` {number}, `suspend`,
 * `terminal.return`, and `terminal.release`, which is answered with `terminal.released`.
 * supervisor/boundary/tables.c has every field.
 */
#pragma once

#define FRONTEND_PROGRAM "postern-frontend"
#define MCP_SERVER_TOOL "mcp_server"
#define RELAYED_TOOL "run" /* The agent of `postern acp -- AGENT`. */
#define PATHS_TOOL "paths"
#define INSTRUCTIONS_TOOL "instructions"
