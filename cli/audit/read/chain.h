/* cli/audit/read/chain.h: checking one session's hash chain, in constant memory. */
#pragma once

#include "state/audit_head.h"

enum chain_state {
    CHAIN_UNSTARTED, /* There is no log, and no sign that there was one. */
    CHAIN_FINISHED,
    CHAIN_LIVE,
    CHAIN_CRASHED,
    CHAIN_BROKEN,
};

struct chain_report {
    enum chain_state state;
    struct audit_head head; /* Of the records that hold. */
    int64_t bad_seq;        /* For CHAIN_BROKEN: the first record that is wrong or missing. */
    char fault[200];
    int64_t wanted_seq; /* The record whose hash was asked for, or -1. */
};

/* `wanted` is a hash to look for, or NULL. */
struct chain_report chain_check(const char *session, const char *wanted);
const char *chain_state_name(enum chain_state state);
