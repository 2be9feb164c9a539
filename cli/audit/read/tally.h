/* cli/audit/read/tally.h: the sums behind `audit summary` and `audit report`. */
#pragma once

#include "cli/audit/read/query.h"
#include "common/map.h"

struct host_tally {
    const char *endpoint;
    char *name;
    int64_t port;
    int64_t allowed, denied, bytes_up, bytes_down;
    struct strings programs; /* The first few that connected. */
    cJSON *by;               /* {"allow": {WHO: COUNT}, "deny": {WHO: COUNT}} */
};

/* An ask is counted if the filter matches any of its records. */
struct ask_story {
    cJSON *opened, *reviews, *closed; /* closed is NULL while it is open. */
    char *command;
    int64_t waited_ms;
    bool matches;
};

/* A zeroed one is empty. */
struct tally {
    int64_t records, calls, asks, quarantined, broken, missing;
    struct host_tally all; /* Only its sums. */
    struct map sessions;   /* Only its keys count. */
    struct map hosts;      /* Of struct host_tally. */
    struct map open_asks;  /* Of struct ask_story. */
    cJSON *outcomes;       /* {OUTCOME: COUNT} */
    int64_t *waits;
    size_t wait_count;
    /* Offered each counted ask when it closes, and returns true if it keeps it. May be NULL. */
    bool (*on_ask_closed)(void *context, struct ask_story *story);
    void *context;
};

/* An audit_visitor's `also`, on_entry and on_log. */
#define TALLY_NEEDS "ask.open", "review", "ask.close"
void tally_add(void *context, const struct audit_entry *entry);
void tally_add_log(void *context, const struct log_file *log, const struct chain_report *verdict);
void tally_free(struct tally *tally);
void ask_story_free(void *pointer);

/* The most decided first. The caller owns the array, which has tally->hosts.count items. */
struct host_tally *tally_sorted_hosts(const struct tally *tally, bool denied_first);
int64_t tally_wait_at(struct tally *tally, unsigned percent); /* 50 for the median. 0 without asks. */
int64_t tally_open_asks(const struct tally *tally);
/* Such as "rule 3, user 1". The caller owns it. */
char *counts_in_words(const cJSON *counts);
