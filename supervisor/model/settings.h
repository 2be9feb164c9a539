/* supervisor/model/settings.h: a model's endpoint, as postern-policy has worked it out, with its key.
 *
 * The policy's text is the `model.setup` of agent/model/client.h, without `key` and `certificates`, and with
 * `host`, `port`, and where they apply `warning`, `fault` and `fault_without_key`: sentences for the user.
 */
#pragma once

#include "common/json.h"

/* The texts point into `setup`. A zeroed struct is empty. */
struct model_settings {
    cJSON *setup;
    const char *provider, *model, *base_url;
};

/* `text` is one of the policy's model_setups. A fault of the settings is -EINVAL, and names the cure. */
int model_settings_read(const char *text, struct model_settings *ret, struct error *err);
void model_settings_free(struct model_settings *settings);

#define scoped_model_settings SCOPED(model_settings_free) struct model_settings
