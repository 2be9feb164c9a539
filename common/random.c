#include "common/random.h"

#include <stdlib.h>
#include <sys/random.h>

void random_bytes(void *into, size_t length)
{
    if (getentropy(into, length) < 0)
        abort(); /* Guessable ids would be worse than stopping. */
}

void random_hex(char *into, size_t size)
{
    random_bytes(into, size);
    for (size_t i = 0; i + 1 < size; i++)
        into[i] = "0123456789abcdef"[into[i] & 15];
    into[size - 1] = '\0';
}
