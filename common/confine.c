#include "common/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/confine.filter.h"
#include "common/fd.h"
#include "common/filter.h"
#include "common/landlock.h"

#ifdef __SANITIZE_ADDRESS__
/* The leak checker traces its own process, which the filters forbid. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return prctl(PR_GET_DUMPABLE) != 1;
}
#endif

/* Its /proc/self/mem and its core file would give another confined process what it holds. */
static int load(const struct sock_filter *program, size_t length, struct error *err)
{
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? error_set(err, errno, "hide this process")
                                         : filter_load(program, length, err);
}

int confine_to_descriptors(struct error *err)
{
    return load(descriptors_filter, ARRAY_COUNT(descriptors_filter), err);
}

int confine_to_reading(const struct strings *folders, struct error *err)
{
    if (confine_files(folders, &(struct strings){0}, err) < 0)
        return error_result(err);
    return load(reading_filter, ARRAY_COUNT(reading_filter), err);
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

static int confine_paths(const struct strings *readable, const struct strings *others, unsigned access,
                         struct error *err)
{
    struct landlock landlock;

    if (landlock_begin(landlock_probe(), &landlock, err) < 0 || allow_all(&landlock, readable, 0, err) < 0 ||
        allow_all(&landlock, others, access, err) < 0)
        return error_result(err);
    return landlock_enforce(&landlock, err);
}

int confine_files(const struct strings *readable, const struct strings *writable, struct error *err)
{
    return confine_paths(readable, writable, LANDLOCK_WRITE, err);
}

int confine_files_with_sockets(const struct strings *readable, struct error *err)
{
    return confine_paths(&(struct strings){0}, readable, LANDLOCK_SOCKETS, err);
}
