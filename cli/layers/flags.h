/* cli/layers/flags.h: the flags, as the last layer. Each is read as the key that it stands for.
 */
#pragma once

#include "common/buffer.h"
#include "policy/file/layer.h"
#include "state/options.h"

/* Also appends a line for each flag to `inputs`, for the policy's hash. */
void flag_layer_add(const struct options *options, const char *here, struct draft *draft,
                    struct buffer *inputs);
