#include "doctor/fixture.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/loop.h"
#include "common/tree.h"
#include "state/places.h"
#include "supervisor/workspace/workspace.h"
#include "workspace/workspace.h"

enum {
    TRIAL_TIMEOUT_MS = 30000,
    TRIAL_MEMORY_MB = 16,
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

static void on_ready(void *box)
{
    ((struct trial_sandbox *)box)->is_ready = true;
}

static void on_lost(void *box, const struct error *why)
{
    ((struct trial_sandbox *)box)->failure = *why;
}

static int wait_until_ready(const struct trial_sandbox *box, struct error *err)
{
    LOOP_UNTIL(box->is_ready || box->failure.code);
    *err = box->failure;
    return box->is_ready ? 0 : error_result(err);
}

int fixture_sandbox(struct fixture *fixture, enum fixture_kind kind, struct trial_sandbox *ret,
                    struct error *err)
{
    scoped_text state = text_format("%s/state-%d", fixture->folder, kind);
    scoped_text home = kind == FIXTURE_PLAIN ? private_home_path(state) : NULL;
    const struct sandbox_spec spec = {.workspace = kind == FIXTURE_NO_WORKSPACE ? NULL : fixture->workspace,
                                      .home = home,
                                      .user = fixture->user,
                                      .on_ready = on_ready,
                                      .on_lost = on_lost,
                                      .context = ret};
    const struct workspace_spec files = {
        fixture->workspace, place_home(),           state, state,        state,
        "doctor",           kind == FIXTURE_STAGED, 1,     ignore_event, ret};

    *ret = (struct trial_sandbox){0};
    if (folder_make(AT_FDCWD, state, 0700, err) == 0 && sandbox_start(&spec, &ret->sandbox, err) == 0 &&
        wait_until_ready(ret, err) == 0 && (!spec.workspace || workspace_open(&files, &ret->files, err) == 0))
        return 0;
    trial_sandbox_close(ret);
    return error_result(err);
}

static void on_files_closed(void *box)
{
    ((struct trial_sandbox *)box)->files = NULL;
}

void trial_sandbox_close(struct trial_sandbox *box)
{
    sandbox_close(TAKE(box->sandbox));
    if (box->files)
        workspace_close(box->files, on_files_closed);
    LOOP_UNTIL(!box->files);
}

struct trial {
    struct sandbox *sandbox;
    struct sandbox_call_spec spec;
    struct sandbox_call *call;
    struct sandbox_call_ends ends;
    int status;
    bool has_broker, is_over, hit_limit;
    struct error *err;
};

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    ((struct trial *)context)->ends = *ends;
}

static void on_done(void *trial)
{
    ((struct trial *)trial)->is_over = true;
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    struct trial *trial = context;

    if (ending->failure)
        *trial->err = *ending->failure;
    trial->status = ending->failure ? -1 : ending->status;
    trial->has_broker = ending->has_broker;
    trial->hit_limit = ending->limits_hit != 0;
    on_done(trial);
}

static void on_view(void *context, const struct workspace_view *view, const struct error *why)
{
    struct trial *trial = context;

    trial->spec.view = view;
    if (!view && why)
        *trial->err = *why;
    trial->is_over =
        (!view && why) || sandbox_call_start(trial->sandbox, &trial->spec, &trial->call, trial->err) < 0;
}

/* Nobody else writes the fixture, and a trial is over in moments. */
static void ignore_masks(UNUSED void *context, UNUSED const struct path_masks *masks)
{
}

static void ignore_failure(UNUSED void *context, UNUSED const struct error *why)
{
}

static void on_too_long(void *context)
{
    const struct trial *trial = context;

    if (trial->call)
        sandbox_call_signal(trial->call, SIGKILL);
}

int fixture_try(const struct trial_sandbox *box, const char *name, const char *argument,
                const struct sandbox_files *files, struct error *err)
{
    const struct workspace_rules rules = {.can_broker = json_flag(sandbox_walls(box->sandbox), "broker"),
                                          .copies_all = json_flag(sandbox_walls(box->sandbox), "copies")};
    struct trial trial = {box->sandbox,
                          {.argv = (const char *[]){"postern-sandbox", "try", name, argument, NULL},
                           .helper = true,
                           .files = files,
                           .on_terminal = {text_equal(name, "terminal")},
                           .memory_mb = text_equal(name, "memory") ? TRIAL_MEMORY_MB : 0,
                           .merge_output = true,
                           .on_start = on_start,
                           .on_end = on_end,
                           .context = &trial},
                          .ends = {{-1, -1, -1}, -1, -1, -1, -1, -1},
                          .status = -1,
                          .err = err};
    const struct workspace_call_spec watching = {&rules,       name,           false,   ignore_event, on_view,
                                                 ignore_masks, ignore_failure, on_done, &trial};
    struct workspace_call *written = box->files ? workspace_call_begin(box->files, &watching) : NULL;
    struct timer *limit = timer_new(uv_default_loop(), on_too_long, &trial);
    scoped_buffer said = {0};

    timer_start(limit, TRIAL_TIMEOUT_MS);
    if (!written)
        on_view(&trial, NULL, NULL);
    LOOP_UNTIL(trial.is_over);
    trial.is_over = !written || !workspace_call_end(written, trial.has_broker);
    LOOP_UNTIL(trial.is_over);
    timer_close(limit);
    sandbox_call_close(trial.call);
    workspace_call_close(written);
    fd_read_all(trial.ends.stdio[1], 4096, &said);

    int fds[] = {trial.ends.stdio[0],       trial.ends.stdio[1],   trial.ends.terminal,
                 trial.ends.proxy_listener, trial.ends.dns_socket, trial.ends.identity_listener};
    const int status = trial.status;

    for (size_t i = 0; i < ARRAY_COUNT(fds); i++)
        fd_drop(&fds[i]);
    if (status < 0)
        return error_result(err);
    if (trial.hit_limit)
        return error_say(err, ENOMEM, "the trial was ended at a limit");
    if (status != 0 && said.length == 0)
        return error_say(err, EIO, "the trial ended with status %d", status);
    return status == 0 ? 0 : error_say(err, EPERM, "%s", buffer_text(&said));
}
