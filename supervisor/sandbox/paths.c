#include "supervisor/sandbox/paths.h"

#include <errno.h>
#include <string.h>

#include "common/file.h"

void off_limits_init(struct off_limits *limits, const struct account *account,
                     const struct strings *private_paths)
{
    *limits = (struct off_limits){.homes = &account->real_homes};
    for (size_t i = 0; private_paths && i < private_paths->count; i++)
        strings_add_owned(&limits->private_paths, path_real(private_paths->items[i]));
}

static bool overlap(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

int off_limits_check(const struct off_limits *limits, const char *real, struct error *err)
{
    static const char *const machine[] = {"/run", "/proc", "/sys", "/dev"};
    /* Removable disks, and the programs of a NixOS or Guix system. */
    const bool harmless =
        text_starts_with(real, "/run/media/") || text_starts_with(real, "/run/current-system/");

    for (size_t i = 0; i < limits->homes->count; i++)
        if (path_is_within(limits->homes->items[i], real))
            return error_say(err, EPERM,
                             "%s would bring the home folder %s into the sandbox; name a narrower path", real,
                             limits->homes->items[i]);
    for (size_t i = 0; i < limits->private_paths.count; i++)
        if (overlap(real, limits->private_paths.items[i]))
            return error_say(err, EPERM,
                             "%s would bring Postern's own files in %s into the sandbox; name another path",
                             real, limits->private_paths.items[i]);
    for (size_t i = 0; i < ARRAY_COUNT(machine) && !harmless; i++)
        if (overlap(real, machine[i]))
            return error_say(err, EPERM,
                             "%s would bring the machine's %s into the sandbox; name another path", real,
                             machine[i]);
    return 0;
}

int path_resolve(const char *path, const struct strings *writable, char **ret, struct error *err)
{
    scoped_text real = path[0] == '/' ? realpath(path, NULL) : NULL;

    if (!real)
        return error_set(err, path[0] == '/' ? errno : EINVAL, "%s", path);
    for (const char *slash = path; !text_equal(path, real) && (slash = strchr(slash + 1, '/'));) {
        scoped_text front = text_copy_part(path, (size_t)(slash - path));
        scoped_text passed = realpath(front, NULL);
        const char *folder = passed ? path_holder(passed, writable) : NULL;

        if (folder && !text_starts_with(slash, "/..") && !path_is_within(real, folder))
            return error_say(
                err, EPERM,
                "%s leads through a link in %s, which commands can change; if you mean %s, name that", path,
                folder, real);
    }
    *ret = TAKE(real);
    return 0;
}
