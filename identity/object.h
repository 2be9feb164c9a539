/* identity/object.h: telling git's commits and tags from anything else that could be signed. */
#pragma once

#include <stddef.h>

/* Such as "commit: Mend the parser", or NULL if the bytes are neither. The caller owns it. */
char *object_subject(const char *bytes, size_t length);
