/* cli/audit/check/chain.h: checking one log as it is read, in constant memory: its hash chain, its end, what
 * other files pin of it, and its signature. */
#pragma once

#include "cli/audit/check/catalogue.h"
#include "cli/audit/check/lines.h"
#include "state/audit_head.h"

enum chain_state {
    CHAIN_UNSTARTED, /* There is no log, and no sign that there was one. */
    CHAIN_FINISHED,
    CHAIN_LIVE,
    CHAIN_CRASHED,
    CHAIN_UNFINISHED, /* A collected log without an end: it was copied early, or cut short. */
    CHAIN_BROKEN,
    CHAIN_MISSING,
};

enum {
    EVENT_SIZE = 64
};

struct chain_report {
    enum chain_state state;
    struct audit_head head; /* Of the records that hold. */
    int64_t bad_seq; /* For CHAIN_BROKEN: the first record that is wrong or missing; -1 for the signature. */
    char fault[300];
    int64_t wanted_seq; /* The record whose hash was asked for, or -1. */
    bool is_signed;     /* A signature claims to cover all of it. */
    char signer[128];   /* Empty unless that was checked. */
};

typedef bool chain_visitor(void *context, const struct hashed_line *line, const char *event);

struct chain {
    /* Set these, and zero the rest. */
    const struct log_file *log;
    const char *wanted; /* A hash to look for, or NULL. */
    int signers;        /* From signers_start, or -1. */
    /* Gets every line, also after a fault. `event` is empty unless the line was checked. May be NULL. */
    chain_visitor *on_line;
    void *context;

    struct chain_report report;
    off_t offset;
    struct audit_head closed, signed_head; /* With 0 records if there is none. */
    char suspect[DIGEST_SIZE];             /* The hash of a line that does not follow the one before it. */
    bool running;                          /* Between a session.start and its end. */
    bool recovered, was_stopped;
};

/* Reads to the log's end and judges it. A log that has grown can be read on. */
void chain_read(struct chain *chain);

/* Fails with -EBADMSG, and says why, if the log of one of the user's own sessions is broken. */
int chain_check_session(const char *session, chain_visitor *on_line, void *context, struct error *err);

const char *chain_state_name(enum chain_state state);
bool chain_fails(const struct chain_report *report);
char *chain_fault_in_words(const struct chain_report *report); /* The caller owns it. */
