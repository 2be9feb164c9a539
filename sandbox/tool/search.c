/* search becomes ripgrep, or grep where there is none, so that no output passes through this process. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/tool/tool.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns only if it fails. Each value is joined to its flag, so that it can't be taken for another. */
static void become(const char *const *start, const char *glob_flag, const char *glob, const cJSON *arguments)
{
    scoped_strings words = {0};
    const char *path = json_text_or(arguments, "path", "");

    for (; *start; start++)
        strings_add(&words, *start);
    if (*glob)
        strings_add_owned(&words, text_format("%s=%s", glob_flag, glob));
    strings_add_owned(&words, text_format("--regexp=%s", json_text_or(arguments, "pattern", "")));
    if (*path)
        strings_add_owned(&words, text_format("%s%s", *path == '-' ? "./" : "", path));
    execvp(words.items[0], words.items);
}

int tool_search(const cJSON *arguments, struct error *err)
{
    const char *glob = json_text_or(arguments, "glob", "");

    close(STDIN_FILENO); /* Given a pipe, rg would search that. */
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
        return error_set(err, errno, "open /dev/null");
    become(WORDS("rg", "--no-config", "--line-number", "--with-filename", "--hidden", "--glob=!.git",
                 "--max-columns=400", "--max-columns-preview"),
           "--glob", glob, arguments);
    if (errno != ENOENT && errno != EACCES)
        return error_set(err, errno, "start rg");
    glob += text_starts_with(glob, "**/") ? strlen("**/") : 0;
    if (strpbrk(glob, "/{") || *glob == '!')
        return error_say(err, EINVAL,
                         "ripgrep is not installed, so a glob is one pattern for a file's name, "
                         "such as *.c; name a folder in path");
    become(WORDS("grep", "-rnHIP", "--devices=skip", "--exclude-dir=.git", "--exclude-dir=node_modules"),
           "--include", glob, arguments);
    return error_set(err, errno, "start grep");
}
