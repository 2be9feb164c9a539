#include "workspace/store/made.h"

#include <string.h>
#include <unistd.h>

#include "common/journal.h"
#include "workspace/files/content.h"
#include "workspace/files/paths.h"
#include "workspace/store/journal_file.h"
#include "workspace/store/store.h"

/* A marker that can't be written only leaves a file hidden that need not be. */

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
