#include <errno.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/map.h"
#include "netproxy/netproxy.h"
#include "netproxy/tls/tls.h"

enum {
    ROOTS_MAX = 8 * 1024 * 1024
};

static struct buffer files;

/* What `trust` brought, until the authority is made. */
static struct {
    bool inspects;
    char *earlier;
    int files[2];
    size_t file_count;
} pending;

/* A file that can't be read is left out, as the tool that names it would fail outside too. */
void trust_read_files(const char *more)
{
    static const char *const variables[] = {BUNDLE_VARIABLES, "GIT_SSL_CAINFO"};
    scoped_text names = text_copy(more);
    scoped_strings paths = {0};

    /* The machine's settings say which ciphers are good enough. */
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    for (char *rest = names; rest;)
        strings_add(&paths, strsep(&rest, "\n"));
    for (size_t i = 0; i < ARRAY_COUNT(variables); i++)
        if (getenv(variables[i]) && !strings_contain(&paths, getenv(variables[i])))
            strings_add(&paths, getenv(variables[i]));
    for (size_t i = 0; i < paths.count; i++) {
        scoped_buffer file = {0};

        if (file_read(AT_FDCWD, paths.items[i], ROOTS_MAX, &file, &(struct error){0}) == 0) {
            buffer_add(&files, "\n");
            buffer_add(&files, buffer_text(&file));
        }
    }
}

/* A file may hold a private key too, and the sandbox gets a copy. So only certificates are kept, each once.
 */
const char *trust_roots(void)
{
    static const char last_line[] = "CERTIFICATE-----";
    static struct buffer roots;
    struct map seen = {0};

    for (const char *at = buffer_text(&files), *end; (at = strstr(at, "-----BEGIN ")); at++) {
        const char *kind = at + strlen("-----BEGIN ");

        end = strstr(kind, "-----END ");
        end = end ? strstr(end, last_line) : NULL;
        if (!end || !(text_starts_with(kind, last_line) || text_starts_with(kind, "TRUSTED CERTIFICATE")))
            continue;
        end += strlen(last_line);
        if (!memmem(at, (size_t)(end - at), "KEY-----", strlen("KEY-----")) &&
            !map_store(&seen, at, (size_t)(end - at), &roots))
            buffer_printf(&roots, "%.*s\n", (int)(end - at), at);
    }
    map_free(&seen, NULL);
    buffer_free(&files);
    return buffer_text(&roots);
}

static int write_files(const int *fds, size_t count, struct error *err)
{
    scoped_text certificate = authority_export(false);
    scoped_text bundle = text_format("%s%s", certificate, trust_roots());
    scoped_buffer java_store = {0};

    int result = fd_write_all(fds[0], bundle, strlen(bundle));

    if (result == 0 && count == 2) {
        java_store_write(bundle, &java_store);
        result = fd_write_all(fds[1], java_store.data, java_store.length);
    }
    return result < 0 ? error_set(err, -result, "write the certificates that the sandbox trusts") : 0;
}

void trust_keep(struct message *message)
{
    pending.inspects = json_flag(message->body, "inspects");
    pending.earlier = text_copy(json_text(message->body, "authority"));
    for (; pending.file_count < message->fd_count; pending.file_count++)
        pending.files[pending.file_count] = fd_take(&message->fds[pending.file_count]);
}

bool trust_is_pending(void)
{
    return pending.inspects;
}

int trust_open(cJSON *ready, struct error *err)
{
    pending.inspects = false;
    if (authority_open(pending.earlier, err) < 0)
        return error_result(err);

    scoped_text authority = authority_export(true);
    const int result = pending.file_count > 0 ? write_files(pending.files, pending.file_count, err) : 0;

    json_set_text(ready, "authority", authority);
    while (pending.file_count > 0)
        fd_drop(&pending.files[--pending.file_count]);
    return result;
}
