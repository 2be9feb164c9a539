#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/store.h"
#include "netproxy/login/login.h"

enum {
    FILE_MAX = 16 * 1024 * 1024,
    TURN_WAIT_MS = 60 * 1000,
};

static int read_file(const char *path, cJSON **ret, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    scoped_buffer text = {0};

    if (file_read(AT_FDCWD, path, FILE_MAX, &text, err) < 0)
        return error_wrap(err, "read your login");
    if (text_starts_with(buffer_text(&text), byte_order_mark))
        buffer_consume(&text, strlen(byte_order_mark));
    return json_parse(buffer_text(&text), text.length, ret, err) < 0 ? error_wrap(err, "read %s", path) : 0;
}

/* Follows a JSON pointer (RFC 6901) through objects to the one that holds its last key. */
static cJSON *find_holder(cJSON *object, const char *pointer, struct buffer *key)
{
    for (const char *at = pointer + (*pointer == '/'); *at; at++) {
        if (*at == '/') {
            object = json_get(object, buffer_text(key));
            buffer_truncate(key, 0);
        } else if (*at == '~' && at[1]) {
            buffer_add(key, *++at == '1' ? "/" : "~");
        } else {
            buffer_append(key, at, 1);
        }
    }
    return cJSON_IsObject(object) ? object : NULL;
}

/* Refreshes take turns, in all sessions, so that each spends the token which the one before it saved. The
 * lock is on the folder, as the file gets replaced. It ends with this process, and so with the connection. */
static int await_turn(const char *folder, struct error *err)
{
    static int lock = -1;

    if (lock < 0 && (lock = store_lock_folder(folder, TURN_WAIT_MS, err)) < 0)
        return error_wrap(err, "wait for another refresh of your login");
    return 0;
}

int token_file_read(cJSON *credential, struct error *err)
{
    const char *path = json_text(credential, "file");
    scoped_text real = path_real(path);
    scoped_text folder = path_parent(real);
    scoped_json login = NULL;
    scoped_buffer key = {0};

    /* A refresh token is often good only once, so it is not spent unless the next one can be kept. */
    if (json_flag(credential, "renews") && access(folder, W_OK) < 0)
        return error_set(err, errno, "a refreshed login could not be saved in %s", folder);
    if ((json_flag(credential, "renews") && await_turn(folder, err) < 0) || read_file(path, &login, err) < 0)
        return error_result(err);

    const cJSON *holder = find_holder(login, json_text_or(credential, "pointer", ""), &key);
    const char *value = json_text_or(holder, buffer_text(&key), "");

    if (!*value || !is_one_line(value))
        return error_say(err, ENOENT, "%s holds that login no more; log in again outside", path);
    json_set_text(credential, "value", value);
    return 0;
}

/* Takes `value`. A login that the user has removed meanwhile stays removed. */
static void set(cJSON *login, const char *pointer, cJSON *value)
{
    scoped_buffer key = {0};
    cJSON *holder = find_holder(login, pointer, &key);

    if (holder)
        json_set(holder, buffer_text(&key), value);
    else
        cJSON_Delete(value);
}

static void renew(cJSON *login, const cJSON *credential, const cJSON *tokens)
{
    const cJSON *refresh = json_get(credential, "refresh");
    const char *token = json_text_or(tokens, json_text_or(refresh, "field", ""), "");
    const char *expires = json_text(refresh, "expires");
    const int64_t seconds = json_integer(tokens, "expires_in", 0);

    if (!*token || !is_one_line(token)) /* A server may keep the refresh token as it is. */
        return;
    set(login, json_text_or(credential, "pointer", ""), cJSON_CreateString(token));
    if (expires && seconds > 0 && seconds < INT32_MAX)
        set(login, expires, cJSON_CreateNumber((double)(clock_wall_ms() + seconds * 1000)));
}

int token_file_save(const cJSON *credentials, const cJSON *tokens, struct error *err)
{
    scoped_json login = NULL;
    const char *path = NULL;
    const cJSON *credential;
    struct stat status;

    cJSON_ArrayForEach(credential, credentials) {
        if (!json_flag(credential, "renews"))
            continue;
        if (!path && read_file(path = json_text_or(credential, "file", ""), &login, err) < 0)
            return error_result(err);
        if (text_equal(path, json_text(credential, "file")))
            renew(login, credential, tokens);
    }
    if (!path || stat(path, &status) < 0)
        return error_say(err, ENOENT, "there is no login to refresh");

    scoped_text real = path_real(path);
    scoped_text text = json_print(login);

    if (file_replace(AT_FDCWD, real, text, strlen(text), status.st_mode & ACCESSPERMS, err) < 0)
        return error_wrap(err, "save your refreshed login");
    return 0;
}
