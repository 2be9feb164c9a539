/* common/hash.h: SHA-256, or the SHA-1 of git's older repositories, of bytes that come in parts. */
#pragma once

#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>

#include "common/digest.h"

struct hash {
    const struct nettle_hash *kind;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } state;
};

void hash_start(struct hash *hash, const struct nettle_hash *kind); /* &nettle_sha256 or &nettle_sha1. */
void hash_add(struct hash *hash, const void *bytes, size_t length);
void hash_end(struct hash *hash, uint8_t *into);
void hash_end_hex(struct hash *hash, char into[DIGEST_SIZE]);
