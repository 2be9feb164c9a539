#include "state/audit_chain.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/store.h"
#include "state/audit_head.h"
#include "state/places.h"

enum {
    LAST_SIZE = 512
};

bool audit_chain_read_last(int file, cJSON **ret)
{
    char text[LAST_SIZE];
    const ssize_t length = read(file, text, sizeof text);

    return length > 0 && json_parse(text, (size_t)length, ret, &(struct error){0}) == 0;
}

int audit_chain_link(struct audit_chain *chain, cJSON *record, struct error *err)
{
    cJSON *previous = NULL;
    struct audit_head closed;

    if ((chain->lock = store_lock_folder(place_state(), STORE_LOCK_WAIT_MS, err)) < 0)
        return chain->lock;
    if ((chain->file = openat(chain->lock, AUDIT_LAST_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return error_set(err, errno, "open %s/" AUDIT_LAST_FILE, place_state());
    if (!audit_chain_read_last(chain->file, &previous))
        return 0;

    scoped_text head = text_format("sessions/%s/" AUDIT_HEAD_FILE, json_text_or(previous, "session", ""));

    if (audit_head_read(chain->lock, head, &closed)) { /* It has ended, so all of it can be vouched for. */
        json_set_integer(previous, "seq", closed.records - 1);
        json_set_text(previous, "hash", closed.hash);
    }
    cJSON_DeleteItemFromObjectCaseSensitive(previous, "v");
    json_set(record, "previous", previous);
    return 0;
}

/* It is padded and written in place, since ext4 starts to write out a file that is replaced or emptied. */
int audit_chain_extend(const struct audit_chain *chain, const cJSON *record, const char *hash,
                       struct error *err)
{
    const cJSON *previous = json_get(record, "previous");
    const char *session = json_text(record, "session");
    scoped_text last = text_format(
        "{\"v\":1,\"session\":\"%s\",\"seq\":0,\"hash\":\"%s\",\"first\":\"%s\",\"number\":%lld}", session,
        hash, json_text_or(previous, "first", session), (long long)json_integer(previous, "number", 0) + 1);
    scoped_text padded = text_format("%-*s\n", LAST_SIZE - 1, last);

    if (pwrite(chain->file, padded, LAST_SIZE, 0) != LAST_SIZE)
        return error_set(err, errno, "write %s/" AUDIT_LAST_FILE, place_state());
    return 0;
}

void audit_chain_unlock(struct audit_chain *chain)
{
    fd_drop(&chain->file);
    fd_drop(&chain->lock);
}
