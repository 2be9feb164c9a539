/* sandbox/zygote/network.h: the environment's network namespace, which has loopback and nothing else. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "common/error.h"

/* Addresses beyond loopback's own, from the ranges for benchmarks. Without them, look-ups that ask for
 * AI_ADDRCONFIG fail. */
#define OWN_ADDRESS_4 "198.18.0.1"
#define OWN_ADDRESS_6 "2001:2::1"

enum {
    LISTEN_BACKLOG = 4096
};

struct nl_sock;

/* Brings loopback up. The caller frees *ret with nl_socket_free. */
int loopback_raise(struct nl_sock **ret, struct error *err);
/* Makes every address of this family local, so that packets for it meet the capture rule. */
int loopback_claim_all(struct nl_sock *routing, int family, struct error *err);

/* Sends all TCP that is not for the sandbox itself to one listener, which it returns, and drops such UDP. */
int capture_start(struct nl_sock *routing, struct error *err);

/* A socket on a loopback address, listening if it is a stream. Port 0 picks one, and *port says which. */
int loopback_bind(int type, in_addr_t address, uint16_t *port, struct error *err);
