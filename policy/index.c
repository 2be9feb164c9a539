/* Each pattern is a key in one hash table. A search spells out the few patterns that could match a host (the
 * name, each parent, each prefix length in use) and looks those up. */
#include "policy/index.h"

#include <string.h>

#include "common/memory.h"

struct key {
    uint8_t kind, ports, port[2];
    char hosts[HOST_SIZE]; /* The name, or the number of bits and the network. */
    size_t length;         /* How many of the bytes above are in use. */
};

struct bucket {
    size_t count;
    const void *values[];
};

struct search {
    const struct pattern_index *index;
    uint16_t port;
    pattern_visitor *visit;
    void *context;
};

static void set_name(struct key *key, enum pattern_kind kind, const char *name)
{
    const size_t length = strlen(name);

    key->kind = kind;
    memcpy(key->hosts, name, length + 1);
    key->length = offsetof(struct key, hosts) + length;
}

static void set_network(struct key *key, const struct address *address, unsigned bits)
{
    const struct address network = address_mask(address, bits);

    key->kind = PATTERN_NETWORK;
    key->hosts[0] = (char)bits;
    memcpy(key->hosts + 1, network.bytes, sizeof network.bytes);
    key->length = offsetof(struct key, hosts) + 1 + sizeof network.bytes;
}

static void set_ports(struct key *key, enum pattern_ports ports, uint16_t port)
{
    key->ports = ports;
    key->port[0] = ports == PORTS_ONE ? port >> 8 : 0;
    key->port[1] = ports == PORTS_ONE ? port & 0xff : 0;
}

static void set_pattern(struct key *key, const struct pattern *pattern)
{
    if (pattern->kind == PATTERN_NETWORK)
        set_network(key, &pattern->host.address, pattern->bits);
    else
        set_name(key, pattern->kind, pattern->host.text);
    set_ports(key, pattern->ports, pattern->port);
}

void pattern_index_add(struct pattern_index *index, const struct pattern *pattern, const void *value)
{
    struct key key;

    set_pattern(&key, pattern);

    struct bucket *bucket = map_find(&index->buckets, &key, key.length);
    const size_t count = bucket ? bucket->count : 0;

    if ((count & (count - 1)) == 0)
        bucket = must_have(realloc(bucket, sizeof *bucket + (count ? 2 * count : 1) * sizeof(void *)));
    bucket->values[count] = value;
    bucket->count = count + 1;
    map_store(&index->buckets, &key, key.length, bucket);
    if (pattern->kind == PATTERN_NETWORK)
        index->network_bits[pattern->bits / 64] |= 1ULL << pattern->bits % 64;
}

void pattern_index_remove(struct pattern_index *index, const struct pattern *pattern, const void *value)
{
    struct key key;

    set_pattern(&key, pattern);

    struct bucket *bucket = map_delete(&index->buckets, &key, key.length);

    for (size_t i = 0; bucket && i < bucket->count; i++)
        if (bucket->values[i] != value)
            pattern_index_add(index, pattern, bucket->values[i]);
    free(bucket);
}

void pattern_index_free(struct pattern_index *index)
{
    map_free(&index->buckets, free);
    *index = (struct pattern_index){0};
}

static const void *try_ports(const struct search *search, struct key *key, enum pattern_ports ports)
{
    set_ports(key, ports, search->port);

    const struct bucket *bucket = map_find(&search->index->buckets, key, key->length);

    for (size_t i = 0; bucket && i < bucket->count; i++)
        if (!search->visit || search->visit(search->context, bucket->values[i]))
            return bucket->values[i];
    return NULL;
}

static const void *try_key(const struct search *search, struct key *key)
{
    const void *found = try_ports(search, key, PORTS_ONE);

    if (!found && (search->port == 80 || search->port == 443))
        found = try_ports(search, key, PORTS_WEB);
    return found ? found : try_ports(search, key, PORTS_ALL);
}

static const void *try_name(const struct search *search, enum pattern_kind kind, const char *name)
{
    struct key key;

    set_name(&key, kind, name);
    return try_key(search, &key);
}

/* Patterns that cover every name which `kind` and `name` stand for. */
static const void *search_names(const struct search *search, enum pattern_kind kind, const char *name)
{
    const void *found = kind == PATTERN_AT_AND_BELOW ? NULL : try_name(search, kind, name);

    if (!found)
        found = try_name(search, PATTERN_AT_AND_BELOW, name);
    for (const char *dot = strchr(name, '.'); dot && !found; dot = strchr(dot + 1, '.')) {
        found = try_name(search, PATTERN_BELOW, dot + 1);
        if (!found)
            found = try_name(search, PATTERN_AT_AND_BELOW, dot + 1);
    }
    return found;
}

static const void *search_networks(const struct search *search, const struct address *address, int most_bits)
{
    const int least_bits = address_is_ipv4(address) ? ADDRESS_IPV4_OFFSET : 0;
    const void *found = NULL;
    struct key key;

    for (int bits = most_bits; bits >= least_bits && !found; bits--) {
        if (search->index->network_bits[bits / 64] >> bits % 64 & 1) {
            set_network(&key, address, (unsigned)bits);
            found = try_key(search, &key);
        }
    }
    return found;
}

static const void *search_all(const struct search *search, enum pattern_kind kind, const struct host *host,
                              int bits)
{
    const void *found = NULL;

    if (search->index->buckets.count == 0)
        return NULL;
    if (kind == PATTERN_NETWORK)
        found = search_networks(search, &host->address, bits);
    else if (kind != PATTERN_ANY)
        found = search_names(search, kind, host->text);
    return found ? found : try_name(search, PATTERN_ANY, "");
}

const void *pattern_index_find(const struct pattern_index *index, const struct host *host, uint16_t port,
                               pattern_visitor *visit, void *context)
{
    const struct search search = {index, port, visit, context};

    return search_all(&search, host->is_address ? PATTERN_NETWORK : PATTERN_NAME, host, ADDRESS_BITS);
}

const void *pattern_index_find_same(const struct pattern_index *index, const struct pattern *pattern,
                                    pattern_visitor *visit, void *context)
{
    const struct search search = {index, pattern->port, visit, context};
    struct key key;

    set_pattern(&key, pattern);
    return try_ports(&search, &key, pattern->ports);
}

const void *pattern_index_find_cover(const struct pattern_index *index, const struct pattern *inner)
{
    struct search search = {.index = index, .port = inner->port}; /* No pattern but a star has port 0. */

    if (inner->ports == PORTS_WEB) {
        search.port = 80;
        if (!search_all(&search, inner->kind, &inner->host, inner->bits))
            return NULL;
        search.port = 443;
    }
    return search_all(&search, inner->kind, &inner->host, inner->bits);
}
