/* netproxy/names.h: the addresses that stand for names, one for each call and name, from 44.128.0.0/16.
 *
 * Amateur radio keeps that range for tests and never routes it, so no real host is there. Unlike the ranges
 * that IANA reserves, it passes for public with programs that refuse private addresses.
 */
#pragma once

#include "common/map.h"
#include "policy/host.h"

/* The owner of a listener, a name or a connection, as serial numbers. `call` is 0 for the environment. */
struct owner {
    int64_t environment, call;
};

/* Whether `owner` is that call or, for a group without a call, anything in that environment. */
bool owner_is_within(struct owner owner, struct owner group);

/* A zeroed table is empty. It is bounded: the oldest name makes room. */
struct stub_names {
    struct map by_name, by_address;
    uint32_t next;
};

struct address stub_names_assign(struct stub_names *names, struct owner owner, const struct host *name);
/* If `host` is an address that was given out in this environment, puts its name there and returns its call.
 * Else returns 0. */
int64_t stub_names_restore(const struct stub_names *names, int64_t environment, struct host *host);
void stub_names_forget(struct stub_names *names, struct owner group);
