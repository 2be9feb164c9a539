#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/map.h"
#include "common/random.h"
#include "netproxy/netproxy.h"
#include "netproxy/tls/tls.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    LIFE_DAYS = 365,
    ISSUED_MAX = 256,
};

static struct {
    EVP_PKEY *key, *host_key;
    X509 *certificate;
    struct map issued; /* Of X509, by host. */
} authority;

struct extension {
    int id;
    const char *value;
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (const struct extension *each = extensions; each->value; each++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, each->id, each->value);
        const bool added = extension && X509_add_ext(certificate, extension, -1);

        X509_EXTENSION_free(extension);
        if (!added)
            return false;
    }
    return true;
}

/* Signs with the authority's key. While there is no authority, the certificate is its own issuer. */
static X509 *issue(const char *name, EVP_PKEY *key, const struct extension *extensions)
{
    X509 *certificate = must_have(X509_new()),
         *issuer = authority.certificate ? authority.certificate : certificate;
    const int name_length = (int)strnlen(name, ub_common_name);
    uint64_t serial;

    random_bytes(&serial, sizeof serial);
    if (X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), LIFE_DAYS, 0, NULL) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)name, name_length, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, authority.key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

static void make_authority(void)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };

    authority.key = EVP_EC_gen("P-256");
    authority.certificate = authority.key ? issue(AUTHORITY_NAME, authority.key, extensions) : NULL;
}

int authority_open(const char *exported, struct error *err)
{
    if (exported) {
        BIO *text = must_have(BIO_new_mem_buf(exported, -1));

        authority.certificate = PEM_read_bio_X509(text, NULL, NULL, NULL);
        authority.key = PEM_read_bio_PrivateKey(text, NULL, NULL, NULL);
        BIO_free(text);
    } else {
        make_authority();
    }
    authority.host_key = EVP_EC_gen("P-256");
    if (!authority.certificate || !authority.key || !authority.host_key)
        return tls_error(err, "make the session's certificate authority");
    return 0;
}

char *authority_export(bool with_key)
{
    BIO *text = must_have(BIO_new(BIO_s_mem()));
    char *bytes;

    PEM_write_bio_X509(text, authority.certificate);
    if (with_key)
        PEM_write_bio_PrivateKey(text, authority.key, NULL, NULL, 0, NULL, NULL);

    const long length = BIO_get_mem_data(text, &bytes);
    char *exported = text_copy_part(bytes, (size_t)length);

    BIO_free(text);
    return exported;
}

static X509 *issue_for_host(const struct host *host)
{
    scoped_text name = text_format("%s:%s", host->is_address ? "IP" : "DNS", host->text);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_alt_name, name},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {0},
    };

    return issue(host->text, authority.host_key, extensions);
}

bool authority_certify(SSL *session, const struct host *host)
{
    X509 *certificate = map_get(&authority.issued, host->text);

    if (!certificate) {
        certificate = authority.key ? issue_for_host(host) : NULL;
        if (!certificate)
            return false;
        if (authority.issued.count == ISSUED_MAX)
            X509_free(map_remove(&authority.issued, authority.issued.first->key));
        map_put(&authority.issued, host->text, certificate);
    }
    return SSL_use_certificate(session, certificate) == 1 &&
           SSL_use_PrivateKey(session, authority.host_key) == 1;
}
