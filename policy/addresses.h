/* policy/addresses.h: the addresses of one host, and how a message lists them. */
#pragma once

#include "common/json.h"
#include "policy/address.h"

enum {
    ADDRESSES_MAX = 16
};

struct addresses {
    size_t count;
    struct address items[ADDRESSES_MAX];
};

void addresses_write(const struct addresses *addresses, cJSON *message);
struct addresses addresses_read(const cJSON *message); /* Leaves out whatever is no address. */
