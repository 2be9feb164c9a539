/* postern-dial: does the supervisor's waiting for the network (netproxy/netproxy.h).
 *
 * Runs with: the machine's network, and the system's files to read. It can write none, and start no program.
 * Distrusts: name servers and the company's proxy. It reads nothing that a sandbox or its servers send.
 */
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/confine.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/filter.h"
#include "common/helper.h"
#include "common/map.h"
#include "netproxy/dial/race.h"
#include "netproxy/dial/resolver.h"
#include "netproxy/dial/syscalls.filter.h"

struct job {
    int64_t number;
    struct host host;
    struct lookup *lookup;
    struct race *race;
};

static struct channel *supervisor;
static struct map jobs;         /* By number. */
static struct error unconfined; /* With a code, every job fails for this cause. */

/* The C library's name services keep their code, settings and sockets in these. */
static int confine(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    scoped_text settings = path_real("/etc/resolv.conf"); /* It may be a link to a file that gets replaced. */
    scoped_text folder = path_parent(settings);
    char *places[] = {"/etc",      "/usr",       "/lib",       "/lib64",     "/run", "/var/lib",
                      "/proc/sys", "/nix/store", "/gnu/store", "/etc/hosts", folder};

    if (confine_files_with_sockets(&(struct strings){places, ARRAY_COUNT(places)}, err) < 0)
        return error_result(err);
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "give up its rights");
    return filter_load(dial_filter, ARRAY_COUNT(dial_filter), err);
}

/* Takes `done` and `socket`, and ends the job. */
static void answer(struct job *job, cJSON *done, int socket, const struct error *why)
{
    json_set_integer(done, "job", job->number);
    json_set_text(done, "failure", why ? why->text : NULL);
    channel_send_fds(supervisor, done, &socket, socket >= 0);
    free(map_delete(&jobs, &job->number, sizeof job->number));
}

static void on_socket(void *job, int socket, const struct error *why)
{
    answer(job, json_typed("done"), socket, socket < 0 ? why : NULL);
}

static void on_found(void *context, const struct addresses *found, const struct error *why)
{
    struct job *job = context;
    cJSON *done = json_typed("done");

    if (found) {
        json_set_text(done, "name", job->host.text);
        addresses_write(found, done);
    }
    answer(job, done, -1, found ? NULL : why);
}

static int on_job(UNUSED void *context, struct message *message, struct error *err)
{
    const char *host = json_text_or(message->body, "host", "");
    struct job *job = NEW(struct job);

    job->number = json_integer(message->body, "job", 0);
    map_store(&jobs, &job->number, sizeof job->number, job);
    if (unconfined.code)
        on_socket(job, -1, &unconfined);
    else if (text_equal(message->type, "connect"))
        job->race =
            race_start(message->body, message->fd_count ? fd_take(&message->fds[0]) : -1, on_socket, job);
    else if (text_equal(message->type, "records"))
        on_socket(job, lookup_records(host, err), err);
    else if (host_parse(host, strlen(host), &job->host, err) < 0)
        on_socket(job, -1, err);
    else
        job->lookup = lookup_start(&job->host, on_found, job);
    return 0;
}

static int on_cancel(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    const int64_t number = json_integer(message->body, "job", 0);
    struct job *job = map_delete(&jobs, &number, sizeof number);

    if (job) {
        lookup_cancel(job->lookup);
        race_cancel(job->race);
    }
    free(job);
    return 0;
}

static void on_supervisor_gone(UNUSED void *context, UNUSED const struct error *why)
{
    _exit(0);
}

int main(void)
{
    static const struct channel_route routes[] = {
        {"look_up", on_job}, {"records", on_job}, {"connect", on_job, 1}, {"cancel", on_cancel}, {0}};
    struct rlimit files = {0};
    struct error err;

    closefrom(HELPER_CHANNEL_FD + 1);
    signal(SIGPIPE, SIG_IGN);
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (confine(&err) < 0) {
        unconfined = err;
        error_record(&unconfined, ERROR_AROUND_CAUSE, 0, "confine postern-dial");
    }
    supervisor = channel_open(uv_default_loop(), HELPER_CHANNEL_FD, routes, on_supervisor_gone, NULL);
    _exit(uv_run(uv_default_loop(), UV_RUN_DEFAULT));
}
