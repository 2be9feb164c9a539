/* sandbox/zygote/filters.h: loading the filters of syscalls.filter.c in a call's init. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* The init can't wait for a listener that it holds itself. So its messages carry a random number in an unused
 * argument, and its one exec is known by the address of the variables. These two values hold their places in
 * the compiled filters. No command can read a filter, or the init's memory. */
#define PLACEHOLDER_MESSAGE_KEY 0x6b65793168696768ULL
#define PLACEHOLDER_EXEC_KEY 0x6b6579326c6f7721ULL

/* What goes to the listener. Each of the later two includes the first. */
enum watched {
    WATCH_PROGRAMS = 1 << 0,
    WATCH_WRITES = 1 << 1,
    WATCH_SOCKETS = 1 << 2,
};

int filters_load_allow_list(struct error *err);
/* Returns the listener, or 0 if nothing is watched. */
int filters_load_last(unsigned watched, uint64_t landlock_rights, char **variables, struct error *err);
