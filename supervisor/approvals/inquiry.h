/* supervisor/approvals/inquiry.h: what is being asked, what the rules say of it, and how it is written down.
 */
#pragma once

#include "policy/approval/table.h"
#include "policy/decide.h"
#include "supervisor/approvals/approvals.h"

enum {
    PERMISSION_ITEMS_MAX = 64, /* Hosts and paths in one request: more than that, nobody would read. */
};

struct inquiry {
    enum grant_kind kind;
    struct environment *environment;
    struct call *call; /* NULL if the environment owns it. */
    bool needs_person;

    /* A connection. */
    struct host host;
    uint16_t port;
    bool has_address, address_is_own;
    struct address address;

    /* A command's script, or a permission request in one canonical line. Grants are for this text. */
    char *text;
    char *reason;
    char *diff; /* Of quarantined files, whose digest is in `text`. */
    struct strings hosts, read, write;
};

struct inquiry inquiry_for_network(const struct network_request *request);
struct inquiry inquiry_for_command(struct call *call, const char *script);
/* Fails with -EINVAL, and a message for the model. Free *ret either way. */
int inquiry_for_permission(const struct permission_request *request, struct inquiry *ret, struct error *err);
void inquiry_free(struct inquiry *inquiry);

/* What the rules and grants say now. */
struct decision inquiry_decide(const struct inquiry *inquiry);
/* Makes the grants that an answer calls for, and names the first. */
int inquiry_make_grants(const struct inquiry *inquiry, const struct answer *answer,
                        char ret_grant[GRANT_ID_SIZE], struct error *err);

struct ask_key inquiry_key(const struct inquiry *inquiry);
/* Sets `kind` and what is asked, as `ask.open` has them. */
void inquiry_to_fields(const struct inquiry *inquiry, cJSON *fields);
/* The object that hooks and the guardian read. Without an `ask` it reports a final refusal. */
cJSON *inquiry_for_reviewers(const struct inquiry *inquiry, const char *ask);

/* For a decision that is not VERDICT_ASK. */
struct answer answer_from_decision(const struct decision *decision);
