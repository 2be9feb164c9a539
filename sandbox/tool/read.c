#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/image.h"
#include "sandbox/tool/edits.h"
#include "sandbox/tool/tool.h"

enum {
    SHOWN_MAX = 30 * 1024, /* Leaves the last line room in a result of 32 KiB. */
    WHOLE_FILE_MAX = 8 * 1024 * 1024,
};

/* Takes one line off the stream, keeping no more of it than can be shown. Returns its length. */
static size_t next_line(FILE *file, struct buffer *kept)
{
    size_t length = 0;

    buffer_truncate(kept, 0);
    for (int byte = 0; byte != '\n' && (byte = getc_unlocked(file)) != EOF; length++)
        if (length < SHOWN_MAX)
            buffer_append(kept, &(char){(char)byte}, 1);
    return length;
}

static int show_lines(FILE *file, const char *path, int64_t first, int64_t most, struct error *err)
{
    scoped_buffer line = {0};
    scoped_buffer shown = {0};
    int64_t number = 0;

    for (size_t length; (length = next_line(file, &line)) > 0;) {
        if (++number < first)
            continue;
        if (memchr(line.data, '\0', line.length))
            return error_say(
                err, EINVAL,
                "%s is not text, nor a PNG, JPEG, GIF or WebP image; look at it with a shell command", path);

        scoped_text text = utf8_repair(line.data, line.length); /* It may grow, and must still fit. */

        if (number - first == most || (number > first && shown.length + strlen(text) > SHOWN_MAX)) {
            buffer_printf(&shown, "[The file goes on; read on with offset %" PRId64 ".]\n", number);
            break;
        }
        buffer_add(&shown, text);
        if (length > line.length)
            buffer_printf(&shown, "\n[%zu more bytes of this line are left out.]\n", length - line.length);
    }
    if (ferror(file))
        return error_set(err, errno, "read %s", path);
    if (number < first && first > 1)
        return error_say(err, EINVAL, "offset %" PRId64 " is past the end: %s has %" PRId64 " lines", first,
                         path, number);
    fputs(number ? buffer_text(&shown) : "[The file is empty.]\n", stdout);
    return 0;
}

static int show_image(int fd, const char *path, struct error *err)
{
    scoped_buffer bytes = {0};
    scoped_json image = NULL;
    const int result = fd_read_all(fd, IMAGE_BYTES_MAX, &bytes);

    if (result < 0)
        return result == -EFBIG ? error_say(err, EFBIG, "%s: " IMAGE_TOO_LARGE, path)
                                : error_set(err, -result, "read %s", path);
    if (image_from_bytes(bytes.data, bytes.length, &image, err) < 0)
        return error_wrap(err, "%s", path);

    scoped_text line = json_print(image);

    printf("%c%s", '\0', line);
    return 0;
}

int tool_read_file(const cJSON *arguments, struct error *err)
{
    const char *path = json_text_or(arguments, "path", "");
    const int64_t offset = json_integer(arguments, "offset", 1);
    scoped_fd fd = regular_file_open(path, err);
    char start[IMAGE_SIGNATURE_BYTES];

    if (fd < 0)
        return fd;
    if (pread(fd, start, sizeof start, 0) == sizeof start && image_has_signature(start, sizeof start))
        return show_image(fd, path, err);

    FILE *file = must_have(fdopen(fd_take(&fd), "r"));
    const int result =
        show_lines(file, path, offset > 0 ? offset : 1, json_integer(arguments, "limit", INT64_MAX), err);

    fclose(file);
    return result;
}

int tool_read_whole_file(const cJSON *arguments, struct error *err)
{
    scoped_buffer content = {0};

    if (regular_file_read(json_text_or(arguments, "path", ""), WHOLE_FILE_MAX, &content, err) < 0)
        return error_result(err);
    fwrite(buffer_text(&content), 1, content.length, stdout);
    return 0;
}
