/* workspace/survey/stand_in_folder.h: the folder that holds one survey's stand-ins, and that calls mount.
 *
 * The folders are used again, since making and removing them is slow. So whatever a killed survey left is
 * removed by the next one.
 */
#pragma once

#include "common/error.h"

struct stand_in_folder {
    int number, lock;
    char *path;
};

/* Locks a folder in the workspace's `state`. It and every other that is not in use are emptied. */
int stand_in_folder_claim(const char *state, struct stand_in_folder *ret, struct error *err);
int stand_in_folder_empty(const char *path, struct error *err);
