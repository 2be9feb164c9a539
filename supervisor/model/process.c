#include "supervisor/model/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/fd.h"
#include "common/loop.h"
#include "supervisor/model/link.h"

enum {
    OUTPUT_BYTES_MAX = 16 * 1024 /* It prints only when something is wrong. */
};

struct model_process {
    struct session *session;
    const char *title;
    void (*on_exit)(void *context, int status, const char *why);
    void *context;

    struct sandbox *sandbox;
    struct sandbox_call *call;
    struct model_link *link;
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

        session_notice(process->session, "%s: %.*s", process->title, length - skipped,
                       process->line.data + skipped);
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
    scoped_text why = process->broken_rule
                          ? text_format("%s was ended: %s", process->title, process->broken_rule)
                      : ending->lost ? text_format("%s has lost its sandbox", process->title)
                                     : text_format("%s ended with status %d", process->title, ending->status);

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

static void ignore_loss(UNUSED void *context, UNUSED const struct error *why)
{
}

static int start_confined(struct model_process *process, const struct model_process_spec *spec, int *ret_link,
                          struct error *err)
{
    struct sandbox_spec environment = environment_base_spec(process->session);
    const struct sandbox_call_spec call = {
        .argv = (const char *const[]){AGENT_PROGRAM, spec->role, NULL},
        .helper = true,
        .binds = spec->binds,
        .bind_count = spec->bind_count,
        .merge_output = true,
        .with_channel = true,
        .on_end = on_end,
        .context = process,
    };
    scoped_strings hidden = {0};
    struct sandbox_call_ends ends;
    int status;

    strings_add_all(&hidden, environment.private_paths);
    strings_add(&hidden, process->session->workspace); /* It may lie in a system folder, such as /usr/src. */
    environment.private_paths = &hidden;
    environment.on_lost = ignore_loss;
    if (sandbox_start(process->session->loop, &environment, &process->sandbox, err) < 0 ||
        sandbox_wait_ready(process->sandbox, err) < 0 ||
        sandbox_call_start(process->sandbox, &call, &process->call, &ends, &status, err) < 0)
        return error_result(err);
    fd_drop(&ends.stdio[0]);
    process->output = ends.stdio[1];
    process->output_watch =
        watch_new(process->session->loop, process->output, UV_READABLE, on_output, process);
    *ret_link = ends.channel;
    return 0;
}

int model_process_start(struct session *session, const struct model_process_spec *spec,
                        struct model_process **ret, int *ret_channel, struct error *err)
{
    scoped_json setup = NULL;
    int pair[2], link;

    if (model_link_setup(spec->settings, &setup, err) < 0)
        return error_result(err);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "make a channel");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];
    struct model_process *process = NEW(struct model_process);

    *process = (struct model_process){.session = session,
                                      .title = spec->role ? "the guardian's process" : "the agent's process",
                                      .on_exit = spec->on_exit,
                                      .context = spec->context,
                                      .output = -1};
    if (start_confined(process, spec, &link, err) < 0) {
        const int result = error_wrap(err, "start %s", process->title);

        model_process_close(process);
        return result;
    }
    process->link =
        model_link_open(session, spec->settings, link, TAKE(setup), fd_take(&theirs), on_link_end, process);
    if (spec->settings->key_warning)
        session_notice(session, "%s", spec->settings->key_warning);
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
    free(process->broken_rule);
    free(process);
}
