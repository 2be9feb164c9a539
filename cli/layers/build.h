/* cli/layers/build.h: making a policy from its sources. */
#pragma once

#include "policy/file/layer.h"
#include "state/sources.h"

/* Adds every layer to a new draft and finishes it. With `pieces` (policy/file/layer.h), they stand for the
 * workspace's file. */
void sources_build(const struct sources *sources, const cJSON *pieces, struct draft *draft,
                   char ret_hash[DIGEST_SIZE]);
