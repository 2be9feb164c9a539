/* The files and variables that make a sandbox trust the session's authority, whose key is never in a file.
 *
 * Making the authority takes several times as long as a whole start. So the files begin empty, under a lease:
 * the kernel makes the first program that opens one wait, and signals the supervisor, which starts the proxy.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "identity/identity.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/network/network.h"
#include "supervisor/network/state.h"

#define TRUST_FOLDER "/run/postern/trust"
#define BUNDLE_INSIDE TRUST_FOLDER "/" AUTHORITY_FILE
#define JAVA_STORE_INSIDE TRUST_FOLDER "/java.jks"

struct inspection {
    char *authority; /* Kept so that a proxy that is started again is trusted as the first was. */
    size_t count;    /* Of the files: the bundle and, unless only git is inspected, Java's store. */
    char *paths[2];
    int files[2]; /* Open until the first proxy has written them. */
    struct signal_watch *lease_watch;
    struct sandbox_bind binds[3];
};

const char *inspection_system_bundle(void)
{
    static const char *const places[] = {"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                         "/etc/ssl/cert.pem"};
    static char *found;

    for (size_t i = 0; i < ARRAY_COUNT(places) && !found; i++)
        found = realpath(places[i], NULL);
    return found;
}

static void on_file_opened(void *network, UNUSED int signal)
{
    if (proxy_process_ensure(network))
        proxy_process_tell(network, json_typed("certify"), -1);
}

int inspection_open(struct network *network, struct error *err)
{
    struct inspection *inspection = network->inspection = NEW(struct inspection);
    scoped_text named = place_session(recorder_session());
    scoped_text session = path_real(named);
    bool is_leased = true;

    if (folder_make(AT_FDCWD, session, 0700, err) < 0)
        return error_wrap(err, "the session's folder, for its audit log");
    inspection->lease_watch = signal_watch_new(uv_default_loop(), SIGURG, on_file_opened, network);
    while (inspection->count < (network->inspects_all ? 2 : 1)) {
        const size_t i = inspection->count++;
        const char *path = inspection->paths[i] = path_join(session, i ? "trust.jks" : "trust.pem");
        const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);

        /* Sandboxes may run as another user, and the folder keeps everyone else out. */
        if ((inspection->files[i] = file) < 0 || fchmod(file, 0644) < 0)
            return error_set(err, errno, "create %s", path);
        inspection->binds[i] = (struct sandbox_bind){path, i ? JAVA_STORE_INSIDE : BUNDLE_INSIDE};
        /* Unlike SIGIO, SIGURG does no harm if it comes when nothing watches for it. NFS has no leases. */
        is_leased &= fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0;
    }
    inspection->binds[2] = (struct sandbox_bind){inspection->paths[0], inspection_system_bundle()};
    if (!is_leased && proxy_process_ensure(network))
        LOOP_UNTIL(network->proxy_is_ready || !network->proxy);
    return 0;
}

/* The kernel stops reporting a write lease once a program waits for the file. */
bool inspection_is_awaited(const struct inspection *inspection)
{
    return inspection && !inspection->authority && fcntl(inspection->files[0], F_GETLEASE) != F_WRLCK;
}

size_t inspection_greet(const struct inspection *inspection, cJSON *trust, int ret_fds[2])
{
    size_t count = 0;

    json_set_flag(trust, "inspects", true);
    json_set_flag(trust, "can_wait", inspection->count == 1 && !inspection_is_awaited(inspection));
    json_set_text(trust, "authority", inspection->authority);
    for (; !inspection->authority && count < inspection->count; count++) {
        lseek(inspection->files[count], 0, SEEK_SET); /* A proxy that died may have written a part. */
        ret_fds[count] = fcntl(inspection->files[count], F_DUPFD_CLOEXEC, 0);
    }
    return count;
}

void inspection_release_files(struct inspection *inspection, const char *authority)
{
    if (!inspection || inspection->authority)
        return;
    inspection->authority = text_copy(authority);
    for (size_t i = 0; i < inspection->count; i++) {
        fcntl(inspection->files[i], F_SETLEASE, F_UNLCK);
        if (authority)
            fd_drop(&inspection->files[i]);
    }
}

void inspection_free(struct inspection *inspection)
{
    if (!inspection)
        return;
    for (size_t i = 0; i < inspection->count; i++) {
        unlink(inspection->paths[i]);
        free(inspection->paths[i]);
        fd_drop(&inspection->files[i]);
    }
    signal_watch_close(inspection->lease_watch);
    free(inspection->authority);
    free(inspection);
}

/* The value that the policy gives a variable in the sandbox, or NULL. */
static const char *own_value(const struct policy *policy, const char *name)
{
    scoped_text prefix = text_format("%s=", name);

    for (size_t i = 0; i < policy->env.set.count; i++)
        if (text_starts_with(policy->env.set.items[i], prefix))
            return policy->env.set.items[i] + strlen(prefix);
    return strings_contain(&policy->env.pass, name) ? getenv(name) : NULL;
}

void network_prepare_call(struct network *network, struct strings *set_variables,
                          const struct sandbox_bind **ret_binds, size_t *ret_count)
{
    static const char *const bundle_variables[] = {BUNDLE_VARIABLES};
    const struct policy *policy = live_policy_current(network->policy);
    const char *java_options = own_value(policy, "JAVA_TOOL_OPTIONS");

    *ret_binds = network->inspection ? network->inspection->binds : NULL;
    *ret_count = network->inspects_all ? 2 + !!inspection_system_bundle() : !!network->inspection;
    if (!network->inspection)
        return;
    strings_add_all(set_variables, &network->placeholders);
    if ((policy->credential_count > 0 || network->git_hosts) && !own_value(policy, "GIT_ASKPASS"))
        strings_add(set_variables, "GIT_ASKPASS=" IDENTITY_STUB_INSIDE);
    /* The folder adds to what a repository's settings trust. GIT_SSL_CAINFO overrules those, so it is only
     * set in place of one that the user gave git, beside which Git LFS would not look at the folder. */
    strings_add(set_variables, "GIT_SSL_CAPATH=" TRUST_FOLDER);
    if (network->git_names_authority)
        strings_add(set_variables, "GIT_SSL_CAINFO=" BUNDLE_INSIDE);
    if (!network->inspects_all)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(bundle_variables); i++)
        strings_add_owned(set_variables, text_format("%s=" BUNDLE_INSIDE, bundle_variables[i]));
    strings_add_owned(set_variables, /* Java has no variable of its own for a trust store. */
                      text_format("JAVA_TOOL_OPTIONS=%s%s-Djavax.net.ssl.trustStore=" JAVA_STORE_INSIDE,
                                  java_options ? java_options : "", java_options ? " " : ""));
}
