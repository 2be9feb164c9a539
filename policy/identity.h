/* policy/identity.h: a use of the user's keys or logins, and what the `git` rules and the grants say of it.
 *
 * Distrusts: every field, which a helper has read from what a sandbox sent. A use is an object of:
 *   use       "fetch", "push", "sign" or "login"
 *   remote    HOST/PATH, with the host in lower case and no user, port or final ".git". For a login, HOST.
 *             Signing has none
 *   refs?     for a push: [{name, change}], where change is "created", "updated", "forced" or "deleted".
 *             Without them, the push only reads which refs the remote has
 *   upload?   true for a push that has no refs but sends files, as Git LFS does
 *   subject?  one line on what is signed, or the name of a login
 */
#pragma once

#include "policy/decide.h"

/* Gives a copy of just those fields, and the text that its grants are for. Fails with -EINVAL. The caller
 * owns both, also after a failure. */
int identity_read(const cJSON *asked, cJSON **ret, char **ret_subject, struct error *err);
const char *identity_key(const cJSON *identity); /* Of the policy's rules for it, such as "git.push". */

/* A denying rule or grant, then an allowing one; else it is asked. */
struct decision decide_identity(const struct policy *policy, const struct grants *grants,
                                const cJSON *identity, const char *subject);
