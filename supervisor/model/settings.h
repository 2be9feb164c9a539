/* supervisor/model/settings.h: which model to ask, where, and with which key.
 *
 * Promises: a key goes only to its vendor, to the URL in that vendor's own variable, or to the endpoint for
 *           which the user named it; and never in clear over a network.
 */
#pragma once

#include <stdint.h>

#include "state/options.h"

struct policy;

/* Every text is owned. A zeroed struct is empty. */
struct model_settings {
    char *provider; /* "responses", "chat" or "anthropic" */
    char *model;
    char *fallback_model; /* Or NULL. */
    char *base_url;
    uint64_t context_tokens; /* From the policy, or a default. */

    char *host; /* Of base_url; an IPv6 address has its brackets. */
    uint16_t port;
    bool is_local;
    char *key;          /* NULL if none is to be sent. */
    char *key_variable; /* Where it comes from, or NULL. */
    char *key_warning;  /* Why a key that is set is not sent; else NULL. */
    uint64_t idle_seconds, retries;
    const struct options *options; /* Borrowed, for the effort and the budget. NULL for the guardian. */
};

const char *model_name_for_agent(const struct options *options, const struct policy *policy); /* Or NULL. */
/* From flags, then the policy, then the environment. These fail with -EINVAL, and name the cure. */
int model_settings_for_agent(const struct options *options, const struct policy *policy,
                             struct model_settings *ret, struct error *err);
int model_settings_for_guardian(const struct options *options, const struct policy *policy,
                                struct model_settings *ret, struct error *err);
void model_settings_free(struct model_settings *settings);

#define scoped_model_settings SCOPED(model_settings_free) struct model_settings
