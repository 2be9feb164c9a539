/* policy/approval/answer.h: how an ask ends, and the words for it. A zeroed value never allows. */
#pragma once

#include "policy/grants.h"

enum {
    ASK_ID_SIZE = 32,
    ASK_REASON_SIZE = 512,
};

enum ask_outcome {
    OUTCOME_UNAVAILABLE,
    OUTCOME_ALLOWED,
    OUTCOME_DENIED,
    OUTCOME_EXPIRED,
    OUTCOME_ABANDONED,
    OUTCOME_CANCELLED,
    OUTCOME_SUSPENDED,
};

enum decider {
    DECIDER_SYSTEM,
    DECIDER_RULE,
    DECIDER_GRANT,
    DECIDER_DEFAULT,
    DECIDER_HOOK,
    DECIDER_GUARDIAN,
    DECIDER_USER,
};

/* From the narrowest to the widest. */
enum ask_scope {
    SCOPE_ONCE,
    SCOPE_SESSION,
    SCOPE_ALWAYS,
};

enum review_verdict {
    REVIEW_UNAVAILABLE,
    REVIEW_PASS,
    REVIEW_ALLOW,
    REVIEW_DENY,
};

/* A plain value: copy it freely. */
struct answer {
    enum ask_outcome outcome;
    enum decider by;
    enum ask_scope scope;
    uint64_t seconds;      /* For how long its grant holds; 0 for as long as its scope. */
    const char *through;   /* What a person answered through, or NULL. Static. */
    char ask[ASK_ID_SIZE]; /* Empty if no ask was opened. */
    char reason[ASK_REASON_SIZE];
    char rule[PATTERN_SIZE];   /* The rule that gave it, or empty. */
    char grant[GRANT_ID_SIZE]; /* The grant that gave it or was made from it, or empty. */
};

/* What one hook, or the guardian, said. */
struct review {
    enum decider by;
    enum review_verdict verdict;
    enum ask_scope scope;
    const char *reason;   /* Never NULL. */
    const char *reviewer; /* The hook's program, or NULL. */
    const char *risk;     /* The guardian's word for it, or NULL. */
    bool is_system;       /* The system's policy chose this reviewer, and no later layer had a say. */
};

/* An answer for once. */
struct answer answer_make(enum ask_outcome outcome, enum decider by, const char *reason);
/* Copies as much of `text`, which may be NULL, as fits in whole characters. */
void answer_copy_text(char *into, size_t size, const char *text);

/* As the audit log spells them. */
const char *ask_outcome_name(enum ask_outcome outcome);
const char *decider_name(enum decider by);
const char *ask_scope_name(enum ask_scope scope);
const char *review_verdict_name(enum review_verdict verdict);

/* These take any letter case, and refuse NULL. */
bool ask_scope_parse(const char *name, enum ask_scope *ret);
bool review_verdict_parse(const char *name, enum review_verdict *ret);
