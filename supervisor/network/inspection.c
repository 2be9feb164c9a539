/* What inspected hosts need of the supervisor: files that make a sandbox trust the session's authority, and
 * the credentials, of which a sandbox sees only placeholders. The authority's key is never written to a file.
 */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/random.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/network/network.h"
#include "supervisor/network/state.h"

#define TRUST_FOLDER "/run/postern/trust"
#define BUNDLE_FILE "bundle.pem"
#define JAVA_FILE "java.jks"

enum {
    ROOTS_MAX = 8 * 1024 * 1024,
    PLACEHOLDER_DIGITS = 32,
};

struct inspection {
    struct buffer roots;
    char *authority; /* Kept so that a proxy that is started again is trusted as the first was. */
    char *folder, *bundle;
    int java_store; /* Open until the first proxy has written it. */
    char *system_bundle;
    struct sandbox_bind binds[2];
    struct map placeholders; /* By the name of the credential's variable. */
};

static char *find_system_bundle(void)
{
    static const char *const places[] = {"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                         "/etc/ssl/cert.pem"};
    char *found = NULL;

    for (size_t i = 0; i < ARRAY_COUNT(places) && !found; i++)
        found = realpath(places[i], NULL);
    return found;
}

static int read_roots(struct inspection *inspection, struct error *err)
{
    const char *chosen = getenv("SSL_CERT_FILE");

    inspection->system_bundle = find_system_bundle();

    const char *path = chosen && *chosen ? chosen : inspection->system_bundle;

    if (!path)
        return error_say(err, ENOENT,
                         "no certificates vouch for servers: install ca-certificates, or set SSL_CERT_FILE");
    if (file_read(AT_FDCWD, path, ROOTS_MAX, &inspection->roots, err) < 0)
        return error_wrap(err, "read the certificates that vouch for servers");
    if (!strstr(buffer_text(&inspection->roots), "-----BEGIN "))
        return error_say(err, EINVAL, "%s holds no certificate in PEM form", path);
    return 0;
}

static int make_placeholders(struct inspection *inspection, const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->credential_count; i++) {
        const char *name = policy->credentials[i].env, *value = getenv(name);
        char digits[PLACEHOLDER_DIGITS + 1];

        if (!value || !*value)
            return error_say(err, EINVAL, "the credential %s is not set in Postern's environment", name);
        if (strpbrk(value, "\r\n") || utf8_valid_length(value, strlen(value)) != strlen(value))
            return error_say(
                err, EINVAL,
                "the credential %s can't go into a header: it holds a line break, or is not text", name);
        random_hex(digits, sizeof digits);
        free(map_put(&inspection->placeholders, name, text_format("postern-placeholder-%s", digits)));
    }
    return 0;
}

/* Sandboxes may run as another user, and the folder above keeps everyone else out. */
static int create_readable(const struct inspection *inspection, const char *name, struct error *err)
{
    scoped_text path = text_format("%s/%s", inspection->folder, name);
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);

    if (fd < 0 || fchmod(fd, 0644) < 0 || chmod(inspection->folder, 0755) < 0)
        return error_set(err, errno, "create %s", path);
    return fd_take(&fd);
}

int inspection_open(struct network *network, struct error *err)
{
    struct inspection *inspection = network->inspection = NEW(struct inspection);

    scoped_text session = place_session(recorder_session());

    inspection->java_store = -1;
    inspection->folder = text_format("%s/trust", session);
    inspection->bundle = text_format("%s/" BUNDLE_FILE, inspection->folder);
    if (make_placeholders(inspection, live_policy_current(network->policy), err) < 0 ||
        read_roots(inspection, err) < 0 || folder_make(AT_FDCWD, inspection->folder, 0755, err) < 0 ||
        (inspection->java_store = create_readable(inspection, JAVA_FILE, err)) < 0)
        return error_result(err);
    inspection->binds[0] = (struct sandbox_bind){inspection->folder, TRUST_FOLDER};
    inspection->binds[1] = (struct sandbox_bind){inspection->bundle, inspection->system_bundle};
    return proxy_process_start_and_wait(network, err);
}

cJSON *inspection_greeting(const struct inspection *inspection, int *ret_fd)
{
    cJSON *message = json_typed("trust");

    json_set_text(message, "roots", buffer_text(&inspection->roots));
    json_set_text(message, "authority", inspection->authority);
    *ret_fd = inspection->java_store;
    return message;
}

int inspection_take_authority(struct inspection *inspection, const cJSON *ready, struct error *err)
{
    const char *certificate = json_text(ready, "certificate");

    if (inspection->authority)
        return 0;
    inspection->authority = text_copy(json_text(ready, "authority"));
    fd_drop(&inspection->java_store);
    if (!certificate || !inspection->authority)
        return error_say(err, EPROTO, "it made no authority");

    scoped_text bundle = text_format("%s%s", certificate, buffer_text(&inspection->roots));
    scoped_fd fd = create_readable(inspection, BUNDLE_FILE, err);
    const int written = fd < 0 ? 0 : fd_write_all(fd, bundle, strlen(bundle));

    if (fd < 0)
        return error_result(err);
    return written < 0 ? error_set(err, -written, "write %s", inspection->bundle) : 0;
}

void inspection_free(struct inspection *inspection)
{
    if (!inspection)
        return;

    scoped_text java_store = text_format("%s/" JAVA_FILE, inspection->folder);

    unlink(java_store);
    unlink(inspection->bundle);
    rmdir(inspection->folder);
    fd_drop(&inspection->java_store);
    buffer_free(&inspection->roots);
    map_free(&inspection->placeholders, free);
    free(inspection->authority);
    free(inspection->folder);
    free(inspection->bundle);
    free(inspection->system_bundle);
    free(inspection);
}

cJSON *inspection_credentials(const struct network *network, const struct host *host, uint16_t port)
{
    const struct policy *policy = live_policy_current(network->policy);
    cJSON *list = NULL;

    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct policy_credential *credential = &policy->credentials[i];

        if (!credential_covers(credential, host, port))
            continue;

        cJSON *pair = cJSON_CreateObject();

        json_set_text(pair, "placeholder", map_get(&network->inspection->placeholders, credential->env));
        json_set_text(pair, "value", getenv(credential->env));
        list = list ? list : cJSON_CreateArray();
        cJSON_AddItemToArray(list, pair);
    }
    return list;
}

/* Java has no variable of its own for a trust store, so the option joins those that the user has set. */
static char *java_options(const struct policy *policy)
{
    static const char name[] = "JAVA_TOOL_OPTIONS", prefix[] = "JAVA_TOOL_OPTIONS=";
    const char *own = strings_contain(&policy->env.pass, name) ? getenv(name) : NULL;

    for (size_t i = 0; i < policy->env.set.count; i++)
        if (text_starts_with(policy->env.set.items[i], prefix))
            own = policy->env.set.items[i] + strlen(prefix);
    return text_format("%s%s%s-Djavax.net.ssl.trustStore=" TRUST_FOLDER "/" JAVA_FILE, prefix, own ? own : "",
                       own ? " " : "");
}

void network_prepare_call(struct network *network, struct strings *set_variables,
                          const struct sandbox_bind **ret_binds, size_t *ret_count)
{
    static const char *const bundle_variables[] = {
        "SSL_CERT_FILE", "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
        "PIP_CERT",      "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",  "DENO_CERT",
    };
    const struct inspection *inspection = network->inspection;

    *ret_binds = NULL;
    *ret_count = 0;
    if (!inspection)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(bundle_variables); i++)
        strings_add_owned(set_variables,
                          text_format("%s=" TRUST_FOLDER "/" BUNDLE_FILE, bundle_variables[i]));
    strings_add_owned(set_variables, java_options(live_policy_current(network->policy)));
    MAP_FOREACH(entry, &inspection->placeholders)
        strings_add_owned(set_variables, text_format("%s=%s", entry->key, (const char *)entry->value));
    *ret_binds = inspection->binds;
    *ret_count = inspection->system_bundle ? 2 : 1;
}
