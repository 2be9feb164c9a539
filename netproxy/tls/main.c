/* postern-proxy-tls: the proxy of a session that inspects some hosts. */
#include "common/fd.h"
#include "netproxy/tls/tls.h"

static int write_java_store(int fd, const char *certificate, const char *roots, struct error *err)
{
    scoped_text trusted = text_format("%s%s", certificate, roots);
    scoped_buffer store = {0};

    java_store_write(trusted, &store);

    const int written = fd_write_all(fd, store.data, store.length);

    return written < 0 ? error_set(err, -written, "write Java's trust store") : 0;
}

static int trust(struct message *message, cJSON *ready, struct error *err)
{
    const char *roots = json_text_or(message->body, "roots", "");

    if (tls_prepare(err) < 0 || authority_open(json_text(message->body, "authority"), err) < 0)
        return error_result(err);
    tls_set_roots(roots);

    scoped_text authority = authority_export(true);
    scoped_text certificate = authority_export(false);

    json_set_text(ready, "authority", authority);
    json_set_text(ready, "certificate", certificate);
    return message->fd_count > 0 ? write_java_store(message->fds[0], certificate, roots, err) : 0;
}

int main(void)
{
    static const struct inspector inspector = {trust, tls_accept_client, tls_connect_server,
                                               credentials_swap};

    /* While there are still files: the machine's settings say which ciphers are good enough. */
    OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL);
    proxy_run(&inspector);
}
