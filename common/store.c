#include "common/store.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"

enum {
    STORE_VERSION = 1,
    STORE_BYTES_MAX = 16 * 1024 * 1024,
    LOCK_RETRY_US = 2000,
};

int store_read_versions(int dir, const char *path, int newest, size_t limit, cJSON **ret, struct error *err)
{
    scoped_buffer text = {0};
    scoped_json content = NULL;

    *ret = NULL;
    if (file_read(dir, path, limit, &text, err) < 0)
        return error_result(err);
    if (json_parse(buffer_text(&text), text.length, &content, err) < 0)
        return error_wrap(err, "%s is damaged; mend or remove it", path);
    if (json_integer(content, "version", 0) < 1 || json_integer(content, "version", 0) > newest)
        return error_say(err, EBADMSG,
                         "%s is of an unknown version; use a later version of Postern, or remove it", path);
    *ret = TAKE(content);
    return 0;
}

int store_read(int dir, const char *path, cJSON **ret, struct error *err)
{
    const int result = store_read_versions(dir, path, STORE_VERSION, STORE_BYTES_MAX, ret, err);

    return result == -ENOENT || result == -ENOTDIR ? 0 : result;
}

int store_write(int dir, const char *path, cJSON *content, struct error *err)
{
    json_set_integer(content, "version", STORE_VERSION);

    scoped_text folder = path_parent(path);
    scoped_text printed = json_print(content);
    scoped_text line = text_format("%s\n", printed);

    if (strlen(line) > STORE_BYTES_MAX)
        return error_say(err, EFBIG, "%s would pass the limit of 16 MiB", path);
    if (folder_make(dir, folder, 0700, err) < 0)
        return error_result(err);
    return file_replace(dir, path, line, strlen(line), 0600, err);
}

/* The wait is bounded, because the process that has the lock may be stopped. */
int store_lock_folder(const char *path, unsigned wait_ms, struct error *err)
{
    const uint64_t deadline = clock_steady_ms() + wait_ms;

    if (folder_make(AT_FDCWD, path, 0700, err) < 0)
        return error_result(err);

    scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_steady_ms() > deadline)
            return error_set(err, errno, "lock %s", path);
        usleep(LOCK_RETRY_US);
    }
    return fd_take(&fd);
}
