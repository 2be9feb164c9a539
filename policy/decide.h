/* policy/decide.h: the one place where rules, grants and the default decide a connection.
 *
 * In order: decide_host; a review if it says ask; resolve the name; decide_address for each address, literal
 * ones too; and for an inspected host, decide_request for each request. `grants` may be NULL.
 */
#pragma once

#include "policy/grants.h"
#include "policy/policy.h"
#include "policy/programs.h"

enum decided_by {
    BY_RULE,
    BY_GRANT,
    BY_DEFAULT,
    BY_SYSTEM,
};

/* Its pointers last until the policy or the grants change. */
struct decision {
    enum verdict verdict;
    enum decided_by by;
    bool marked;               /* Allowed only because the default is `report`. */
    bool needs_person;         /* An ask about a private address, which no hook or guardian may allow. */
    const char *rule;          /* The rule's or grant's pattern; NULL for the default and the system. */
    const char *origin;        /* Where the rule was written, or the grant's id; or NULL. */
    uint32_t line;             /* If not 0, the line of `origin`. */
    const struct grant *grant; /* For BY_GRANT. */
    char reason[256];          /* Never empty. It may be a repository's words: escape it for a terminal. */
};

/* Deny rules and grants, then allow rules and grants, then the default. A literal address that nothing could
 * allow (link-local, metadata) is denied here, and an unlisted private one is an ask that needs a person. */
struct decision decide_host_for(const struct policy *policy, const struct grants *grants,
                                const struct host *host, uint16_t port, const char *program);

static inline struct decision decide_host(const struct policy *policy, const struct grants *grants,
                                          const struct host *host, uint16_t port)
{
    return decide_host_for(policy, grants, host, port, PROGRAM_OTHER);
}

/* Judges an address of a host that has been allowed. `is_own` says that it is one of this machine's.
 * VERDICT_ASK means that it is private and only a person's yes is missing; with no person, it is a refusal by
 * the system, with this reason. */
struct decision decide_address(const struct policy *policy, const struct grants *grants,
                               const struct host *host, uint16_t port, const char *program,
                               const struct address *address, bool is_own);

/* Judges one HTTP request to a host that has been allowed, by the methods and paths rules. `path` comes from
 * request_path_normalise. Never asks. */
struct decision decide_request(const struct policy *policy, const struct host *host, uint16_t port,
                               const char *program, const char *method, const char *path);

const char *decided_by_name(enum decided_by by); /* As the audit log spells it. */

struct decision decision_by_grant(const struct grant *grant);
PRINTF_LIKE(2, 3)
void decision_explain(struct decision *decision, const char *format, ...); /* Sets reason. */
