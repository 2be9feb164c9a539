/* The files of record.h. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/random.h"
#include "workspace/files/paths.h"
#include "workspace/files/record.h"

int file_publish(int dir, const char *path, const void *bytes, size_t length)
{
    char suffix[9];

    random_hex(suffix, sizeof suffix);

    scoped_text draft = text_format("%s.%s", path, suffix);
    scoped_fd fd = or_errno(openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    int result = fd < 0 ? fd : fd_write_all(fd, bytes, length);

    if (result == 0)
        result = or_errno(renameat(dir, draft, dir, path));
    if (result < 0)
        unlinkat(dir, draft, 0);
    return result;
}

int record_write(int dir, const char *path, const cJSON *record)
{
    scoped_text text = json_print(record);

    return file_publish(dir, path, text, strlen(text));
}
