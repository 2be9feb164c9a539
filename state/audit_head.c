#include "state/audit_head.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "state/audit_log.h"

void audit_head_write(int folder, const struct audit_head *head, const char *marker)
{
    scoped_text text = text_format("{\"v\":%d,\"records\":%lld,\"head\":\"%s\"}\n", AUDIT_VERSION,
                                   (long long)head->records, head->hash);
    scoped_fd fd = open(marker, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);

    if (fd_write_all(fd, text, strlen(text)) < 0 || renameat(AT_FDCWD, marker, folder, AUDIT_HEAD_FILE) < 0) {
        unlinkat(folder, AUDIT_HEAD_FILE, 0); /* Without it, `verify` still checks the chain. */
        unlink(marker);
    }
}

bool audit_head_read(int folder, const char *path, struct audit_head *ret)
{
    scoped_buffer text = {0};
    scoped_json head = NULL;
    struct error ignored;

    if (file_read(folder, path, 4096, &text, &ignored) < 0 ||
        json_parse(text.data, text.length, &head, &ignored) < 0 ||
        strlen(json_text_or(head, "head", "")) != DIGEST_SIZE - 1)
        return false;
    ret->records = json_integer(head, "records", 0);
    memcpy(ret->hash, json_text_or(head, "head", ""), DIGEST_SIZE);
    return true;
}
