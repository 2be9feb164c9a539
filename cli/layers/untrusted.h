/* cli/layers/untrusted.h: parsing a repository's policy in a child that has nothing but its channel.
 *
 * Distrusts: the child. What it sends is read as an untrusted layer again, so it can only tighten.
 */
#pragma once

#include "common/buffer.h"
#include "policy/file/layer.h"

/* Returns the channel, which the caller owns. */
int untrusted_layer_start(const struct layer *layer, const struct buffer *text, struct error *err);
/* Appends the pieces (policy/file/layer.h), or fails with the file's first fault. */
int untrusted_layer_receive(int socket, cJSON *pieces, struct error *err);
