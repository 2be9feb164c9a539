/* supervisor/sandbox/variables.h: a call's environment variables. Of the user's, only listed ones get in. */
#pragma once

#include "supervisor/sandbox/account.h"

/* With `for_commands`, also those that development tools read. `pass` holds more names, and may be NULL. */
void variables_inherit(const struct account *account, bool for_commands, const struct strings *pass,
                       struct strings *into);
/* Each NAME=VALUE replaces an earlier value. `settings` may be NULL. */
void variables_set(const struct strings *settings, struct strings *into);
/* In a sanitizer build, the settings that say where reports go; else nothing. */
void variables_for_sanitizers(struct strings *into);
