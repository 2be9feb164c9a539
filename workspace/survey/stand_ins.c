/* Stand-ins, and the settings that keep git from committing them.
 *
 * An untracked secret is ignored. A tracked one gets a filter that answers with the index's own content, so
 * git finds nothing to commit. Where git is made to add an untracked one all the same, the filter fails: a
 * committed stand-in would replace the secret at the next checkout.
 */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"
#include "workspace/survey/findings.h"

enum {
    PADDING_MAX = 64 * 1024, /* Past this, the rest of a stand-in is a hole. */
    ATTRIBUTES_BYTES_MAX = 1024 * 1024,
};

static const char NOTICE[] = "# Postern hid this file; --unhide shows it.\n";

/* A stand-in is read-only. A file of the same name in another repository is not, and passes through. */
static const char GIT_CONFIG[] =
    "[core]\n"
    "\tattributesFile = " VIEW_GIT_FILES "/attributes\n"
    "[filter \"postern-hidden\"]\n"
    "\tclean = \"if test -w %f; then cat; elif ! git cat-file blob :0:%f 2>/dev/null; then "
    "echo 'postern: a hidden file cannot be added. Leave it out, as in: git add -A -- :/ :!PATH, "
    "or show it with --unhide' >&2; false; fi\"\n"
    "\tsmudge = cat\n"
    "\trequired = true\n";

/* Calls have the file mounted, so it is rewritten in place. */
static int write_file(int dir, const char *name, const char *text, uint64_t size, mode_t mode)
{
    scoped_buffer wanted = {0};
    scoped_fd fd = or_errno(openat(dir, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));

    buffer_add(&wanted, text);
    while (wanted.length < size && wanted.length < PADDING_MAX)
        buffer_add(&wanted, "\n");

    const int result =
        fd < 0 ? fd : fd_write_all(fd, wanted.data, size && size < wanted.length ? size : wanted.length);

    if (result < 0 || ftruncate(fd, (off_t)(size ? size : wanted.length)) < 0 ||
        fchmod(fd, mode & S_IXUSR ? 0755 : 0644) < 0)
        return result < 0 ? result : -errno;
    return 0;
}

static int make_open_folder(int dir, const char *name)
{
    if (mkdirat(dir, name, 0755) == 0 && fchmodat(dir, name, 0755, 0) < 0)
        return -errno;
    return open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
}

/* The path comes from a git index, so it may try to climb or to pass through an earlier link. */
static int write_tracked(int top, const char *hidden_folder, const char *description)
{
    scoped_text copy = text_copy(description);
    scoped_fd dir = handle_open(top, "");
    char *name = copy;
    uint64_t size = 0, mode = 0;

    if (!number_parse(&name, &size) || !number_parse(&name, &mode) || strstr(name, ".."))
        return 0;

    scoped_text original = path_join(hidden_folder, name);
    scoped_text target = S_ISLNK(mode) ? link_target(AT_FDCWD, original) : NULL;

    for (char *slash; dir >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        scoped_fd parent = fd_take(&dir);

        *slash = '\0';
        dir = make_open_folder(parent, name);
    }
    if (target && symlinkat(target, dir, name) < 0)
        return 0;
    return dir >= 0 && S_ISREG(mode) ? write_file(dir, name, size ? NOTICE : "", size, (mode_t)mode) : 0;
}

static int write_folder(const char *stand_in, const char *path, const struct mask *mask)
{
    int result = mkdirat(AT_FDCWD, stand_in, 0755) == 0 ? chmod(stand_in, 0755) : 0;
    scoped_fd top = handle_open(AT_FDCWD, stand_in);

    for (size_t i = 0; i < mask->tracked.count && result == 0; i++)
        result = write_tracked(top, path, mask->tracked.items[i]);
    MAP_FOREACH(entry, &mask->files)
        result = result < 0 ? result : write_file(top, entry->key, entry->value, 0, 0);
    return top < 0 ? top : result;
}

char *stand_in_write(const char *folder, const char *path, const struct mask *mask, struct error *err)
{
    char digest[DIGEST_SIZE];

    digest_hex(path, strlen(path), digest);

    const bool is_folder = S_ISDIR(mask->stamp.mode);
    scoped_text stand_in = text_format("%s/%.32s%s", folder, digest, is_folder ? ".d" : "");

    if (folder_make(AT_FDCWD, folder, 0700, err) < 0)
        return NULL;

    const int result =
        is_folder ? write_folder(stand_in, path, mask)
                  : write_file(AT_FDCWD, stand_in, buffer_text(&mask->text), mask->size, mask->stamp.mode);

    if (result < 0) {
        (void)error_set(err, -result, "make a stand-in for %s", path);
        return NULL;
    }
    stamp_apply_time(&mask->stamp, AT_FDCWD, stand_in);
    return TAKE(stand_in);
}

/* ---- Git's settings */

/* Odd bytes become wildcards, which neither of git's two formats needs quoted. */
static void add_pattern(struct buffer *lines, const char *path, const char *ending)
{
    buffer_add(lines, "/");
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        buffer_append(lines, *c < 0x80 && (isalnum(*c) || strchr("/._-+@", *c)) ? (const char *)c : "?", 1);
    buffer_add(lines, ending);
}

static bool file_filters(const char *folder, const char *name, const char *path)
{
    scoped_text file = path_join(folder, name);
    scoped_buffer text = {0};
    SCOPED(patterns_free) struct patterns patterns = {0};

    content_read_at(AT_FDCWD, file, ATTRIBUTES_BYTES_MAX, &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(line, "filter"))
            continue;
        line += strspn(line, " \t");
        line[strcspn(line, " \t")] = '\0';

        /* A quoted pattern or a macro is taken to match everything. */
        char *pattern = *line == '"' || text_starts_with(line, "[attr]") ? "*" : line;

        if (*line != '#')
            (void)patterns_add(&patterns, &(struct strings){&pattern, 1}, &(struct error){0});
    }
    return patterns_match(&patterns, path);
}

static bool has_own_filter(const char *checkout, const char *info, const char *path)
{
    scoped_text folder = text_copy(path);

    while (path_climb(folder) && path_below(folder, checkout))
        if (file_filters(folder, ".gitattributes", path_below(path, folder)))
            return true;
    return file_filters(info, "attributes", path_below(path, checkout));
}

/* A filter of the repository's own, such as git-crypt's, yields only to info/attributes. */
static void outrank_filter(struct findings *findings, const char *path, const struct mask *hidden,
                           const char *lines)
{
    static const char *const names[] = {"attributes", "exclude", "sparse-checkout"};
    scoped_text git_folder = repository_git_folder(hidden->checkout);
    scoped_text common = git_folder ? repository_common_folder(git_folder) : NULL;
    scoped_text info = common ? path_join(common, "info") : NULL;
    scoped_text inside = path_join(path, hidden->tracked.count ? "file" : "");

    if (!info || map_get(&findings->masks, info) || !path_holder(info, &findings->roots) ||
        !path_exists(info) || !has_own_filter(hidden->checkout, info, inside))
        return;

    struct mask *mask = findings_mask(findings, info, MASK_HIDE);

    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        scoped_text file = path_join(info, names[i]);
        scoped_buffer text = {0};

        if (content_read_at(AT_FDCWD, file, ATTRIBUTES_BYTES_MAX, &text) == 0 || i == 0)
            map_put(&mask->files, names[i], text_format("%s\n%s", buffer_text(&text), i == 0 ? lines : ""));
    }
}

int stand_ins_write_git_files(struct findings *findings, const char *folder, struct error *err)
{
    scoped_buffer ignore = {0};
    scoped_buffer attributes = {0};

    MAP_FOREACH(entry, &findings->masks) {
        const struct mask *mask = entry->value;
        const char *below = mask->checkout ? path_below(entry->key, mask->checkout) : NULL;

        if (!below)
            continue;
        add_pattern(&ignore, below, "\n");
        add_pattern(&attributes, below,
                    S_ISDIR(mask->stamp.mode) ? "/** filter=postern-hidden\n" : " filter=postern-hidden\n");
    }
    if (ignore.length == 0)
        return 0;
    MAP_FOREACH(entry, &findings->masks)
        if (map_get(&findings->rewritable, entry->key) || ((struct mask *)entry->value)->tracked.count)
            outrank_filter(findings, entry->key, entry->value, attributes.data);
    if (folder_make(AT_FDCWD, folder, 0755, err) < 0)
        return error_result(err);

    scoped_fd dir = handle_open(AT_FDCWD, folder);
    /* These two take the place of the user's global files, so they begin with those. */
    scoped_text all_ignored =
        text_format("%s\n%s", findings->git_ignore ? findings->git_ignore : "", ignore.data);
    scoped_text all_attributes =
        text_format("%s\n%s", findings->git_attributes ? findings->git_attributes : "", attributes.data);
    /* Where another ignore file may hold, it must stay in force. The filter still guards what is hidden. */
    scoped_text config = text_format("%s%s", GIT_CONFIG,
                                     findings->git_ignore && !findings->has_own_ignore_file
                                         ? "[core]\n\texcludesFile = " VIEW_GIT_FILES "/ignore\n"
                                         : "");
    int result = file_publish(dir, "config", config, strlen(config));

    if (result < 0 || (result = file_publish(dir, "ignore", all_ignored, strlen(all_ignored))) < 0 ||
        (result = file_publish(dir, "attributes", all_attributes, strlen(all_attributes))) < 0)
        return error_set(err, -result, "write git's settings for hidden files");
    return 1;
}
