#include "workspace/git/repository.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/git/config.h"
#include "workspace/git/index.h"

enum {
    REF_BYTES_MAX = 4096,
    PACKED_REFS_BYTES_MAX = 256 * 1024 * 1024,
};

/* What can't be looked at counts as present, which only makes the judging stricter. */
static bool has_entry(const struct root *root, const char *folder, const char *name, const char *adding)
{
    scoped_text path = path_join(path_below(folder, root->path), name);
    struct stamp stamp;

    return (adding && strcasecmp(adding, name) == 0) || stamp_take(root->host, path, &stamp) < 0 ||
           stamp.mode;
}

bool git_folder_is_whole(const struct roots *roots, const char *folder, const char *adding)
{
    const struct root *root = roots_find(roots, folder);

    return root && has_entry(root, folder, "HEAD", adding) &&
           (has_entry(root, folder, "commondir", adding) ||
            (has_entry(root, folder, "objects", adding) && has_entry(root, folder, "refs", adding)));
}

bool git_name_completes_folder(const char *name)
{
    return strcasecmp(name, "HEAD") == 0 || strcasecmp(name, "commondir") == 0 ||
           strcasecmp(name, "objects") == 0 || strcasecmp(name, "refs") == 0;
}

static char *follow_pointer(const struct roots *roots, const char *folder, const char *name,
                            const char *prefix)
{
    scoped_text file = path_join(folder, name);
    scoped_buffer text = {0};
    scoped_text pointer =
        roots_read(roots, file, PATH_MAX, &text) < 0 ? NULL : git_pointer_parse(&text, prefix);

    return pointer ? path_normalise(folder, pointer) : NULL;
}

char *git_common_folder(const struct roots *roots, const char *git_folder)
{
    char *common = follow_pointer(roots, git_folder, "commondir", "");

    return common ? common : text_copy(git_folder);
}

char *git_folder_above(const struct roots *roots, const char *path, char **ret_checkout)
{
    scoped_text checkout = text_copy(path);

    while (path_climb(checkout) && roots_find(roots, checkout)) {
        if (!has_entry(roots_find(roots, checkout), checkout, ".git", NULL))
            continue;

        char *elsewhere = follow_pointer(roots, checkout, ".git", "gitdir: ");

        *ret_checkout = TAKE(checkout);
        return elsewhere ? elsewhere : path_join(*ret_checkout, ".git");
    }
    return NULL;
}

void git_branches_parse(const struct buffer *text, struct strings *into)
{
    const char *end = buffer_text(text) + text->length;

    for (const char *line = buffer_text(text); line && line < end;) {
        const char *next = memchr(line, '\n', (size_t)(end - line));
        const size_t digits = strspn(line, "0123456789abcdefABCDEF");

        /* In packed-refs a name follows, and a branch's own file has none. */
        if (digits == 2 * GIT_SHA1_SIZE &&
            (!text_starts_with(line + digits, " refs/") || text_starts_with(line + digits, " refs/heads/")))
            strings_add_owned(into, text_copy_part(line, digits));
        line = next ? next + 1 : NULL;
    }
}

static int add_branch(void *into, int dir, const char *path, const struct stamp *stamp)
{
    scoped_buffer text = {0};

    if (S_ISREG(stamp->mode) && !text_ends_with(path, ".lock") &&
        content_read_at(dir, path_name(path), REF_BYTES_MAX, &text) == 0)
        git_branches_parse(&text, into);
    return 0;
}

void git_branches_read(const struct roots *roots, const char *common_folder, struct strings *into)
{
    scoped_fd folder = roots_open(roots, common_folder);
    scoped_buffer packed = {0};

    walk_folder(folder, "refs/heads", "", add_branch, into);
    if (content_read_at(folder, "packed-refs", PACKED_REFS_BYTES_MAX, &packed) == 0)
        git_branches_parse(&packed, into);
}

/* Undo gives a file its size and time back, so these two stand for its bytes. */
static int add_reference(void *fingerprint, int dir, const char *path, const struct stamp *stamp)
{
    static const char *const others[] = {"objects", "hooks", "lfs", "info", "config", "modules"};
    const char *name = path_name(path);

    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        if (text_equal(path, others[i]))
            return WALK_SKIP;
    if (S_ISDIR(stamp->mode) || stamp->size == 0 || text_ends_with(name, ".lock") ||
        git_is_shared_index(name))
        return 0;

    const uint64_t staged = git_index_fingerprint(dir, name);

    fingerprint_add(fingerprint, path, strlen(path) + 1);
    fingerprint_add(fingerprint, (uint64_t[]){staged ? staged : stamp->size, staged ? 0 : stamp->modified},
                    2 * sizeof(uint64_t));
    return 0;
}

uint64_t git_references_fingerprint(const struct roots *roots, const char *git_folder)
{
    scoped_fd folder = roots_open(roots, git_folder);
    uint64_t fingerprint = 1;

    walk_folder(folder, "", "", add_reference, &fingerprint);
    return fingerprint;
}
