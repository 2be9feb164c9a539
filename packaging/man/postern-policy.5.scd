postern-policy(5)

# NAME

postern-policy - what a Postern sandbox may reach

# DESCRIPTION

A policy is JSON with comments. Every key is optional. The layers are
_/etc/postern/policy.json_, _$XDG_CONFIG_HOME/postern/policy.json_,
_WORKSPACE/.postern/policy.json_, *--tool-policy*, *--policy*, and then flags.
Lists add up, a later single value wins, and a deny wins wherever it stands. The
workspace's file can only tighten until *postern policy trust* has pinned its
hash.

An unknown or repeated key, or a wrong type, stops Postern before anything runs.
*postern policy check* reports every fault with its place.

# KEYS

*version*
	1.

*locked*
	In _/etc/postern/policy.json_ only: sections or keys that no later layer,
	flag, grant, user's hook or answer can loosen.

*network.default*
	For unlisted hosts: ask, deny, or report (allow and mark).

*network.allow*, *network.deny*
	Patterns, or objects with *host*, *reason*, *methods*, *paths*, *programs*
	and, for an allow, *private* and *max_upload_mb*. With methods or paths, the
	host's TLS is inspected. With programs, the rule is only for those
	executables. The upload limit counts over a session.

*network.host_ports*, *network.publish*
	Loopback ports to bring into the sandbox, and out of it.

*network.upstream_proxy*
	An HTTP proxy's URL. The default comes from the usual variables.

*files.read*, *files.write*
	More paths for the sandbox.

*files.hide*, *files.unhide*
	Patterns in the workspace to hide beside the usual secrets, and exceptions.

*files.protect*, *files.unprotect*
	Patterns in the workspace whose writes go to quarantine, beside the files
	that git, editors, shells and agents run, and exceptions.

*env.pass*, *env.set*
	Variables to let through, and to set.

*commands*
	Rules for the agent's shell calls: *prefix*, *decision* (allow, ask or
	deny) and *reason*. They never lift the sandbox.

*limits*
	*seconds*, *processes*, *memory_mb*, *tmp_mb*, and *undo_mb*: how much
	*postern undo* keeps for a workspace, 2048 by default.

*approvals*
	*timeout_seconds*; *hooks*, each with a *command* and its own timeout; and
	*guardian*, with *model*, *provider*, *base_url* and *api_key_env*.

*credentials*
	Each has *env* and *hosts*, and may have *programs*. The sandbox holds a
	placeholder, and the value goes only to those hosts, over TLS.

*git*
	Where your keys are used without an ask. *fetch* lists remotes, such as
	git.example.com/team/\*\*. *push* lists objects with *remote*, *branches*
	and *force*, which also covers deleting. *sign* is allow, ask or deny.

*audit*
	*signing_key*, an ssh key that signs each log, and *syslog*.

*agent*
	*provider*, *model*, *base_url*, *api_key_env*, *fallback_model*,
	*context_tokens* and *mcp_servers*, each with *command* and *env*, or with
	*url* and *headers*.

*tests*
	Each has *host*, *expect* (allow, ask or deny) and perhaps *program*.
	*postern policy check* exits with 1 if one fails.

# PATTERNS

```
example.com        that name
*.example.com      names below it, at any depth
**.example.com     those and the name itself
*                  every name and address
192.0.2.0/24       addresses; also 192.0.2.7 and [2001:db8::1]
example.com:8443   that port; :* is any
```

With no port, an allow means 80 and 443, and a deny means all.

# EXAMPLE

```
{
  "version": 1,
  "network": {
    "allow": ["registry.example.com", "git.example.com:22"],
    "deny": [{ "host": "telemetry.example.com", "reason": "no telemetry" }]
  },
  "commands": [{ "prefix": ["git", "push"], "decision": "ask" }]
}
```

# SEE ALSO

*postern*(1). A JSON Schema for editors is in _share/postern/policy.schema.json_
under the installation's prefix.
