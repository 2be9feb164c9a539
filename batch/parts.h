/* batch/parts.h: the tasks as they travel to pods: JSON lines, cut into parts that each fit a ConfigMap. */
#pragma once

#include "common/json.h"

/* `kubectl apply` keeps a copy of each object in an annotation, which holds 256 KiB. */
enum {
    PART_BYTES_MAX = 240 * 1024
};

/* At least as many bytes as kubectl takes to write the text in JSON. */
size_t part_size(const char *text);
void parts_make(const cJSON *tasks, struct strings *into);
char *part_name(size_t index); /* The caller owns it. */
/* Joins the parts in a folder into tasks again. */
int parts_read(const char *folder, cJSON **ret, struct error *err);
