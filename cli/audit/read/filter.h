/* cli/audit/read/filter.h: which audit records a user asked for. */
#pragma once

#include "common/clock.h"
#include "common/json.h"
#include "policy/pattern.h"

/* A record must pass each list that is not empty, by matching any one of its items. */
struct audit_filter {
    struct strings hosts, decisions, deciders, events; /* As typed; audit_filter_finish checks them. */
    const char *since;

    struct pattern *patterns;
    int64_t since_ms;
    char since_stamp[TIMESTAMP_SIZE]; /* Empty for no bound. */
};

int audit_filter_finish(struct audit_filter *filter, struct error *err);
void audit_filter_free(struct audit_filter *filter);

/* False only if the line can't match. It looks without parsing, which is what makes a filter fast. */
bool audit_filter_may_match(const struct audit_filter *filter, const char *line);
bool audit_filter_matches(const struct audit_filter *filter, const cJSON *record);

/* "allow" or "deny" if the record is the one that decides something, else NULL. */
const char *record_decision(const cJSON *record);
/* Copies the first short, plain value of a quoted key, such as "\"event\"", out of an unparsed line. */
bool line_peek(const char *line, const char *quoted_key, char *into, size_t size);

/* Reads the value of --since: an age or a time. */
int since_parse(const char *text, int64_t *ret_ms, struct error *err);
