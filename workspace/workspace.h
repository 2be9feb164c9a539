/* workspace/workspace.h: what other folders need of postern-workspace. This folder's one public header.
 *
 * It runs as a survey for each workspace (survey/survey.h), a broker for each call that writes
 * (common/broker.h) and a job for each review (review/review.h). Each reports as process/channel.h says.
 */
#pragma once

#include "common/helper.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/store/folders.h"
#include "workspace/store/home.h"
#include "workspace/store/leftovers.h"

/* Starts it in a role. Its variables say where git's settings lie. One that `prints` has the standard
 * streams. */
static inline int workspace_helper_start(const char *role, bool prints, struct error *err)
{
    const struct helper_spec spec = {(const char *[]){"postern-workspace", role, NULL},
                                     (const char *[]){"HOME=", "XDG_CONFIG_HOME=", "GIT_CONFIG", NULL},
                                     prints};

    return helper_start(&spec, NULL, err);
}

/* The record that an "event" message asks for, or NULL. Its sender has read what a sandbox wrote, so it gets
 * to write no other kind. */
static inline const char *workspace_event_name(const cJSON *body)
{
    return text_starts_with(json_text_or(body, "event", ""), "file.") ? json_text(body, "event") : NULL;
}
