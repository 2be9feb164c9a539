#include <nettle/base16.h>
#include <nettle/version.h>

#include "common/hash.h"

void hash_start(struct hash *hash, const struct nettle_hash *kind)
{
    hash->kind = kind;
    kind->init(&hash->state);
}

void hash_add(struct hash *hash, const void *bytes, size_t length)
{
    if (length > 0)
        hash->kind->update(&hash->state, length, bytes);
}

void hash_end(struct hash *hash, uint8_t *into)
{
#if NETTLE_VERSION_MAJOR < 4
    hash->kind->digest(&hash->state, hash->kind->digest_size, into);
#else
    hash->kind->digest(&hash->state, into);
#endif
}

void hash_end_hex(struct hash *hash, char into[DIGEST_SIZE])
{
    const size_t size = hash->kind->digest_size;
    uint8_t bytes[SHA256_DIGEST_SIZE];

    hash_end(hash, bytes);
    base16_encode_update(into, size, bytes);
    into[2 * size] = '\0';
}

void digest_hex(const void *bytes, size_t length, char into[DIGEST_SIZE])
{
    struct hash hash;

    hash_start(&hash, &nettle_sha256);
    hash_add(&hash, bytes, length);
    hash_end_hex(&hash, into);
}
