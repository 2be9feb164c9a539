/* workspace/table/redact.h: a file of settings without the secrets in it. Pure.
 *
 * Distrusts: every byte.
 */
#pragma once

#include "workspace/git/config.h"

/* The value that a sandbox may see, which the caller owns, or NULL if the whole setting is secret. */
char *redact_setting(const struct git_setting *setting);

/* These fill *ret and return true if the text holds a secret. */
bool redact_git_config(const struct buffer *text, struct buffer *ret);
bool redact_package_settings(const struct buffer *text, struct buffer *ret);
