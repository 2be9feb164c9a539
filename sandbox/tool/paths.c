/* The paths that could complete "path", as typed in "folder": those that begin so, or else those that hold
 * it. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "sandbox/tool/tool.h"
#include "sandbox/tool/walk.h"

enum {
    PATHS_MAX = 1000
};

struct candidates {
    const char *typed;
    struct strings paths;
};

static void add_continuations(struct candidates *found)
{
    scoped_buffer pattern = {0};
    glob_t matches;

    for (const char *at = found->typed; *at; at++)
        buffer_printf(&pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    buffer_add(&pattern, "*");
    if (glob(pattern.data, GLOB_MARK, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc && i < PATHS_MAX; i++)
        if (!text_ends_with(matches.gl_pathv[i], "./"))
            strings_add(&found->paths, matches.gl_pathv[i]);
    globfree(&matches);
}

static bool add_if_it_holds(void *context, const char *folder, const char *name, bool is_folder)
{
    struct candidates *found = context;
    scoped_text path = text_format("%s%s%s", folder, name, is_folder ? "/" : "");

    if (strcasestr(path, found->typed) && !strcasestr(folder, found->typed))
        strings_add_owned(&found->paths, TAKE(path));
    return found->paths.count < PATHS_MAX;
}

int tool_paths(const cJSON *arguments, struct error *err)
{
    struct candidates found = {json_text_or(arguments, "path", "")};
    scoped_json result = cJSON_CreateObject();

    if (chdir(json_text_or(arguments, "folder", ".")) < 0)
        return error_set(err, errno, "enter the current folder");
    add_continuations(&found);
    if (found.paths.count == 0)
        walk_nearest_first(add_if_it_holds, &found);
    json_set_strings(result, "paths", &found.paths);
    strings_free(&found.paths);

    scoped_text line = json_print(result);

    puts(line);
    return 0;
}
