/* workspace/files/attributes.h: extended attributes, as text that can be stored and compared.
 *
 * Each is " NAME=VALUE ", both in hexadecimal, in order of name. Access control lists are among them, unless
 * they name strangers: a user namespace shows no ids but the user's own. `file` is a handle, of a folder too.
 */
#pragma once

#include <stdbool.h>

/* The system labels a file by where it lies, and the overlay's own attributes mean nothing outside it. */
bool attribute_is_portable(const char *name);
bool attributes_name_strangers(int file);
char *attributes_read(int file); /* NULL if they can't be read. */
/* Takes the file from one state to the other, as far as that is allowed, but leaves each attribute that is no
 * longer as in `from`. Without `from`, the file gets exactly those in `to`. */
void attributes_change(int file, const char *from, const char *to);
