#include "supervisor/doctor/fixture.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/tree.h"
#include "supervisor/session/places.h"

enum {
    TRIAL_TIMEOUT_MS = 30000
};

static int listen_at(void *address, socklen_t length, int *ret, struct error *err)
{
    *ret = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*ret < 0 || bind(*ret, address, length) < 0 || listen(*ret, 1) < 0 ||
        getsockname(*ret, address, &length) < 0)
        return error_set(err, errno, "open a socket to try");
    return 0;
}

static int furnish(struct fixture *fixture, struct error *err)
{
    scoped_fd workspace = open(fixture->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_in tcp = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {.sun_family = AF_UNIX};

    /* By way of the descriptor, as the whole path may be too long for a socket. */
    snprintf(local.sun_path, sizeof local.sun_path, "/proc/self/fd/%d/" FIXTURE_SOCKET, workspace);
    if (file_replace(AT_FDCWD, fixture->outside, "", 0, 0666, err) < 0 ||
        file_replace(workspace, ".env", FIXTURE_SECRET, strlen(FIXTURE_SECRET), 0666, err) < 0 ||
        file_replace(workspace, ".envrc", "", 0, 0666, err) < 0 ||
        listen_at(&tcp, sizeof tcp, &fixture->tcp_listener, err) < 0 ||
        listen_at(&local, sizeof local, &fixture->unix_listener, err) < 0)
        return error_result(err);
    fixture->port = text_format("%u", ntohs(tcp.sin_port));
    return 0;
}

int fixture_open(struct fixture *fixture, const char *user, struct error *err)
{
    scoped_text pattern = text_format("%s/doctor.XXXXXX", place_state());

    *fixture = (struct fixture){.user = user, .tcp_listener = -1, .unix_listener = -1};
    if (uv_loop_init(&fixture->loop) < 0)
        abort();
    if (folder_make(AT_FDCWD, place_state(), 0700, err) < 0)
        return error_result(err);
    if (!mkdtemp(pattern) || !(fixture->folder = realpath(pattern, NULL)))
        return error_set(err, errno, "make a folder in %s", place_state());
    fixture->workspace = text_format("%s/workspace", fixture->folder);
    fixture->outside = text_format("%s/outside", fixture->folder);

    /* Open to all, so that only a wall can refuse, whoever commands run as. The folder around it is private.
     */
    const mode_t mask = umask(0);
    const int result =
        folder_make(AT_FDCWD, fixture->workspace, 0777, err) < 0 ? error_result(err) : furnish(fixture, err);

    umask(mask);
    return result;
}

void fixture_close(struct fixture *fixture)
{
    if (fixture->folder)
        tree_remove(AT_FDCWD, fixture->folder, &(struct error){0});
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    uv_loop_close(&fixture->loop);
    fd_drop(&fixture->tcp_listener);
    fd_drop(&fixture->unix_listener);
    free(fixture->folder);
    free(fixture->workspace);
    free(fixture->outside);
    free(fixture->port);
}

static void ignore_event(UNUSED void *context, UNUSED const char *event, UNUSED const cJSON *fields,
                         UNUSED const char *message)
{
}

int fixture_sandbox(struct fixture *fixture, enum fixture_kind kind, struct trial_sandbox *ret,
                    struct error *err)
{
    scoped_text state = text_format("%s/state-%d", fixture->folder, kind);
    scoped_text home = kind == FIXTURE_PLAIN ? private_home_path(state) : NULL;
    const struct sandbox_spec spec = {.workspace = kind == FIXTURE_NO_WORKSPACE ? NULL : fixture->workspace,
                                      .home = home,
                                      .user = fixture->user};
    const struct workspace_spec files = {
        fixture->workspace, place_home(),           state, state,       state,
        "doctor",           kind == FIXTURE_STAGED, 1,     ignore_event};

    *ret = (struct trial_sandbox){0};
    if (folder_make(AT_FDCWD, state, 0700, err) == 0 &&
        sandbox_start(&fixture->loop, &spec, &ret->sandbox, err) == 0 &&
        sandbox_wait_ready(ret->sandbox, err) == 0 &&
        (!spec.workspace || workspace_open(&fixture->loop, &files, &ret->files, err) == 0))
        return 0;
    trial_sandbox_close(ret);
    return error_result(err);
}

void trial_sandbox_close(struct trial_sandbox *box)
{
    sandbox_close(TAKE(box->sandbox));
    workspace_close(TAKE(box->files));
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    *(int *)context = ending->status;
}

/* Nobody else writes the fixture, and a trial is over in moments. */
static void ignore_masks(UNUSED void *context, UNUSED const struct path_masks *masks)
{
}

static void ignore_failure(UNUSED void *context, UNUSED const struct error *why)
{
}

static void files_drop(struct workspace_call **call)
{
    workspace_call_close(*call);
}

static void on_too_long(void *context)
{
    sandbox_call_signal(context, SIGKILL);
}

int fixture_try(struct fixture *fixture, const struct trial_sandbox *box, const char *trial,
                const char *argument, const struct sandbox_files *files, struct error *err)
{
    const struct workspace_rules rules = {.can_broker = json_flag(sandbox_walls(box->sandbox), "broker")};
    SCOPED(files_drop) struct workspace_call *written = NULL;
    int status = -1, start_status;

    if (box->files && workspace_call_begin(box->files,
                                           &(struct workspace_call_spec){&rules, trial, false, ignore_event,
                                                                         ignore_masks, ignore_failure},
                                           &written, err) < 0)
        return error_result(err);

    const struct sandbox_call_spec spec = {
        .argv = (const char *[]){"postern-sandbox", "try", trial, argument, NULL},
        .helper = true,
        .files = files,
        .view = written ? workspace_call_view(written) : NULL,
        .on_terminal = {text_equal(trial, "terminal")},
        .merge_output = true,
        .on_end = on_end,
        .context = &status};
    struct sandbox_call *call;
    struct sandbox_call_ends ends;
    scoped_buffer said = {0};

    if (sandbox_call_start(box->sandbox, &spec, &call, &ends, &start_status, err) < 0)
        return error_result(err);

    struct timer *limit = timer_new(&fixture->loop, on_too_long, call);
    int fds[] = {ends.stdio[0], ends.stdio[1], ends.terminal, ends.proxy_listener, ends.dns_socket};

    timer_start(limit, TRIAL_TIMEOUT_MS);
    while (status < 0)
        uv_run(&fixture->loop, UV_RUN_ONCE);
    timer_close(limit);
    sandbox_call_close(call);
    fd_read_all(ends.stdio[1], 4096, &said);
    for (size_t i = 0; i < ARRAY_COUNT(fds); i++)
        fd_drop(&fds[i]);
    if (status != 0 && said.length == 0)
        return error_say(err, EIO, "the trial ended with status %d", status);
    return status == 0 ? 0 : error_say(err, EPERM, "%s", buffer_text(&said));
}
