/* batch/manifest.h: the Kubernetes objects of a batch. Pure.
 *
 * Promises: whatever the user typed is a JSON string, which no shell and no template of Kubernetes reads.
 */
#pragma once

#include "batch/settings.h"
#include "common/json.h"

struct job_spec {
    const char *image, *volume, *cpu, *memory, *disk, *seccomp;
    const char *name, *secret; /* May be NULL. */
    struct strings policies;   /* The text of up to three files, in the order of their layers. */
};

/* An array of ConfigMaps, and then the Job. The caller owns it. */
cJSON *manifest_make(const struct job_spec *spec, const struct settings *settings, const cJSON *tasks);
