/* supervisor/settings/settings.h: the user's own settings, as postern-settings built them for this session.
 */
#pragma once

#include "policy/policy.h"
#include "settings/settings.h"

/* Waits for the helper, unless what it last built for this workspace still holds. Takes `inner_home`.
 * See struct settings_job for the arguments. */
int settings_load(const char *workspace, const struct policy *policy, char *inner_home, const char *preset,
                  struct error *err);
const struct settings *settings_current(void); /* Empty until they are loaded. */

/* Starts a helper that reads the secret for a placeholder. Returns the socket on which `secret` will come. */
int settings_ask_for_secret(const char *placeholder);
