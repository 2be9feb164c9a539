/* settings/agents/preset.h: the data file that says what another agent needs. docs/wrapping-an-agent.md has
 * its keys. */
#pragma once

#include "settings/collect/collection.h"
#include "settings/formats/formats.h"

/* Checks every key. The caller owns *ret. */
int preset_read(struct collection *all, const char *path, cJSON **ret, struct error *err);
const struct format *preset_format(const char *name); /* NULL if there is none of that name. */
/* Where the user has what a sandbox has at `below_home`. The caller owns it. */
char *preset_host_path(struct collection *all, const cJSON *preset, const char *below_home);

/* Lists every preset's own folders in settings.agent_folders. */
void presets_list_folders(struct collection *all);
