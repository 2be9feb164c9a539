/* supervisor/approvals/approvals.h: the one listener through which a connection, a command or a permission is
 * decided: deny rules and grants, allow rules and grants, the default, hooks, the guardian, a person.
 *
 * Runs in:   the supervisor, privileged.
 * Distrusts: what is asked, and what hooks and the guardian say of it.
 * Promises:  every request gets exactly one verdict, by its deadline, unless its waiter hangs up.
 */
#pragma once

#include "policy/approval/answer.h"
#include "policy/grants.h"
#include "supervisor/session/call.h"

/* A verdict, as a plain value. A text that does not apply is empty. */
struct approval {
    bool allowed;
    bool marked;         /* Allowed only because the default is `report`. */
    bool private;        /* A person was shown a private address, and allowed it. */
    const char *by;      /* As the audit log spells it. Static. */
    const char *outcome; /* Of the ask, as the audit log spells it; NULL if there was none. Static. */
    char reason[ASK_REASON_SIZE]; /* Never empty. It may be a hook's or a model's words: escape it. */
    char rule[PATTERN_SIZE];      /* The rule's or the grant's pattern. */
    char ask[ASK_ID_SIZE];
    char grant[GRANT_ID_SIZE];
};

/* Sets decision, by, reason and, where they apply, rule, ask, grant and marked. */
void approval_to_fields(const struct approval *approval, cJSON *fields);

int approvals_open(struct session *session, struct approvals **ret, struct error *err);
/* These two close the owner's asks. Their waiters' handlers run inside. */
void approvals_end_call(struct approvals *approvals, struct call *call, enum call_end why);
void approvals_end_environment(struct approvals *approvals, struct environment *environment);
void approvals_close(struct approvals *approvals); /* Accepts NULL. */

/* ---- Asking
 *
 * Each of the four calls either decides at once, fills *ret and returns NULL, or returns a waiter. Then the
 * handler runs exactly once, later, and the waiter is gone. It may ask, hang up and close calls. Requests are
 * copied, and no handler runs inside these calls.
 */
struct ask_waiter;
typedef void approval_handler(void *context, const struct approval *approval);

struct network_request {
    struct environment *environment;
    struct call *call; /* NULL if the connection names none. */
    const struct host *host;
    uint16_t port;
    /* For the second ask, about a host that was allowed: the address for which decide_address said
     * VERDICT_ASK, and the `is_own` that it was given. Else NULL. */
    const struct address *address;
    bool address_is_own;
};

struct permission_request {
    struct call *call;
    const char *reason;
    const struct strings *hosts;        /* Patterns, as the model wrote them. Each list may be NULL. */
    const struct strings *read, *write; /* Real paths that a sandbox may be given. */
};

/* The caller writes `net.decision`. */
struct ask_waiter *approvals_ask_network(struct approvals *approvals, const struct network_request *request,
                                         approval_handler *on_verdict, void *context, struct approval *ret);
/* Writes `command.decision` for a script that is refused, or allowed by a grant, without an ask. */
struct ask_waiter *approvals_ask_command(struct approvals *approvals, struct call *call, const char *script,
                                         approval_handler *on_verdict, void *context, struct approval *ret);
/* Allowed hosts are grants, or preapprovals, by the time of the verdict; the file rights are the caller's to
 * hand on. Writes `permission.decision` if there is no ask. */
struct ask_waiter *approvals_ask_permission(struct approvals *approvals,
                                            const struct permission_request *request,
                                            approval_handler *on_verdict, void *context,
                                            struct approval *ret);
/* Only a person can answer, and only for this once. `digest` stands for the files that `diff` shows. */
struct ask_waiter *approvals_ask_quarantine(struct approvals *approvals, struct call *call,
                                            const char *digest, const char *diff,
                                            approval_handler *on_verdict, void *context,
                                            struct approval *ret);
/* The handler will not run. The ask stays open for a retry. Accepts NULL. */
void approvals_hang_up(struct ask_waiter *waiter);

/* Tells the hooks of a refusal by a deny rule that was decided elsewhere: of an address, or of a path. */
void approvals_report_refusal(struct approvals *approvals, const struct network_request *request,
                              const char *reason);

/* ---- Being the person
 *
 * There is a person unless session->ask is ASK_NEVER; it is read anew for each ask. The terminal prompt and
 * `postern approvals` need nothing from a front end.
 */
struct approval_person {
    /* An ask now waits for a person. It has the fields of `ask.open`, with "session", "environment", "call",
     * "agent", "expires" and "reviews": [{"by", "verdict", "reason"}...]. `text` says the same in a few
     * escaped lines. */
    void (*on_ask)(void *context, const cJSON *ask, const char *text);
    /* An ask that on_ask told of has closed, however that came about. May be NULL. */
    void (*on_settled)(void *context, const char *ask);
    void *context;
};

/* Copies `person`; NULL removes it. Its handlers must not call back into the session's parts. */
void approvals_set_person(struct approvals *approvals, const struct approval_person *person);

/* A person's answer to an open or parked ask of this session. `decision` is "allow" or "deny"; `scope` is
 * "once", "session", "always" or NULL. Fails with -EINVAL for other words, -ENOENT if it comes too late,
 * -EPERM if a deny stood against the allow, and -EIO if it could not be recorded. Handlers run inside. */
int approvals_answer(struct approvals *approvals, const char *ask, const char *decision, const char *scope,
                     struct error *err);
/* The person could not be asked, or gave no answer: closes the ask as `unavailable`, if it is still open. */
void approvals_give_up(struct approvals *approvals, const char *ask, const char *reason);

/* Forgets the parked asks of an agent whose suspended turn will not go on; with NULL, of every agent. */
void approvals_drop_parked(struct approvals *approvals, const char *agent);
