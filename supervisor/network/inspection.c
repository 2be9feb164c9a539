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
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/network/network.h"
#include "supervisor/network/state.h"

#define TRUST_FOLDER "/run/postern/trust"
#define BUNDLE_FILE "bundle.pem"
#define JAVA_FILE "java.jks"
#define ASKPASS_FILE "askpass"

static const char *const file_names[] = {BUNDLE_FILE, JAVA_FILE, ASKPASS_FILE};
/* Git runs this when a server wants a login that no helper in the sandbox has. */
static const char askpass[] =
    "#!/bin/sh\ncase $1 in Username*) echo " GIT_USER " ;; *) echo " GIT_PLACEHOLDER " ;; esac\n";

struct inspection {
    char *authority; /* Kept so that a proxy that is started again is trusted as the first was. */
    char *folder, *paths[3];
    int files[3]; /* Open until the first proxy has written them. */
    struct signal_watch *lease_watch;
    struct sandbox_bind binds[2];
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

/* Sandboxes may run as another user, and the folder above keeps everyone else out. */
static int create_files(struct inspection *inspection, struct error *err)
{
    if (folder_make(AT_FDCWD, inspection->folder, 0755, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < ARRAY_COUNT(file_names); i++) {
        const char *path = inspection->paths[i] = path_join(inspection->folder, file_names[i]);

        inspection->files[i] = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0755);
        if (inspection->files[i] < 0 || fchmod(inspection->files[i], 0755) < 0)
            return error_set(err, errno, "create %s", path);
    }
    if (chmod(inspection->folder, 0755) < 0 ||
        fd_write_all(inspection->files[2], askpass, strlen(askpass)) < 0)
        return error_set(err, errno, "write %s", inspection->paths[2]);
    fd_drop(&inspection->files[2]);
    return 0;
}

static void on_file_opened(void *network, UNUSED int signal)
{
    proxy_process_ensure(network);
}

/* Unlike SIGIO, SIGURG does no harm if it comes when nothing watches for it. */
static bool take_lease(int file)
{
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0;
}

int inspection_open(struct network *network, struct error *err)
{
    struct inspection *inspection = network->inspection = NEW(struct inspection);
    scoped_text session = place_session(recorder_session());

    *inspection = (struct inspection){.folder = path_join(session, "trust"), .files = {-1, -1, -1}};
    if (create_files(inspection, err) < 0)
        return error_result(err);
    inspection->binds[0] = (struct sandbox_bind){inspection->folder, TRUST_FOLDER};
    inspection->binds[1] = (struct sandbox_bind){inspection->paths[0], inspection_system_bundle()};
    inspection->lease_watch = signal_watch_new(uv_default_loop(), SIGURG, on_file_opened, network);
    /* NFS, for one, has no leases. */
    if (!(take_lease(inspection->files[0]) && take_lease(inspection->files[1])) &&
        proxy_process_ensure(network))
        LOOP_UNTIL(network->proxy_is_ready || !network->proxy);
    return 0;
}

size_t inspection_greet(const struct inspection *inspection, cJSON *trust, int ret_fds[2])
{
    size_t count = 0;

    json_set_flag(trust, "inspects", true);
    json_set_text(trust, "authority", inspection->authority);
    for (; !inspection->authority && count < 2; count++)
        ret_fds[count] = fcntl(inspection->files[count], F_DUPFD_CLOEXEC, 0);
    return count;
}

void inspection_release_files(struct inspection *inspection, const char *authority)
{
    if (!inspection || inspection->authority)
        return;
    inspection->authority = text_copy(authority);
    for (size_t i = 0; i < 2; i++) {
        fcntl(inspection->files[i], F_SETLEASE, F_UNLCK);
        if (authority)
            fd_drop(&inspection->files[i]);
    }
}

void inspection_free(struct inspection *inspection)
{
    if (!inspection)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(file_names) && inspection->paths[i]; i++) {
        unlink(inspection->paths[i]);
        free(inspection->paths[i]);
        fd_drop(&inspection->files[i]);
    }
    rmdir(inspection->folder);
    signal_watch_close(inspection->lease_watch);
    free(inspection->authority);
    free(inspection->folder);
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
    const bool is_for_git_only = !policy_inspects_any(policy) && !network->credentials->child;

    *ret_binds = network->inspection ? network->inspection->binds : NULL;
    *ret_count = !network->inspection ? 0 : is_for_git_only || !inspection_system_bundle() ? 1 : 2;
    if (!network->inspection)
        return;
    for (size_t i = 0; i < (is_for_git_only ? 1 : ARRAY_COUNT(bundle_variables)); i++)
        strings_add_owned(set_variables,
                          text_format("%s=" TRUST_FOLDER "/" BUNDLE_FILE, bundle_variables[i]));
    if (!is_for_git_only) /* Java has no variable of its own for a trust store. */
        strings_add_owned(set_variables,
                          text_format("JAVA_TOOL_OPTIONS=%s%s-Djavax.net.ssl.trustStore=" TRUST_FOLDER
                                      "/" JAVA_FILE,
                                      java_options ? java_options : "", java_options ? " " : ""));
    if ((policy->credential_count > 0 || network->git_hosts) && !own_value(policy, "GIT_ASKPASS"))
        strings_add(set_variables, "GIT_ASKPASS=" TRUST_FOLDER "/" ASKPASS_FILE);
    strings_add_all(set_variables, &network->placeholders);
}
