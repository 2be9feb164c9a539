/* agent/agent.h: the protocol between the front end and postern-agent.
 *
 * Runs in:   a sandbox without the workspace or a network, and with SESSION/agent writable. The channel
 *            (common/channel.h) comes with the first message from the supervisor.
 * Distrusts: the model, and whatever a tool returns. The front end in turn distrusts all that the agent
 *            sends or stores: the agent decides nothing about permissions.
 *
 * `?` marks an optional field. AGENT is a path such as "root" or "root/tests/unit"; where it is optional it
 * defaults to "root". TURN and STEP are strings that a session never uses twice. RIGHTS is
 * {read: [PATH], write: [PATH]}, and SKILLS is [{path, text}], where a text holds at least the header of a
 * SKILL.md. Model traffic goes another way (agent/model/model.h).
 *
 * ---- Starting
 *
 * The front end sends each `environment` that is ready (the default one first), and then `start`, which says
 * how many `mcp.server` messages will follow. Requests may follow without waiting for its reply. The agent
 * exits when the channel closes, at once and as if killed, so `cancel` or `suspend` comes first if a turn may
 * be running.
 *
 * ---- Front end to agent: news
 *
 * environment  {name, workspace, current_folder?, instructions?: [{path, text?}], skills?: SKILLS}
 *              It is ready; steps captured from now on have it. `instructions` are its AGENTS.md files, from
 *              the root down. Those of other folders than the current one and its parents have no `text`.
 * mcp.server   {name, writes_workspace?} and two descriptors: the server's stdin, then its stdout.
 *              Steps wait until it has listed its tools or failed. Steps in plan mode leave out the tools of
 *              a server that can write the workspace. One that failed to start has none.
 * call.begun   {handle}
 *              A call with a `server` is on record: the agent makes it now, and sends `call.done`.
 * call.result  {handle, text, images?, failed?, granted?: RIGHTS}; for `whole_file`, one descriptor unless it
 *              failed: a memfd with the bytes.
 *              {handle, stopped: true, acted} if a `call.stop` ended it; `acted` is tool_run_has_acted.
 *              Every `call` gets exactly one.
 *
 * ---- Front end to agent: requests
 *
 * Each has an integer `id`, and gets one `reply`. A reply comes before the events that its request causes,
 * except for `cancel` and `suspend`, where it follows them. Only `suspend` replies later than at once.
 *
 * start     {folder?, tools: [{name, description, parameters}], settings?: {model?, plan?},
 *            effort?, max_steps?, max_tokens?, starting_servers?, user?: {instructions?, skills?: SKILLS}}
 *           -> {model, plan, turn?, unfinished: [{agent, turn}], wake_pending, recap?: {input?, answer?}}
 *           Opens the journal in `folder`, and loads it if it is there; no turn starts. Without a folder the
 *           session is ephemeral. `settings` holds only what the user has just asked for, and overrides what
 *           the root has stored; naming the same model as before does not undo a move to the fallback model.
 *           `turn` is the root's latest, and `recap` the last words of the user and of the root, shortened.
 * submit    {mode, text?, agent?, expected_turn?, settings?: {model?, plan?}, output_schema?, context?,
 *            attachments?: [{name, text} or {name, data}]}
 *           -> {status: "started" | "steered", turn} or {status: "refused", reason}
 *           The parameters and the result of `turn/submit`. All of them are validated here.
 * cancel    {agent?} -> {}
 *           Cancels that agent's turn, and those of all below it.
 * continue  {} -> {continued: COUNT}
 *           Continues every unfinished turn of the tree, or wakes the root if mail waits. A continued turn
 *           goes on under a new TURN. An `idle` follows sooner or later, even if COUNT is 0.
 * load      {agent} -> {agent, state, turn?, model, plan}
 *           `state` is "idle", "running" or "unfinished".
 * compact   {agent?} -> as for submit
 * note      {text, output?, at?} -> {}
 *           Tells the root, at its next request, of something that the user has done. `output` is untrusted.
 *           With `at`, a time in milliseconds, it is a command of theirs that began then.
 * clear     {} -> {}
 *           Closes every child and forgets the root's history. It fails while a turn runs.
 * status    {} -> {model, effort?, plan, context_tokens, context_window, usage, max_steps, max_tokens,
 *                  children, mcp_servers: {NAME: TOOL_COUNT}, periods: [{at, turn?}]}
 *           `periods` says when the latest turns that the user started, and their own commands, began.
 * history   {} -> {items}
 *           The newest 8 MiB of the root's items (agent/model/model.h), less what no person saw.
 * drain     {} -> {}
 * suspend   {} -> {unfinished: [{agent, turn}], wake_pending, turn?}
 *           Stops every call with why "suspended", and replies once all is on disk. Afterwards nothing starts
 *           by itself until a `submit`, `compact` or `continue` is accepted. A call that had not acted is
 *           sent again when its turn is continued, with the same agent, call and arguments.
 *
 * ---- Agent to front end
 *
 * reply         {id, result} or {id, error: TEXT, invalid?}
 *               `invalid` blames the request's parameters. If `start` fails, the agent is of no further use.
 * call          {handle, call, tool, arguments, agent, turn, step, environments: [NAME], rights: RIGHTS,
 *                plan, evidence, whole_file?, server?, shown?}
 *               Runs a sandboxed tool, or asks leave to call one of that MCP server; then the values of
 *               `arguments` are null, and `shown` is a short text of them.
 *               `handle` is an integer that this process never uses twice, `call` the
 *               model's id, `arguments` an object, and `evidence` what struct call_origin describes.
 * call.done     {handle, text, failed}
 *               What the MCP server answered. The `call.result` adds what the server was refused.
 * mcp.restart   {name}
 *               Follows the turn.start with which the root's mode has changed. One `mcp.server` answers it.
 * call.stop     {handle, why: "cancelled" | "suspended"}
 *               Ignored if the result has been sent already.
 * agent.closed  {agent}
 *               Its background processes end, and what was granted to it is forgotten: the path may be used
 *               again.
 * idle          {status?, answer?, error?}
 *               No turn runs or is about to start, anywhere in the tree. The fields describe the last turn of
 *               the root that ended in this process, as in `turn.end`; `answer` is its last message.
 * event         {event: {type, agent, turn?, step?, ...}}
 *               For --json and serve, once `session` is added:
 *                 turn.start  {model, plan, cause, continues?: TURN}
 *                             `cause` is "input", "mail", "continue" or "compact".
 *                 text.delta  {text}
 *                 reasoning.delta  {text}
 *                 usage       {context_tokens, context_window}  After each reply.
 *                 message     {text, interrupted?}  The whole of what the deltas before it spelt.
 *                 retry       {reason, wait_ms}     Deltas since the last message are void.
 *                 call.start  {call, tool, command} Only for the tools for agents, and for unsound calls.
 *                 call.end    {call, tool, status, duration_ms, error?, interrupted?}  The status is 0 or 1.
 *                 compaction  {model, reason: "limit" | "overflow" | "request", dropped_items}
 *                 notice      {text}                A sentence for the user.
 *                 turn.end    {status, error?, stop?, usage: {input_tokens, cached_tokens, output_tokens}}
 *                             `stop` is "max_steps" or "max_tokens" if the budget has ended it.
 *               The front end makes the rest: session.start, environment.ready, ask.open, ask.close, and
 *               call.start and call.end of sandboxed tools and MCP servers' tools.
 *
 * ---- What the front end enforces
 *
 * A call's `environments`, `rights` and `plan` say what its step holds, and can only narrow what the
 * supervisor knows for itself, which the supervisor stores outside SESSION/agent:
 *   - an environment counts only if it is ready;
 *   - a path counts only if the user granted it to that agent or to one of its ancestors;
 *   - the workspace is read-only if the step says so, or if the user has put that agent or one of its
 *     ancestors in plan mode. Only `start` and a `submit` that was accepted change that mode: at once, except
 *     that a mode which came with a steer begins at that agent's next turn.start;
 *   - an MCP server is ended when the root's mode changes, and started anew for the new mode.
 *
 * ---- What is stored in SESSION/agent
 *
 * AGENT_JOURNAL_FILE belongs to the agent; a session can be resumed if it exists. AGENT_SUMMARY_FILE is for
 * listings, and is replaced whenever a turn of the root starts or ends, and on suspending:
 *   {version: 1, title, model, turns, updated: TIMESTAMP, status}
 * `title` is the start of the user's first words. `status` is that of `turn.end`, or "running", which in a
 * session that is not live means that it crashed. Open it with open_beneath, and escape what is shown.
 */
#pragma once

#define AGENT_PROGRAM "postern-agent"
#define AGENT_FOLDER "/run/postern/agent" /* Where the agent sees SESSION/agent. */
#define AGENT_ROOT "root"
#define AGENT_JOURNAL_FILE "journal.jsonl"
#define AGENT_SUMMARY_FILE "summary.json"
#define MCP_TOOL_PREFIX "mcp__"

enum {
    AGENT_CHANNEL_FD = 3,
    AGENT_SUMMARY_BYTES_MAX = 4096,
    AGENT_DEPTH_MAX = 4,  /* Levels below the root. */
    AGENT_COUNT_MAX = 64, /* Children that are open at one time. */
    AGENT_NAME_MAX = 64,  /* A part of a path: letters, digits, "_" and "-". */
};
