#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "netproxy/tls/tls.h"

static const unsigned char only_http1[] = "\x08http/1.1";

int tls_error(struct error *err, const char *doing)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    return error_say(err, EPROTO, "%s: %s", doing, reason ? reason : "the connection ended");
}

static int choose_protocol(UNUSED SSL *session, const unsigned char **ret, unsigned char *ret_length,
                           const unsigned char *offered, unsigned offered_length, UNUSED void *context)
{
    static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";

    return SSL_select_next_proto((unsigned char **)ret, ret_length, spoken, sizeof spoken - 1, offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = must_have(SSL_CTX_new(method));

    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers close without a close_notify. HTTP's own framing shows whether something is missing. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static SSL_CTX *context_for_clients(void)
{
    static SSL_CTX *context;

    if (!context) {
        context = context_new(TLS_server_method());
        SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    }
    return context;
}

static SSL_CTX *context_for_servers(void)
{
    static SSL_CTX *context;

    if (context)
        return context;
    context = context_new(TLS_client_method());
    SSL_CTX_set_alpn_protos(context, only_http1, sizeof only_http1 - 1);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN); /* As curl does. */

    BIO *text = must_have(BIO_new_mem_buf(trust_roots(), -1));

    for (X509 *root; (root = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL)); X509_free(root))
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root);
    BIO_free(text);
    return context;
}

/* Returns bytes, 0 at the end, or a negative errno. */
static ssize_t settle(struct side *side, int result)
{
    SSL *session = side->layer_state;

    switch (SSL_get_error(session, result)) {
    case SSL_ERROR_NONE:
        return result;
    case SSL_ERROR_ZERO_RETURN:
        return 0;
    case SSL_ERROR_WANT_READ:
        /* The buffered hello is used up, and the rest comes from the socket. */
        if (SSL_get_rbio(session) != SSL_get_wbio(session)) {
            BIO_up_ref(SSL_get_wbio(session));
            SSL_set0_rbio(session, SSL_get_wbio(session));
        }
        side_wait(side, UV_READABLE);
        return -EAGAIN;
    case SSL_ERROR_WANT_WRITE:
        side_wait(side, UV_WRITABLE);
        return -EAGAIN;
    default:
        return -EPROTO;
    }
}

static int layer_handshake(struct side *side, struct error *err)
{
    ERR_clear_error();

    const ssize_t result = settle(side, SSL_do_handshake(side->layer_state));
    const long verdict = SSL_get_verify_result(side->layer_state);

    if (result > 0 || result == -EAGAIN)
        return result > 0 ? 0 : -EAGAIN;
    if (verdict != X509_V_OK)
        return error_say(err, EPROTO, "its certificate can't be trusted: %s",
                         X509_verify_cert_error_string(verdict));
    return tls_error(err, "the TLS handshake failed");
}

static ssize_t layer_read(struct side *side, void *into, size_t size)
{
    ERR_clear_error();
    return settle(side, SSL_read(side->layer_state, into, (int)size));
}

static ssize_t layer_write(struct side *side, const void *bytes, size_t length)
{
    ERR_clear_error();
    return settle(side, SSL_write(side->layer_state, bytes, (int)length));
}

static int layer_finish(struct side *side)
{
    ERR_clear_error();

    const int result = SSL_shutdown(side->layer_state);

    return result >= 0 ? 0 : (int)settle(side, result);
}

static void layer_free(struct side *side)
{
    SSL_free(side->layer_state);
}

static SSL *wrap(struct side *side, SSL_CTX *context)
{
    static const struct side_layer layer = {layer_handshake, layer_read, layer_write, layer_finish,
                                            layer_free};
    SSL *session = must_have(SSL_new(context));
    BIO *socket = must_have(BIO_new_socket(side->fd, BIO_NOCLOSE));

    ERR_clear_error();
    SSL_set_bio(session, socket, socket);
    side->layer = &layer;
    side->layer_state = session;
    return session;
}

int tls_accept_client(struct side *side, const struct host *host, struct error *err)
{
    SSL *session = wrap(side, context_for_clients());
    BIO *hello = must_have(BIO_new(BIO_s_mem()));

    BIO_write(hello, side->in.data, (int)side->in.length);
    buffer_truncate(&side->in, 0);
    SSL_set0_rbio(session, hello);
    SSL_set_accept_state(session);
    return authority_certify(session, host) ? 0 : tls_error(err, "make a certificate");
}

int tls_connect_server(struct side *side, const struct host *host, struct error *err)
{
    if (!*trust_roots())
        return error_say(err, ENOENT,
                         "no certificates vouch for servers: install ca-certificates, or set SSL_CERT_FILE");

    SSL *session = wrap(side, context_for_servers());
    X509_VERIFY_PARAM *expected = SSL_get0_param(session);

    SSL_set_connect_state(session);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host->is_address ? X509_VERIFY_PARAM_set1_ip_asc(expected, host->text)
                         : X509_VERIFY_PARAM_set1_host(expected, host->text, 0) &&
                               SSL_set_tlsext_host_name(session, host->text))
        return 0;
    return tls_error(err, "name the server");
}
