#include "workspace/process/confine.h"

#include <fcntl.h>

#include "common/fd.h"
#include "common/filter.h"
#include "common/landlock.h"
#include "workspace/process/syscalls.filter.h"

int confine_system_calls(struct error *err)
{
    return filter_load(workspace_filter, ARRAY_COUNT(workspace_filter), err);
}

int confine_broker(struct error *err)
{
    return filter_load(broker_filter, ARRAY_COUNT(broker_filter), err);
}
