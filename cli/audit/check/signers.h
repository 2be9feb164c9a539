/* cli/audit/check/signers.h: a process that runs ssh-keygen for a reader, which may itself start no program.
 */
#pragma once

#include "common/error.h"

/* Returns a socket to it. It ends when that is closed. `file` has the allowed signers. */
int signers_start(const char *file, struct error *err);
/* The caller owns *ret_signer. */
int signers_check(int socket, const char *text, const char *signature, char **ret_signer, struct error *err);
