#include "workspace/store/made.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/journal.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/journal_file.h"
#include "workspace/store/store.h"

/* A marker that can't be written only leaves a file hidden, or a pipe closed, that need not be. */

static char *path_marker(const char *path)
{
    char digest[DIGEST_SIZE];

    digest_hex(path, strlen(path), digest);
    return text_format(STORE_MADE "/path-%s", digest);
}

static char *content_marker(const char *path, int handle)
{
    char digest[DIGEST_SIZE];
    scoped_text both = content_digest(handle, digest) < 0 ? NULL : text_format("%s%s", digest, path);

    if (both)
        digest_hex(both, strlen(both), digest);
    return both ? path_join(STORE_MADE, digest) : NULL;
}

void made_begin(int folder, const char *path, const char *journal)
{
    scoped_text marker = path_marker(path);

    unlinkat(folder, marker, 0);
    if (symlinkat(journal, folder, marker) < 0)
        return;
}

void made_end(int folder, const char *path, int handle)
{
    scoped_text by_path = path_marker(path);
    scoped_text by_content = handle < 0 ? NULL : content_marker(path, handle);

    if (by_content)
        mknodat(folder, by_content, S_IFREG | 0644, 0);
    unlinkat(folder, by_path, 0);
}

bool made_by_sandbox(int folder, const char *path, int handle)
{
    scoped_text by_path = path_marker(path);
    scoped_text journal = link_target(folder, by_path);

    if (journal && !journal_is_orphaned(folder, journal))
        return true;

    scoped_text by_content = content_marker(path, handle);

    return by_content && faccessat(folder, by_content, F_OK, 0) == 0;
}

static char *pipe_marker(const char *session, const struct stamp *pipe)
{
    return text_format(STORE_MADE "/pipe-%" PRIx64 "-%" PRIx64 "%s", pipe->id.inode, pipe->id.born,
                       pipe->id.born ? "" : session);
}

void made_pipe(int folder, const char *session, const struct stamp *pipe)
{
    scoped_text marker = pipe_marker(session, pipe);

    mknodat(folder, marker, S_IFREG | 0644, 0);
}

void made_pipe_copy(int folder, const char *session, int source, int dir, const char *name)
{
    struct stamp stamp;

    if (stamp_take(source, "", &stamp) == 0 && S_ISFIFO(stamp.mode) &&
        made_pipe_is_known(folder, session, &stamp) && stamp_take(dir, name, &stamp) == 0)
        made_pipe(folder, session, &stamp);
}

bool made_pipe_is_known(int folder, const char *session, const struct stamp *pipe)
{
    scoped_text marker = pipe_marker(session, pipe);

    return faccessat(folder, marker, F_OK, 0) == 0;
}
