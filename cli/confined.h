/* cli/confined.h: giving up every right before reading a log or a repository's policy. */
#pragma once

#include <stdbool.h>

/* Leaves this process its standard streams, and Postern's state to read. It exits if it can't. */
void become_reader(void);
/* The same for another folder. It also keeps one descriptor, unless that is -1, and gives it a new number. */
void become_reader_of(const char *folder, int *kept);
/* Returns true in a child, which must become a reader, and exit. In the parent, it calls `meanwhile`, which
 * may be NULL, a few times a second until the child has ended, and returns false with the child's status. */
bool fork_reader(void (*meanwhile)(void), int *ret_status);
