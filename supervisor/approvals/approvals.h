/* supervisor/approvals/approvals.h: where a connection, a command, a permission or the use of an identity is
 * decided: by deny rules and grants, allow rules and grants, the default, hooks, the guardian, and last a
 * person.
 *
 * Distrusts: what is asked, and what hooks and the guardian say of it.
 * Promises:  every request gets exactly one verdict, by its deadline, unless its waiter hangs up.
 */
#pragma once

#include "common/call.h"
#include "policy/approval/answer.h"
#include "policy/command.h"
#include "supervisor/approvals/terminal_owner.h"
#include "supervisor/base/owner.h"
#include "supervisor/model/process.h"
#include "supervisor/policy/live_parts.h"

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

struct approvals;

struct approvals_spec {
    enum ask_mode mode;
    bool can_suspend, is_resumed;
    const struct model_host *guardian_host; /* Borrowed. */
    struct terminal_owner terminal;
    void (*on_suspend_wanted)(void *context); /* Under --ask suspend, an ask needs a person. */
    void *context;
};

int approvals_open(struct live_policy *policy, const struct approvals_spec *spec, struct approvals **ret,
                   struct error *err);
/* Opens the socket for `postern approvals`, as the first ask does anyway. A failure is only told to the user.
 */
void approvals_listen(struct approvals *approvals);
enum ask_mode approvals_mode(const struct approvals *approvals);
void approvals_set_mode(struct approvals *approvals, enum ask_mode mode); /* For the asks that follow. */
/* A sandbox can now write this real path, so no hook is run from it. */
void approvals_distrust(struct approvals *approvals, const char *path);
const struct strings *approvals_writable(const struct approvals *approvals); /* All such paths. */
void approvals_terminal_released(struct approvals *approvals);
/* `cut` runs when rules or grants have changed, and asks approvals_why_withdrawn about each connection. */
void approvals_on_withdrawal(struct approvals *approvals, void (*cut)(void *context), void *context);
const char *approvals_why_withdrawn(const struct approvals *approvals, const struct host *host, uint16_t port,
                                    const char *program);
/* `adopt` takes the socket of each `postern exec` that reaches the session, after its first message. */
void approvals_on_exec(struct approvals *approvals, void (*adopt)(void *context, int socket), void *context);
/* These two close the owner's asks. Their waiters' handlers run inside. */
void approvals_end_call(struct approvals *approvals, struct call *call, enum call_end why);
void approvals_end_environment(struct approvals *approvals, struct environment *environment);
void approvals_close(struct approvals *approvals); /* The disk's queue must be idle. Accepts NULL. */

/* ---- Asking
 *
 * A call with `ret` may decide at once: it then fills *ret and returns NULL. Otherwise each returns a waiter.
 * Its handler runs exactly once, later, and the waiter is gone. An allow by a person or the guardian is on
 * disk by then. The handler may ask, hang up and close calls. Requests are copied, and no handler runs inside
 * these calls.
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
    const char *program; /* The executable that connected, or PROGRAM_UNKNOWN. */
};

struct identity_request {
    struct environment *environment;
    struct call *call;   /* Or NULL. */
    const cJSON *asked;  /* As policy/identity.h has it; other members are left out. It is checked here. */
    const char *program; /* Or NULL. */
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
/* Writes `identity.decision`. The reason of a refusal names the cure. */
struct ask_waiter *approvals_ask_identity(struct approvals *approvals, const struct identity_request *request,
                                          approval_handler *on_verdict, void *context, struct approval *ret);
/* Writes `command.decision` for a script that is refused, or allowed by a grant, without an ask. */
struct ask_waiter *approvals_ask_script(struct approvals *approvals, struct call *call, const char *script,
                                        struct script_match match, approval_handler *on_verdict,
                                        void *context);
/* Allowed hosts are grants, or preapprovals, by the time of the verdict; the file rights are the caller's to
 * hand on. Writes `permission.decision` if there is no ask. */
struct ask_waiter *approvals_ask_permission(struct approvals *approvals,
                                            const struct permission_request *request,
                                            approval_handler *on_verdict, void *context);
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
 * There is a person unless the mode is ASK_NEVER. The terminal prompt and
 * `postern approvals` need nothing from a front end.
 */
struct approval_person {
    /* An ask now waits for a person. It has the fields of `ask.open`, with "session", "environment", "call",
     * "agent", "expires", "scopes" (those that an allow may have) and "reviews": [{"by", "verdict",
     * "reason"}...]. `text` says the same in a few escaped lines. */
    void (*on_ask)(void *context, const cJSON *ask, const char *text);
    /* An ask that on_ask told of has closed, however that came about. May be NULL. */
    void (*on_settled)(void *context, const char *ask);
    void *context;
};

/* Copies `person`; NULL removes it. Its handlers must not call back into the session's parts. */
void approvals_set_person(struct approvals *approvals, const struct approval_person *person);

/* `failure` is NULL if the answer stands. Its code is EINVAL for other words than those below, ENOENT if the
 * answer comes too late, EPERM if a deny stood against the allow, EIO if it could not be recorded, and
 * EINPROGRESS if it waits for the system's hooks. */
typedef void answer_handler(void *context, const struct error *failure);
/* A person's answer to an open or parked ask. `decision` is "allow" or "deny"; `scope` is "once", "session",
 * "always" or NULL. on_done, which may be NULL, follows from the loop when the answer is on disk. */
void approvals_answer(struct approvals *approvals, const char *ask, const char *decision, const char *scope,
                      answer_handler *on_done, void *context);
/* The person could not be asked, or gave no answer: closes the ask as `unavailable`, if it is still open. */
void approvals_give_up(struct approvals *approvals, const char *ask, const char *reason);

/* Forgets the parked asks of an agent whose suspended turn will not go on; with NULL, of every agent. */
void approvals_drop_parked(struct approvals *approvals, const char *agent);
