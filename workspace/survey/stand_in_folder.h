/* workspace/survey/stand_in_folder.h: the folder that holds one survey's stand-ins, and that calls mount.
 *
 * The folders are used again, since making and removing them is slow. So whatever a killed survey left is
 * removed by the next one.
 */
#pragma once

#include "common/error.h"

/* Locks a folder in the workspace's `state` until the process ends, empties it, and returns its number. */
int stand_in_folder_claim(const char *state, char **ret_path, struct error *err);
int stand_in_folder_empty(const char *path, struct error *err);
