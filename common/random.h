/* common/random.h: unpredictable bytes, from the kernel, at most 256 at a time. */
#pragma once

#include <stddef.h>

void random_bytes(void *into, size_t length);
/* Fills `size` bytes with hexadecimal digits and a final NUL. */
void random_hex(char *into, size_t size);
