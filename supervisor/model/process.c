#include "supervisor/model/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/fd.h"
#include "common/loop.h"
#include "supervisor/base/recorder.h"
#include "supervisor/model/sockets.h"
#include "supervisor/sandbox/environment.h"

enum {
    OUTPUT_BYTES_MAX = 16 * 1024 /* It prints only when something is wrong. */
};

struct model_process {
    const struct policy *policy;
    const char *role, *title;
    char *folder, *host;
    uint16_t port;
    cJSON *setup; /* These two wait for the process to start. */
    int its_end;
    void (*on_exit)(void *context, int status, const char *why);
    void *context;

    struct sandbox *sandbox;
    struct sandbox_call *call;
    struct model_link *link;
    bool was_called;
    char *broken_rule;

    int output;
    struct watch *output_watch;
    struct buffer line;
    size_t output_bytes;
};

static void show_whole_lines(struct model_process *process)
{
    for (const char *end;
         process->line.length && (end = memchr(process->line.data, '\n', process->line.length));) {
        const int length = (int)(end - process->line.data);
        const int skipped = text_starts_with(process->line.data, "postern: ") ? (int)strlen("postern: ") : 0;

        notice("%s: %.*s", process->title, length - skipped, process->line.data + skipped);
        buffer_consume(&process->line, (size_t)length + 1);
    }
}

static void on_output(void *context, UNUSED int events)
{
    struct model_process *process = context;
    const ssize_t got =
        read(process->output, buffer_reserve(&process->line, OUTPUT_BYTES_MAX), OUTPUT_BYTES_MAX);

    if (got == 0)
        watch_set(process->output_watch, 0);
    if (got <= 0 || process->output_bytes > OUTPUT_BYTES_MAX)
        return;
    process->output_bytes += (size_t)got;
    buffer_commit(&process->line, (size_t)got);
    show_whole_lines(process);
}

static void on_end(void *context, const struct sandbox_ending *ending)
{
    struct model_process *process = context;
    scoped_text why = ending->failure ? text_format("start %s: %s", process->title, ending->failure->text)
                      : process->broken_rule
                          ? text_format("%s was ended: %s", process->title, process->broken_rule)
                      : ending->lost ? text_format("%s has lost its sandbox", process->title)
                                     : text_format("%s ended with status %d", process->title, ending->status);

    if (process->output_watch)
        on_output(process, UV_READABLE);
    model_link_close(TAKE(process->link));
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
    model_link_close(TAKE(process->link));
}

static void on_start(void *context, const struct sandbox_call_ends *ends)
{
    struct model_process *process = context;

    close(ends->stdio[0]);
    process->output = ends->stdio[1];
    process->output_watch = watch_new(uv_default_loop(), process->output, UV_READABLE, on_output, process);
    process->link = model_link_open(process->policy, process->host, process->port, ends->channel,
                                    TAKE(process->setup), fd_take(&process->its_end), on_link_end, process);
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
    scoped_json setup = NULL;
    int pair[2];

    if (model_link_setup(spec->settings, &setup, err) < 0)
        return error_result(err);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");

    scoped_fd ours = pair[0];
    struct model_process *process = NEW(struct model_process);

    *process = (struct model_process){.policy = host->policy,
                                      .role = spec->role,
                                      .title = spec->role ? "the guardian's process" : "the agent's process",
                                      .folder = text_copy(spec->folder),
                                      .host = text_copy(spec->settings->host),
                                      .port = spec->settings->port,
                                      .setup = TAKE(setup),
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
    if (spec->settings->key_warning)
        notice("%s", spec->settings->key_warning);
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
    model_link_close(process->link);
    watch_close(process->output_watch);
    fd_drop(&process->output);
    buffer_free(&process->line);
    fd_drop(&process->its_end);
    cJSON_Delete(process->setup);
    free(process->folder);
    free(process->host);
    free(process->broken_rule);
    free(process);
}
