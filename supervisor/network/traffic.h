/* supervisor/network/traffic.h: how much a TCP socket has carried, by the kernel's count. */
#pragma once

#include <stdint.h>

struct traffic {
    uint64_t up, down;
};

struct traffic traffic_of(int socket); /* Nothing, for -1. */
