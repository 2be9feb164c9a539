/* The commit that a checkout is at, for the audit log. */
#include <string.h>

#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/survey/findings.h"

enum {
    REF_BYTES_MAX = 4096,
    PACKED_REFS_BYTES_MAX = 256 * 1024 * 1024,
    SYMBOLIC_DEPTH_MAX = 5, /* As in git. */
};

static char *object_id(const char *text)
{
    const size_t digits = strspn(text, "0123456789abcdef");

    return digits == 40 || digits == 64 ? text_copy_part(text, digits) : NULL;
}

static char *packed_commit(const char *common_folder, const char *name)
{
    scoped_text path = path_join(common_folder, "packed-refs");
    scoped_text ending = text_format(" %s\n", name);
    scoped_buffer text = {0};

    if (content_read_at(AT_FDCWD, path, PACKED_REFS_BYTES_MAX, &text) < 0)
        return NULL;

    const char *start = buffer_text(&text), *line = strstr(start, ending);

    while (line && line > start && line[-1] != '\n')
        line--;
    return line ? object_id(line) : NULL;
}

char *repository_commit(const char *checkout)
{
    scoped_text git_folder = repository_git_folder(checkout);
    scoped_text common_folder = git_folder ? repository_common_folder(git_folder) : NULL;
    scoped_text name = text_copy("HEAD");

    for (int depth = 0; git_folder && depth < SYMBOLIC_DEPTH_MAX && !strstr(name, ".."); depth++) {
        scoped_text path = path_join(depth ? common_folder : git_folder, name);
        scoped_buffer text = {0};

        if (content_read_at(AT_FDCWD, path, REF_BYTES_MAX, &text) < 0)
            return packed_commit(common_folder, name);
        if (!text_starts_with(buffer_text(&text), "ref: refs/"))
            return object_id(buffer_text(&text));
        free(name);
        name = text_copy_part(text.data + strlen("ref: "), strcspn(text.data, "\r\n") - strlen("ref: "));
    }
    return NULL;
}
