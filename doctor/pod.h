/* doctor/pod.h: what a Kubernetes pod's spec lacks for Postern. */
#pragma once

#include "common/text.h"

/* For after a check has failed. Adds a cause and its field for each lack; outside a pod, nothing. */
void pod_find_lacks(struct strings *into);
