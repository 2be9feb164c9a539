#include "state/sources.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/store.h"
#include "policy/policy.h"
#include "state/places.h"

char *trust_path(const char *workspace)
{
    return place_workspace_file("trust", workspace);
}

/* A pin that can't be read trusts nothing. */
static bool is_pinned(const char *workspace, const char *digest)
{
    scoped_text path = trust_path(workspace);
    scoped_json pin = NULL;
    struct error ignored;

    return store_read(AT_FDCWD, path, &pin, &ignored) == 0 && text_equal(json_text(pin, "sha256"), digest);
}

/* These two return a descriptor or a negative errno. */
static int open_in_workspace(const struct sources *sources)
{
    scoped_fd root = open(sources->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (root < 0)
        return -errno;

    scoped_fd fd = open_beneath(root, WORKSPACE_POLICY, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);

    if (fd == -ELOOP && fstatat(root, WORKSPACE_POLICY, &status, 0) < 0)
        return -ENOENT;
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        return -ELOOP;
    return fd_take(&fd);
}

/* A pipe is read to its end, as in --policy <(...), but one that nobody writes must not hang. */
static int open_own(const char *path)
{
    scoped_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -errno : fd_take(&fd);
}

static bool is_broken_link(const char *path)
{
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && access(path, F_OK) < 0;
}

int sources_read(const struct sources *sources, enum source_kind kind, struct source_text *ret,
                 struct error *err)
{
    scoped_fd fd =
        kind == SOURCE_WORKSPACE ? open_in_workspace(sources) : open_own(sources->files[kind].path);

    *ret = (struct source_text){0};
    if (kind == SOURCE_SYSTEM
            ? fd == -ENOENT && !is_broken_link(SYSTEM_POLICY) && !is_broken_link("/etc/postern")
            : (fd == -ENOENT || fd == -ENOTDIR) && kind < SOURCE_TOOL)
        return 0;
    if (fd == -ELOOP && kind == SOURCE_WORKSPACE)
        return error_say(err, EINVAL, "must be a plain file, reached through no link; replace or remove it");

    const int result = fd < 0 ? fd : fd_read_all(fd, POLICY_BYTES_MAX, &ret->bytes);

    if (result == -EFBIG)
        return error_say(err, EINVAL, "larger than the limit of 16 MiB for a policy");
    if (result < 0)
        return error_set(err, -result, "can't be read");
    digest_hex(buffer_text(&ret->bytes), ret->bytes.length, ret->digest);
    ret->present = true;
    ret->trusted = kind != SOURCE_WORKSPACE || is_pinned(sources->workspace, ret->digest);
    return 0;
}

static void open_source(struct sources *sources, enum source_kind kind, struct diagnostics *diagnostics)
{
    struct source *source = &sources->files[kind];
    struct error err;

    if (kind != SOURCE_WORKSPACE && access(source->name, F_OK) == 0)
        source->path = realpath(source->name, NULL);
    if (!source->path)
        source->path = text_copy(source->name);
    stamp_renew(&source->stamp, source->path);
    if (sources_read(sources, kind, &source->text, &err) < 0)
        diagnostics_add(diagnostics, DIAGNOSTIC_FAULT, source->name, "%s", err.text);
}

void sources_open(struct sources *sources, const struct options *options, const char *workspace,
                  struct diagnostics *diagnostics)
{
    struct source *files = sources->files;

    *sources =
        (struct sources){.options = options, .workspace = text_copy(workspace), .here = getcwd(NULL, 0)};
    for (char **variable = environ; *variable; variable++)
        if (strcasestr(*variable, "_proxy=") || text_starts_with(*variable, "POSTERN_MODEL") ||
            fnmatch("*_BASE_URL=*", *variable, 0) == 0)
            strings_add(&sources->variables, *variable);
        else if (fnmatch("*_API_KEY=?*", *variable, 0) == 0) /* Only that it is set. */
            strings_add_owned(&sources->variables,
                              text_format("%.*s=set", (int)strcspn(*variable, "="), *variable));
    files[SOURCE_SYSTEM].name = text_copy(SYSTEM_POLICY);
    files[SOURCE_USER].name = text_format("%s/policy.json", place_config());
    files[SOURCE_WORKSPACE].name = workspace ? text_format("%s/" WORKSPACE_POLICY, workspace) : NULL;
    files[SOURCE_TOOL].name = text_copy(options->tool_policy);
    files[SOURCE_OPTION].name = text_copy(options->policy_file);
    if (options->policy_file) {
        scoped_text real = realpath(options->policy_file, NULL);

        for (enum source_kind kind = 0; real && kind < SOURCE_OPTION; kind++)
            if (text_equal(files[kind].name, real)) /* It is read once: as the system's, or else as theirs. */
                free(TAKE(files[kind == SOURCE_SYSTEM ? SOURCE_OPTION : kind].name));
    }
    for (enum source_kind kind = 0; kind < SOURCE_COUNT; kind++)
        if (files[kind].name)
            open_source(sources, kind, diagnostics);
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        free(sources->files[i].name);
        free(sources->files[i].path);
        buffer_free(&sources->files[i].text.bytes);
    }
    free(sources->workspace);
    free(sources->here);
    strings_free(&sources->variables);
    *sources = (struct sources){0};
}
