postern(1)

# NAME

postern - run a coding agent on a repository that you don't trust

# SYNOPSIS

*postern run* [_options_] -- _command_ [_argument_...]++
*postern wrap* [_options_] _preset_ [_argument_...]++
*postern agent* [_options_] [_task_]++
*postern* _command_ *--help*

# DESCRIPTION

Postern runs commands in a seccomp and namespace sandbox that can write the
workspace and nothing else of yours. A proxy decides each host. What policy does
not allow goes to review hooks, a guardian model or a person, and every decision
is written to a hash-chained audit log.

Each write to the workspace is judged and recorded before it is made, so it can
be undone. What your own tools would run, such as git's hooks and editors'
settings, goes to quarantine: sandboxes see it, and your machine does not until
you restore it. Secrets that you have and the repository doesn't are hidden.

# COMMANDS

Every command has *--help* with its own options and examples, and every listing
has *--json*. *--last* may stand wherever _session_ does.

*run* [_options_] -- _command_ [_argument_...]
	One command in the sandbox.

*shell* [_options_]
	Your shell in the sandbox. Your tools' settings come along, and git uses your
	keys from outside.

*exec* [_session_] [-- _command_ [_argument_...]]
	One more command, or a shell, in a live session's sandbox.

*wrap* [_options_] _preset_ [_argument_...]
	Another coding agent in the sandbox, with your settings and login for it:
	claude, codex, gemini, opencode or a preset of yours. *--list* shows them.

*agent* [_options_] [_task_]
	The coding agent. Without a task, a conversation.

*resume* [_options_] _session_ [_task_]
	Carries on an agent session.

*batch* run _tasks.csv_ *-o* _folder_ [*-j* _n_] [_options_]
	A command or the agent on each of many repositories, each in a copy of its
	own. Run again, it skips what has finished, unless that failed and you give
	*--retry-failed*. *--clone-allow* _pattern_ allows hosts for cloning only.

*batch* render _tasks.csv_ *--image* _image_ *--volume* _claim_ [*-j* _n_] [_options_]
	Prints the same tasks as a Kubernetes Job. It also takes *--name*,
	*--secret*, *--cpu*, *--memory*, *--disk* and *--seccomp*.

*sessions* [*--agent*]
	Lists sessions, or only those that can be resumed.

*approvals* list | allow _ask_ | deny _ask_ | grants | revoke _grant_
	Answers open asks from another terminal, for *--scope* once, session or
	always, or *--for* a time. Lists and revokes what was granted.

*policy* init [*--yes*] | check [_file_] [*--system*] | show | suggest [_session_]
	Writes a policy, reports its faults, prints the merged layers, or prints the
	smallest one that allows what a session used. See *postern-policy*(5).

*policy* trust [*--yes* | *--revoke*]
	Lets the workspace's policy, as it is now, loosen yours.

*policy* explain _host_[:_port_] [*--program* _path_]
	Says what would happen to a connection, and why.

*policy* allow | deny _pattern_ [*--private*] [*--for* _time_] [*--everywhere*] [*--reason* _text_]
	Saves a grant or a refusal.

*audit* show | summary | export *--format* csv | report *-o* _file_ [_session_]
	Reads the audit log, filtered by *--host*, *--decision*, *--by*, *--event*
	and *--since*. The first two can *--follow* it.

*audit* verify [_session_] [*--dir* _folder_] [*--signers* _file_] [*--head* _hash_]
	Checks that no record or session was changed or removed. The readers take
	the first two options too, for logs collected from other machines.

*audit* prune *--older-than* _days_ [*--dry-run*]
	Removes old sessions with their logs, and records that.

*changes* list | diff _session_ [*--call* _id_]
	What a session changed, staged and put in quarantine. For a diff, *--raw*
	gives the files byte for byte, and *--left* leaves out what was undone.

*changes* apply _session_
	Writes the changes of a *--staged* session to the workspace.

*changes* restore | discard _session_ [*--path* _path_]
	Lets quarantined files in, or drops them. Without *--path*, discard drops
	staged changes too.

*undo* [_session_] [*--call* _id_] [*--since* _time_] [*--until* _time_] [*--path* _path_] [*--dry-run*]
	Puts back what a session changed; by default this workspace's newest that
	has changes left. A file that you have changed since is left alone and
	named, and the status is then 1.

*redo* [*--dry-run*]
	Reverses this workspace's newest undo.

*acp* [_options_] [_preset_ [_argument_...] | *--* _agent_...]
	An agent for an editor, over the Agent Client Protocol on stdio:
	Postern's own, or another one in the sandbox.

*mcp* [_options_]
	The sandboxed tools, as an MCP server on stdio.

*serve* [*--resume* _session_] [_options_]
	The agent, as JSON-RPC on stdio.

*doctor*
	Tries each wall, and names the cause and the cure of each failure.

*clean* [*--homes*] [*--undo*] [*--older-than* _days_] [*--dry-run*]
	Removes the caches in private homes; if asked, also whole homes, and what
	undo keeps for workspaces that are gone.

# OPTIONS

*-C* _dir_
	The workspace. The default is the enclosing repository, else the current
	folder. / and the home folder are refused.

*--policy* _file_
	One more policy layer.

*--tool-policy* _file_
	A layer before that one, for a program that starts Postern.

*--allow* _pattern_, *--allow-private* _pattern_, *--deny* _pattern_
	Network rules. Repeatable.

*--read* _path_, *--write* _path_, *--env* _name_[=_value_]
	More files and variables for the sandbox. Repeatable. Your machine's Unix
	sockets are out of reach, unless *--write* names the socket itself.

*--unhide* _pattern_
	Shows files that are hidden as secrets. Repeatable.

*--host-port* _n_, *--publish* _n_
	Bring a loopback port into the sandbox, or out of it. Repeatable.

*--ask* terminal | queue | suspend | never
	How a person is asked: by a prompt, through *postern approvals*, by parking
	the agent session, or not at all.

*--ask-timeout* _seconds_
	How long an ask stays open. The default is 120.

*--timeout* _seconds_
	The wall-clock limit of a call.

*--user* _name_
	As root: run commands as that user.

*--staged*
	Keep writes out of the workspace until *postern changes apply*.

# AGENT OPTIONS

*--provider* responses | chat | anthropic, *--model* _name_, *--base-url* _url_
	The model.

*--api-key-env* _name_
	The variable with the key for *--base-url*.

*--effort* none | minimal | low | medium | high | xhigh | max
	How much the model reasons.

*--max-steps* _n_, *--max-tokens* _n_
	End a task after that many model requests, or tokens.

*--image* _file_
	Attach an image to the first message. Repeatable.

*--output-schema* _file_
	Ask for an answer that fits this JSON Schema.

*--plan*, *--no-plan*
	Enter or leave plan mode, in which the workspace is read-only.

*--ephemeral*
	Store no history; the session can't be resumed.

# EXIT STATUS

Of *run*, *shell*, *exec* and *wrap*: the command's own; 128+N for signal N; 124
timed out; 125 Postern failed or refused, and nothing ran; 126 not executable;
127 not found.

Of *agent* and *resume*: 0 completed, 1 failed, 2 bad usage or policy, 3
suspended, 130 cancelled.

Of the rest: 0 fine, 1 failed or "no", 2 bad usage or input.

# ENVIRONMENT

*OPENAI_API_KEY*, *ANTHROPIC_API_KEY*
	The model's key. No command in a sandbox sees it.

*POSTERN_MODEL*
	The model, where no option or policy names one.

*HTTPS_PROXY*, *HTTP_PROXY*, *NO_PROXY*, *SSL_CERT_FILE*
	An upstream proxy, and the authorities that servers are verified against.

*NO_COLOR*
	Turns colour off.

# FILES

_$XDG_CONFIG_HOME/postern/policy.json_
	Your policy.

_/etc/postern/policy.json_
	The machine's policy.

_$XDG_CONFIG_HOME/postern/presets/NAME.json_
	Your presets for *wrap*.

_$XDG_STATE_HOME/postern/sessions/SESSION/audit.jsonl_
	A session's audit log.

_$XDG_STATE_HOME/postern/workspaces/KEY/store/_
	A workspace's quarantine, and what *undo* keeps.

# SEE ALSO

*postern-policy*(5), and the manual in _share/doc/postern_ under the
installation's prefix.
