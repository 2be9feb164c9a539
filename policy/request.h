/* policy/request.h: the paths of HTTP requests, and the patterns of `paths` rules.
 *
 * Distrusts: the request's target, which is written to be read one way here and another way by the server.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

/* Takes a target that starts with "/" (or is "*"), and gives the path that is matched and logged: no query,
 * needless escapes decoded, "." and ".." resolved, repeated slashes merged. Send the server this path, with
 * the query put back, so that it can't read another. Fails with -EINVAL. The caller owns *ret. */
int request_path_normalise(const char *target, size_t length, char **ret, struct error *err);

/* Whether servers differ on which folder a normalised path lies in, as with an escaped slash beside "..". No
 * `paths` rule allows such a path. */
bool request_path_is_ambiguous(const char *path);
/* The path as the most lenient server reads it, for deny rules. The caller owns it. */
char *request_path_loosen(const char *path);

/* One star matches within a segment; a segment of two stars matches any number of segments, or none. */
bool path_pattern_matches(const char *pattern, const char *path);
