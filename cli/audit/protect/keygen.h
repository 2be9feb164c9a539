/* cli/audit/protect/keygen.h: signing a text and checking its signature, with `ssh-keygen -Y`. */
#pragma once

#include "common/buffer.h"

#define SIGNATURE_NAMESPACE "postern-audit"

/* Appends the armoured signature. `key` is a private key without a passphrase, or a key that ssh-agent holds.
 */
int keygen_sign(const char *key, const char *text, struct buffer *into, struct error *err);
/* `signers` is the text of a file of allowed signers. *signer is the one to try first, or NULL, and is
 * replaced by the one who signed. Fails with -EBADMSG if none of them did. */
int keygen_verify(const char *signers, const char *text, const char *signature, char **signer,
                  struct error *err);
