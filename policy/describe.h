/* policy/describe.h: a policy as rows of key, value and origin, to show it or to compare two. */
#pragma once

#include "common/json.h"
#include "policy/policy.h"

struct policy_row {
    const char *key, *value;
    const char *origin;                 /* NULL for a built-in default. */
    const char *reason;                 /* Or NULL. */
    const struct network_rule *rule;    /* If the row is one. */
    const struct command_rule *command; /* Likewise. */
    bool is_locked;                     /* For whoever shows it to set. */
};

typedef void policy_row_visitor(void *context, const struct policy_row *row);

void policy_visit_default(const struct policy *policy, policy_row_visitor *visit, void *context);
void policy_visit_rules(const struct policy *policy, policy_row_visitor *visit, void *context);
/* Both of those: all that a live session reloads. */
void policy_visit_network(const struct policy *policy, policy_row_visitor *visit, void *context);
void policy_visit_rest(const struct policy *policy, policy_row_visitor *visit, void *context);

/* The row's value, with what narrows or widens it: "example.com (private)". The caller owns it. */
char *policy_row_text(const struct policy_row *row);
char *network_rule_origin(const struct network_rule *rule); /* "FILE:LINE" or the flag; the caller owns it. */
const char *verdict_name(enum verdict verdict);
extern const char *const verdict_names[], *const network_default_names[]; /* Each ends in NULL. */
