/* common/filter.h: loading a seccomp filter that was compiled at build time. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>

#include "common/error.h"

/* Forbids new privileges, then applies the filter to every thread and all that they start. */
int filter_load(const struct sock_filter *program, size_t length, struct error *err);
/* The same, but returns the filter's listener. Once that has taken a call, only a fatal signal interrupts it.
 */
int filter_load_with_listener(const struct sock_filter *program, size_t length, struct error *err);
