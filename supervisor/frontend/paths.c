#include "supervisor/frontend/paths.h"

#include <errno.h>

#include "common/file.h"
#include "state/places.h"
#include "supervisor/calls/environment.h"

static int resolve_all(const cJSON *paths, const char *workspace, struct strings *into, struct error *err)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, paths) {
        const char *path = item->valuestring;
        const bool in_home = text_equal(path, "~") || text_starts_with(path, "~/");
        scoped_text absolute = path[0] == '/' ? text_copy(path)
                               : in_home      ? text_format("%s%s", place_home(), path + 1)
                                              : text_format("%s/%s", workspace, path);
        scoped_text real = realpath(absolute, NULL);

        if (!real)
            return error_set(err, errno, "%s", path);
        if (path_is_within(real, workspace))
            return error_say(err, EINVAL,
                             "%s is in the workspace, where only the user's policy can lift a protection",
                             path);
        strings_add(into, real);
    }
    return 0;
}

int wished_paths_resolve(const cJSON *request, const char *workspace, struct file_rights *ret,
                         struct error *err)
{
    return resolve_all(json_get(request, "read"), workspace, &ret->read, err) < 0
               ? error_result(err)
               : resolve_all(json_get(request, "write"), workspace, &ret->write, err);
}

int wished_paths_check(struct environment *environment, const struct file_rights *paths, struct error *err)
{
    int result = environment_start(environment, err);

    for (size_t i = 0; result == 0 && i < paths->read.count; i++)
        result = sandbox_check_path(environment->sandbox, paths->read.items[i], false, err);
    for (size_t i = 0; result == 0 && i < paths->write.count; i++)
        result = sandbox_check_path(environment->sandbox, paths->write.items[i], true, err);
    return result;
}
