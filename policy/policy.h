/* policy/policy.h: the merged policy. Read its members freely; only policy/file/layer.h writes them. */
#pragma once

#include "common/text.h"
#include "policy/index.h"

#define SYSTEM_POLICY "/etc/postern/policy.json"

enum {
    POLICY_VERSION = 1,
    POLICY_BYTES_MAX = 16 * 1024 * 1024,
    POLICY_ENTRIES_MAX = 100000, /* In one file's lists, apart from network and command rules. */
    POLICY_ASK_SECONDS = 120,
    POLICY_HOOK_SECONDS = 10,
};

/* In order of strictness. */
enum verdict {
    VERDICT_ALLOW,
    VERDICT_ASK,
    VERDICT_DENY,
};

/* In order of strictness. */
enum network_default {
    DEFAULT_REPORT,
    DEFAULT_ASK,
    DEFAULT_DENY,
};

/* Kept small, as there may be millions. */
struct network_rule {
    const char *text;       /* The pattern's canonical spelling. */
    const char *file;       /* Or the flag. */
    char *reason;           /* Or NULL. */
    uint32_t line;          /* 0 for a flag. */
    uint32_t max_upload_mb; /* 0 for no limit. */
    bool private, is_one_address;
    struct strings programs; /* Path patterns. If there are any, the rule is only for those executables. */
    struct strings methods, paths; /* An empty list stands for all. With either, the rule is narrow. */
};

struct network_rules {
    struct network_rule **items;
    size_t count;
    struct strings files;               /* What the rules' `file` points to. */
    struct pattern_index whole, narrow; /* The rules without methods and paths, and those with. */
};

struct command_rule {
    struct strings prefix;
    char *text; /* The prefix, as one line. */
    enum verdict verdict;
    char *origin;
    char *reason; /* Or NULL. */
};

struct policy_ports {
    uint16_t *items; /* No port twice. */
    size_t count;
};

enum {
    FOREGROUND_SECONDS = 600 /* The time limit of a tool call, where limits.seconds sets none. */
};

/* Each is 0 if not set. --timeout sets seconds. */
struct policy_limits {
    uint64_t seconds, processes, memory_mb, tmp_mb, undo_mb;
};

struct policy_hook {
    struct strings command;
    uint64_t timeout_seconds; /* Never 0. */
    bool is_system;           /* The system's policy names it. */
};

/* Each is NULL if not given. `provider` is "responses", "chat" or "anthropic". */
struct policy_model {
    char *provider, *model, *base_url, *api_key_env;
};

struct policy_credential {
    char *env;
    struct pattern *hosts; /* Without a port: 80 and 443. */
    size_t host_count;
    struct strings programs; /* Path patterns. If there are any, only those executables get the value. */
};

/* Patterns for path_pattern_matches, so each starts with a slash. */
struct push_rule {
    char *remote;        /* Such as "/git.example.com/team/app". */
    struct strings refs; /* Such as "/refs/heads/main". An empty list stands for all. */
    bool force;          /* It also allows forced updates and deletions. */
};

struct policy_mcp_server {
    char *name;
    struct strings command; /* Empty if it has a URL. */
    struct strings env;     /* NAME=VALUE, for the command. */
    char *url;              /* NULL if it has a command. */
    struct strings headers; /* NAME=VALUE, for the URL. */
};

/* A company's proxy. With neither a port nor a fault, there is none. */
struct upstream {
    struct host host;
    uint16_t port;
    char authorization[1024]; /* A whole Proxy-Authorization line, or empty. */
    char fault[256];          /* Why it can't be used, or empty. */
};

enum upstream_use {
    UPSTREAM_HTTP,
    UPSTREAM_HTTPS,
    UPSTREAM_OTHER,
    UPSTREAM_USES,
};

/* One line of `postern policy show`, for a value that is not a network or command rule. */
struct policy_setting {
    char *key, *value, *origin;
};

struct policy {
    struct strings locked; /* Keys, such as "network.allow". A locked section has each of its keys here. */
    struct {
        enum network_default unlisted;
        char *unlisted_origin; /* NULL if no layer set it. */
        struct network_rules allow, deny;
        struct policy_ports host_ports, publish;
        char *upstream_proxy; /* NULL: the usual variables. "": none. It may hold a password. */
    } network;
    struct { /* No key sets these. A session's come from upstream_proxy, or from the variables. */
        struct upstream by_use[UPSTREAM_USES];
        struct pattern *exempt;
        size_t exempt_count;
    } upstream;
    struct {
        struct strings read, write;                      /* Absolute. */
        struct strings hide, protect, unhide, unprotect; /* Patterns, relative to the workspace. */
        /* No key sets these. They are the policy's own files, where those lie in the workspace. */
        struct strings policies;
    } files;
    struct {
        struct strings pass; /* Names. */
        struct strings set;  /* NAME=VALUE, no name twice. */
    } env;
    struct command_rule *commands;
    size_t command_count;
    struct policy_limits limits;
    struct {
        uint64_t timeout_seconds; /* Never 0. --ask-timeout is in it. */
        struct policy_hook *hooks;
        size_t hook_count;
        struct policy_model guardian; /* There is a guardian if `model` is set. */
    } approvals;
    struct policy_credential *credentials;
    size_t credential_count;
    struct {
        struct strings fetch; /* Patterns like a push rule's remote. */
        struct push_rule *push;
        size_t push_count;
        enum verdict sign;
    } git;
    struct {
        char *signing_key; /* An absolute path, or NULL. */
        bool syslog;
        char *given; /* No key sets it. It is JSON, for the session.start record. */
    } audit;
    struct {
        char *provider, *model, *base_url, *fallback_model; /* NULL if not given. The flags are in them. */
        char *api_key_env;                                  /* Likewise. */
        uint64_t context_tokens;                            /* 0 if not given. */
        struct policy_mcp_server *mcp_servers;
        size_t mcp_server_count;
    } agent;
    struct { /* No key sets these. Each is a `model.setup` as JSON, less the key
                (supervisor/model/settings.h). */
        char *agent, *guardian;
    } model_setups;
    struct policy_setting *settings; /* In the order they were read. */
    size_t setting_count;
};

/* Its lists of texts, and its single texts, for whatever must visit them all. */
#define POLICY_STRINGS(p) \
    &(p)->files.read, &(p)->files.write, &(p)->files.hide, &(p)->files.protect, &(p)->files.unhide, \
        &(p)->files.unprotect, &(p)->files.policies, &(p)->env.pass, &(p)->env.set, &(p)->git.fetch, \
        &(p)->locked
#define POLICY_TEXTS(p) \
    &(p)->network.unlisted_origin, &(p)->network.upstream_proxy, &(p)->approvals.guardian.provider, \
        &(p)->approvals.guardian.model, &(p)->approvals.guardian.base_url, &(p)->agent.provider, \
        &(p)->agent.model, &(p)->agent.base_url, &(p)->agent.fallback_model, &(p)->agent.api_key_env, \
        &(p)->approvals.guardian.api_key_env, &(p)->model_setups.agent, &(p)->model_setups.guardian, \
        &(p)->audit.signing_key, &(p)->audit.given

struct policy *policy_new(void);         /* The defaults. */
void policy_free(struct policy *policy); /* Accepts NULL. */
/* For tests, fuzzers and benchmarks: a finished policy from one trusted file's text. Fails with -EINVAL and
 * the first fault. */
int policy_from_text(const char *text, struct policy **ret, struct error *err);

/* Whether the system's policy locks this key, such as "agent.base_url". */
static inline bool policy_locks(const struct policy *policy, const char *key)
{
    return strings_contain(&policy->locked, key);
}

bool network_rule_is_narrow(const struct network_rule *rule);
char *network_rule_limits(const struct network_rule *rule); /* "GET on /v1", which the caller owns. */
void network_rule_clear(struct network_rule *rule);         /* Frees its reason and its lists. */
/* Takes the rule's reason and lists, and copies its file. */
void network_rules_add(struct network_rules *rules, const struct pattern *pattern, struct network_rule *rule);
bool credential_covers(const struct policy_credential *credential, const struct host *host, uint16_t port);
/* Whether connections to this host are inspected: a narrow rule or a credential names it. */
bool policy_inspects(const struct policy *policy, const struct host *host, uint16_t port);
bool policy_inspects_any(const struct policy *policy);
