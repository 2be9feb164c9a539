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

static int allow_all(const struct landlock *landlock, const struct strings *paths, unsigned access,
                     struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        scoped_fd place = open(paths->items[i], O_PATH | O_CLOEXEC);

        if (place >= 0 && landlock_allow(landlock, place, access, err) < 0)
            return error_result(err);
    }
    return 0;
}

int confine_files(const struct strings *readable, const struct strings *writable, struct error *err)
{
    struct landlock landlock;

    if (landlock_begin(landlock_probe(), &landlock, err) < 0 || allow_all(&landlock, readable, 0, err) < 0 ||
        allow_all(&landlock, writable, LANDLOCK_WRITE, err) < 0)
        return error_result(err);
    return landlock_enforce(&landlock, err);
}
