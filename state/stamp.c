#include "state/stamp.h"

#include <string.h>
#include <sys/stat.h>

bool stamp_renew(struct stamp *stamp, const char *path)
{
    const struct stamp before = *stamp;
    struct stat status;

    *stamp = (struct stamp){0};
    if (stat(path, &status) == 0)
        *stamp =
            (struct stamp){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                           (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec};
    return memcmp(&before, stamp, sizeof before) != 0;
}

void stamp_spoil(struct stamp *stamp)
{
    stamp->size = UINT64_MAX;
}
