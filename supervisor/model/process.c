#include "supervisor/model/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/fd.h"
#include "common/file.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/model/sockets.h"
#include "supervisor/sandbox/environment.h"

enum {
    OUTPUT_BYTES_MAX = 4096
};

struct model_process {
    struct model_sockets sockets; /* First, so that one address stands for both. */
    const char *role, *title;
    char *folder;
    int its_end; /* It waits for the process to start. */
    void (*on_exit)(void *context, int status, const char *why);
    void *context;

    struct sandbox *sandbox;
    struct sandbox_call *call;
    bool was_called;
    char *broken_rule;
    int output;
};

/* It prints only as it dies, so nothing reads the pipe before. */
static void tell_last_words(const struct model_process *process)
{
    char words[OUTPUT_BYTES_MAX] = "";

    if (read(process->output, words, sizeof words - 1) <= 0)
        return;
    for (char *rest = words, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            notice("%s: %s", process->title, line);
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    struct model_process *process = context;
    scoped_text why = ending->failure ? text_format("start %s: %s", process->title, ending->failure->text)
                      : process->broken_rule
                          ? text_format("%s was ended: %s", process->title, process->broken_rule)
                      : ending->lost ? text_format("%s has lost its sandbox", process->title)
                                     : text_format("%s ended with status %d", process->title, ending->status);

    tell_last_words(process);
    model_sockets_close(&process->sockets);
    sandbox_call_close(TAKE(process->call));
    if (process->on_exit)
        process->on_exit(process->context, ending->status, why);
}

static void on_link_end(void *context, const struct error *why)
{
    struct model_process *process = context;

    if (why->code != ECONNRESET) {
        process->broken_rule = text_copy(why->text);
        sandbox_call_signal(process->call, SIGKILL);
    }
    model_sockets_close(&process->sockets);
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    struct model_process *process = context;

    close(ends->stdio[0]);
    process->output = ends->stdio[1];
    fcntl(process->output, F_SETFL, O_NONBLOCK);
    process->sockets.channel =
        boundary_open(&model_boundary, ends->channel, model_sockets_routes, on_link_end, process);
    channel_send_fds(process->sockets.channel, json_copy(process->sockets.setup),
                     &(int){fd_take(&process->its_end)}, 1);
}

/* Once there is a call, its own end says so. */
static void on_lost(void *context, const struct error *why)
{
    struct model_process *process = context;

    if (!process->was_called)
        on_end(process, &(struct sandbox_ending){.status = EXIT_NOTHING_RAN, .failure = why});
}

static void on_ready(void *context)
{
    struct model_process *process = context;
    const struct sandbox_call_spec call = {
        .argv = (const char *const[]){AGENT_PROGRAM, process->role, NULL},
        .helper = true,
        .binds = &(struct sandbox_bind){process->folder, AGENT_FOLDER, true},
        .bind_count = process->folder != NULL,
        .merge_output = true,
        .with_channel = true,
        .on_start = on_start,
        .on_end = on_end,
        .context = process,
    };
    struct error err;

    if (sandbox_call_start(process->sandbox, &call, &process->call, &err) < 0)
        on_lost(process, &err);
    else
        process->was_called = true;
}

int model_process_start(const struct model_host *host, const struct model_process_spec *spec,
                        struct model_process **ret, int *ret_channel, struct error *err)
{
    struct sandbox_spec sandbox = host->sandbox;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");

    scoped_fd ours = pair[0];
    struct model_process *process = NEW(struct model_process);

    *process = (struct model_process){.sockets = {host->policy, json_copy(spec->settings->setup)},
                                      .role = spec->role,
                                      .title = spec->role ? "the guardian's process" : "the agent's process",
                                      .folder = spec->folder ? path_real(spec->folder) : NULL,
                                      .its_end = pair[1],
                                      .on_exit = spec->on_exit,
                                      .context = spec->context,
                                      .output = -1};
    sandbox.on_ready = on_ready;
    sandbox.on_lost = on_lost;
    sandbox.context = process;
    if (sandbox_start(&sandbox, &process->sandbox, err) < 0) {
        const int result = error_wrap(err, "start %s", process->title);

        model_process_close(process);
        return result;
    }
    if (json_text(spec->settings->setup, "warning"))
        notice("%s", json_text(spec->settings->setup, "warning"));
    *ret = process;
    *ret_channel = fd_take(&ours);
    return 0;
}

void model_process_close(struct model_process *process)
{
    if (!process)
        return;
    sandbox_call_close(process->call);
    sandbox_close(process->sandbox);
    model_sockets_close(&process->sockets);
    fd_drop(&process->output);
    fd_drop(&process->its_end);
    cJSON_Delete(process->sockets.setup);
    free(process->folder);
    free(process->broken_rule);
    free(process);
}
