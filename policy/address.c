#include "policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/memory.h"

#define IPV4(a, b, c, d, bits) {{[10] = 0xff, 0xff, a, b, c, d}}, ADDRESS_IPV4_OFFSET + (bits)
#define IPV6(bits, ...) {{__VA_ARGS__}}, bits

struct range {
    struct address network;
    unsigned bits;
};

/* The first row that matches wins. */
static const struct class_row {
    struct range range;
    enum address_class class;
} class_rows[] = {
    {{IPV4(169, 254, 169, 254, 32)}, ADDRESS_METADATA}, /* Most clouds. */
    {{IPV4(100, 100, 100, 200, 32)}, ADDRESS_METADATA}, /* Alibaba. */
    {{IPV4(168, 63, 129, 16, 32)}, ADDRESS_METADATA},   /* Azure's host agent. */
    {{IPV4(192, 0, 0, 192, 32)}, ADDRESS_METADATA},     /* Oracle. */
    {{IPV4(169, 254, 0, 0, 16)}, ADDRESS_LINK_LOCAL},
    {{IPV4(127, 0, 0, 0, 8)}, ADDRESS_LOOPBACK},
    {{IPV4(0, 0, 0, 0, 8)}, ADDRESS_LOOPBACK}, /* Dialling 0.0.0.0 reaches this machine. */
    {{IPV4(10, 0, 0, 0, 8)}, ADDRESS_PRIVATE},
    {{IPV4(44, 128, 0, 0, 16)}, ADDRESS_PRIVATE}, /* Never routed. The DNS stub's addresses come from it. */
    {{IPV4(100, 64, 0, 0, 10)}, ADDRESS_PRIVATE},
    {{IPV4(172, 16, 0, 0, 12)}, ADDRESS_PRIVATE},
    {{IPV4(192, 0, 0, 0, 24)}, ADDRESS_PRIVATE},
    {{IPV4(192, 168, 0, 0, 16)}, ADDRESS_PRIVATE},
    {{IPV4(198, 18, 0, 0, 15)}, ADDRESS_PRIVATE},
    {{IPV4(224, 0, 0, 0, 4)}, ADDRESS_UNUSABLE},
    {{IPV4(255, 255, 255, 255, 32)}, ADDRESS_UNUSABLE},
    {{IPV4(240, 0, 0, 0, 4)}, ADDRESS_PRIVATE},
    {{IPV4(0, 0, 0, 0, 0)}, ADDRESS_PUBLIC},
    {{IPV6(127, 0)}, ADDRESS_LOOPBACK},
    {{IPV6(32, 0xfd, 0x00, 0x0e, 0xc2)}, ADDRESS_METADATA},                           /* AWS. */
    {{IPV6(128, 0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54)}, ADDRESS_METADATA},       /* Google. */
    {{IPV6(128, 0xfd, 0, 0, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe)}, ADDRESS_METADATA}, /* Oracle. */
    {{IPV6(10, 0xfe, 0x80)}, ADDRESS_LINK_LOCAL},
    {{IPV6(8, 0xff)}, ADDRESS_UNUSABLE},
    {{IPV6(48, 0x20, 0x01, 0x00, 0x02)}, ADDRESS_PRIVATE}, /* Benchmarking. */
    {{IPV6(3, 0x20)}, ADDRESS_PUBLIC},
};

/* IPv6 ranges that carry an IPv4 address. */
static const struct wrapper {
    struct range range;
    unsigned offset;
    uint8_t flip;
} wrappers[] = {
    {{IPV6(96, 0x00, 0x64, 0xff, 0x9b)}, 12, 0},             /* NAT64. */
    {{IPV6(96, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01)}, 12, 0}, /* Local NAT64. */
    {{IPV6(16, 0x20, 0x02)}, 2, 0},                          /* 6to4. */
    {{IPV6(32, 0x20, 0x01, 0x00, 0x00)}, 12, 0xff},          /* Teredo. */
    {{IPV6(96, [8] = 0xff, 0xff)}, 12, 0},                   /* Translated. */
    {{IPV6(96, 0)}, 12, 0},                                  /* IPv4-compatible. */
};

static const struct range all_ipv4 = {IPV4(0, 0, 0, 0, 0)};

static struct address from_ipv4(const void *four_bytes)
{
    struct address address = all_ipv4.network;

    memcpy(address.bytes + 12, four_bytes, 4);
    return address;
}

bool address_parse(const char *text, struct address *ret)
{
    struct in_addr ipv4;

    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, ret->bytes) == 1;
    *ret = from_ipv4(&ipv4);
    return true;
}

void address_format(const struct address *address, char into[ADDRESS_SIZE])
{
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->bytes + 12, into, ADDRESS_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, into, ADDRESS_SIZE);
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *ret)
{
    const sa_family_t family = socket_address ? socket_address->sa_family : AF_UNSPEC;

    if (family == AF_INET)
        *ret = from_ipv4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (family == AF_INET6)
        memcpy(ret->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof ret->bytes);
    return family == AF_INET || family == AF_INET6;
}

socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *ret)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

    memset(ret, 0, sizeof *ret);
    if (address_is_ipv4(address)) {
        memcpy(&ipv4.sin_addr, address->bytes + 12, 4);
        memcpy(ret, &ipv4, sizeof ipv4);
        return sizeof ipv4;
    }
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof address->bytes);
    memcpy(ret, &ipv6, sizeof ipv6);
    return sizeof ipv6;
}

bool address_is_ipv4(const struct address *address)
{
    return memcmp(address->bytes, all_ipv4.network.bytes, 12) == 0;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct address address_mask(const struct address *address, unsigned bits)
{
    struct address masked = {0};

    memcpy(masked.bytes, address->bytes, bits / 8);
    if (bits % 8)
        masked.bytes[bits / 8] = address->bytes[bits / 8] & (uint8_t)(0xff00 >> bits % 8);
    return masked;
}

bool address_is_within(const struct address *address, const struct address *network, unsigned bits)
{
    const struct address masked = address_mask(address, bits);

    /* ::/0 is all of IPv6, and none of IPv4. */
    return address_equal(&masked, network) && address_is_ipv4(address) == address_is_ipv4(network);
}

struct address address_unwrap(const struct address *address)
{
    static const struct range unspecified_and_loopback = {IPV6(127, 0)};

    if (address_is_within(address, &unspecified_and_loopback.network, unspecified_and_loopback.bits))
        return *address;
    for (const struct wrapper *row = wrappers; row < wrappers + ARRAY_COUNT(wrappers); row++) {
        if (!address_is_within(address, &row->range.network, row->range.bits))
            continue;

        struct address inner = from_ipv4(address->bytes + row->offset);

        for (size_t i = 12; i < sizeof inner.bytes; i++)
            inner.bytes[i] ^= row->flip;
        return inner;
    }
    return *address;
}

enum address_class address_classify(const struct address *address)
{
    const struct address inner = address_unwrap(address);

    for (const struct class_row *row = class_rows; row < class_rows + ARRAY_COUNT(class_rows); row++)
        if (address_is_within(&inner, &row->range.network, row->range.bits))
            return row->class;
    return ADDRESS_PRIVATE; /* IPv6 outside 2000::/3 is not routed on the internet. */
}

const char *address_class_name(enum address_class class)
{
    static const char *const names[] = {
        [ADDRESS_PUBLIC] = "public",           [ADDRESS_PRIVATE] = "private",
        [ADDRESS_LOOPBACK] = "loopback",       [ADDRESS_LINK_LOCAL] = "link-local",
        [ADDRESS_METADATA] = "cloud metadata", [ADDRESS_UNUSABLE] = "multicast or broadcast",
    };

    return names[class];
}
