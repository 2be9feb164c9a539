/* supervisor/approvals/access_request.h: what is being asked, what the rules say of it, and how it is written
 * down.
 */
#pragma once

#include "policy/approval/table.h"
#include "supervisor/approvals/approvals.h"

enum {
    PERMISSION_ITEMS_MAX = 64, /* Hosts and paths in one request: more than that, nobody would read. */
};

struct access_request {
    struct live_policy *policy;
    enum grant_kind kind;
    struct environment *environment;
    struct call *call; /* NULL if the environment owns it. */
    bool needs_person;

    /* A connection. */
    struct host host;
    uint16_t port;
    bool has_address, address_is_own;
    struct address address;
    char *program; /* Also for an identity. NULL if it is not known. */

    /* A command's script, or a permission or an identity in one canonical line. Grants are for this text. */
    char *text;
    struct script_match match;
    char *reason;
    char *diff; /* Of quarantined files, whose digest is in `text`. */
    cJSON *identity;
    struct strings hosts, read, write;
};

/* Borrows the request's program. */
struct access_request access_request_for_network(struct live_policy *policy,
                                                 const struct network_request *request);
/* Fails with -EINVAL, and a message for the model. Free *ret either way. */
int access_request_for_permission(struct live_policy *policy, const struct permission_request *request,
                                  struct access_request *ret, struct error *err);
void access_request_free(struct access_request *access_request);

/* What the rules and grants say now. */
struct decision access_request_decide(const struct access_request *access_request);
/* Whether the system's policy locks the key that would allow it. */
bool access_request_is_locked(const struct access_request *access_request);
/* Narrows an allow to the widest scope that this request takes. */
void access_request_limit_scope(const struct access_request *access_request, struct answer *answer);
/* Makes the grants that an answer calls for, and names the first. */
int access_request_make_grants(const struct access_request *access_request, const struct answer *answer,
                               char ret_grant[GRANT_ID_SIZE], struct error *err);

struct ask_key access_request_key(const struct access_request *access_request);
/* Sets `kind` and what is asked, as `ask.open` has them. */
void access_request_to_fields(const struct access_request *access_request, cJSON *fields);
/* What must be the same for a later request to take the place of this one, if it is parked. */
cJSON *access_request_binding(const struct access_request *access_request);
/* The object that hooks and the guardian read. Without an `ask` it reports a final refusal. */
cJSON *access_request_for_reviewers(const struct access_request *access_request, const char *ask);

/* For a decision that is not VERDICT_ASK. */
struct answer answer_from_decision(const struct decision *decision);
