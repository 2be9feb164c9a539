#include "batch/attempt.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "batch/copy.h"
#include "batch/logs.h"
#include "batch/tasks.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/status.h"
#include "state/places.h"

#define UNFILTERED_PATCH_FILE "with-quarantined.patch"

/* One task must not fill the volume that all share. */
enum {
    OUTPUT_MB_MAX = 64,
    PATCH_MB_MAX = 256,
    MIB = 1024 * 1024,
    MESSAGE_BYTES_MAX = 600,
    COMMIT_BYTES_MAX = 64,
};

struct attempt {
    const struct batch *batch;
    const cJSON *task;
    char *folder;
    struct copy copy;
    struct sink output, errors, patch;
    struct strings sessions, patch_sessions; /* The first has the clone's, and then the task's own. */
    cJSON *result;
};

static void sink_close(struct sink *sink)
{
    fd_drop(&sink->fd);
}

#define scoped_sink SCOPED(sink_close) struct sink

static void attempt_free(struct attempt *attempt)
{
    copy_close(&attempt->copy);
    sink_close(&attempt->output);
    sink_close(&attempt->errors);
    sink_close(&attempt->patch);
    free(attempt->folder);
    strings_free(&attempt->sessions);
    strings_free(&attempt->patch_sessions);
    json_drop(&attempt->result);
}

static int sink_open(struct sink *sink, const struct attempt *attempt, const char *name, size_t mb,
                     struct error *err)
{
    scoped_text path = path_join(attempt->folder, name);

    *sink = (struct sink){open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666), mb * MIB};
    return sink->fd < 0 ? error_set(err, errno, "write %s", path) : 0;
}

static int sink_check(const struct sink *sink, const struct attempt *attempt, struct error *err)
{
    return sink->failure ? error_set(err, sink->failure, "write in %s", attempt->folder) : 0;
}

/* The end of what was written from `start` on, as one line. */
static char *last_words(const struct sink *sink, off_t start)
{
    const off_t end = lseek(sink->fd, 0, SEEK_CUR);
    char bytes[MESSAGE_BYTES_MAX];
    const ssize_t length = pread(sink->fd, bytes, sizeof bytes,
                                 end - start > MESSAGE_BYTES_MAX ? end - MESSAGE_BYTES_MAX : start);
    scoped_text text = utf8_repair(bytes, length > 0 ? (size_t)length : 0);
    scoped_buffer line = {0};

    for (char *rest, *word = strtok_r(text, " \r\n", &rest); word; word = strtok_r(NULL, " \r\n", &rest))
        buffer_printf(&line, "%s%s", line.length ? " " : "", word);
    return text_copy(buffer_text(&line));
}

static void conclude(struct attempt *attempt, const char *outcome, int status, const char *error)
{
    json_set_text(attempt->result, "outcome", outcome);
    json_set_integer(attempt->result, "status", status);
    json_set_text(attempt->result, "error", error);
}

static char *repository_path(const struct attempt *attempt)
{
    const char *path = task_local_path(attempt->task);

    if (!path)
        return NULL;
    return text_starts_with(path, "~/") ? path_join(place_home(), path + 2)
           : path[0] == '/'             ? text_copy(path)
                                        : path_join(attempt->batch->base, path);
}

/* Sets the result's commit, or else its outcome. */
static int clone_repository(struct attempt *attempt, struct error *err)
{
    scoped_text typed = repository_path(attempt);
    scoped_text path = typed ? path_real(typed) : NULL;
    scoped_sink output = {memfd_create("commit", MFD_CLOEXEC), COMMIT_BYTES_MAX};
    /* A path that is missing is left to git, so that this failure has a log like any other. */
    const int status = copy_clone(&attempt->copy, path ? path : json_text(attempt->task, "repository"),
                                  path && access(path, F_OK) == 0 ? path : NULL,
                                  json_text_or(attempt->task, "ref", ""), &output, &attempt->errors, err);

    if (status < 0)
        return status;

    scoped_text said = last_words(status == 0 ? &output : &attempt->errors, 0);

    if (status != 0) {
        conclude(attempt, OUTCOME_NOT_CLONED, EXIT_NOTHING_RAN, said);
        return 0;
    }
    if (!*said || said[strspn(said, "0123456789abcdef")])
        return error_say(err, EIO, "git named no commit");
    json_set_text(attempt->result, "commit", said);
    return copy_take_clone(&attempt->copy, err);
}

static int run_work(struct attempt *attempt, struct error *err)
{
    const char *command = json_text(attempt->task, "command");
    scoped_strings arguments = {0};

    copy_arguments(&attempt->copy, command ? "run" : "agent", &arguments);
    if (command) {
        strings_add(&arguments, "sh");
        strings_add(&arguments, "-c");
    } else {
        strings_add_all(&arguments, &attempt->batch->settings->for_agent);
    }
    strings_add(&arguments, command ? command : "-");
    return child_run(
        &(struct child){&arguments, json_text(attempt->task, "task"), &attempt->output, &attempt->errors},
        err);
}

/* A task that got no further than its clone has that session for its own. */
static const char *own_session(const struct attempt *attempt)
{
    return attempt->sessions.count ? attempt->sessions.items[attempt->sessions.count - 1] : NULL;
}

/* A task whose changes are not all in its patch has failed, since its copy is about to go. */
static int write_patch(struct attempt *attempt, struct sink *patch, struct error *err)
{
    scoped_sink errors = {memfd_create("errors", MFD_CLOEXEC), MIB};
    scoped_text mark = NULL;

    if (log_mark(&mark, err) < 0)
        return error_result(err);

    const int status = copy_diff(&attempt->copy, json_text(attempt->result, "commit"), patch, &errors, err);

    if (log_find_sessions(attempt->copy.workspace, mark, &attempt->patch_sessions, err) < 0 || status < 0 ||
        sink_check(patch, attempt, err) < 0)
        return error_result(err);
    if (status == 0 && !patch->was_cut)
        return 0;
    if (patch->was_cut && ftruncate(patch->fd, 0) < 0)
        return error_set(err, errno, "write in %s", attempt->folder);

    scoped_text cause =
        patch->was_cut ? text_format("it is past the limit of %d MiB", PATCH_MB_MAX) : last_words(&errors, 0);
    scoped_text error = text_format("the patch is not complete: %s", cause);
    const int own_status = (int)json_integer(attempt->result, "status", 0);

    conclude(attempt, "failed", own_status ? own_status : EXIT_NO, error);
    return 0;
}

/* Sandboxes see quarantined files until those are discarded, so the first patch has them and the second not.
 */
static int write_patches(struct attempt *attempt, const struct log_summary *summary, struct error *err)
{
    scoped_sink unfiltered = {-1};

    if (summary->has_quarantined) {
        json_set_flag(attempt->result, "quarantined", true);
        if (sink_open(&unfiltered, attempt, UNFILTERED_PATCH_FILE, PATCH_MB_MAX, err) < 0 ||
            write_patch(attempt, &unfiltered, err) < 0)
            return error_result(err);

        const int status =
            child_run_quietly((const char *const[]){"changes", "discard", own_session(attempt), NULL}, err);

        if (status != 0)
            return status < 0 ? status : error_say(err, EIO, "the quarantined files could not be discarded");
    }
    if (summary->has_changes && write_patch(attempt, &attempt->patch, err) < 0)
        return error_result(err);
    json_set_flag(attempt->result, "changed", lseek(attempt->patch.fd, 0, SEEK_END) > 0);
    return 0;
}

static void summary_free(struct log_summary *summary)
{
    strings_free(&summary->refused);
}

/* `mark` is older than the clone. */
static int do_work(struct attempt *attempt, const char *mark, struct error *err)
{
    const off_t errors_start = lseek(attempt->errors.fd, 0, SEEK_CUR);
    const bool is_agent = json_get(attempt->task, "task");
    const int status = run_work(attempt, err);
    SCOPED(summary_free) struct log_summary summary = {0};

    if (log_find_sessions(attempt->copy.workspace, mark, &attempt->sessions, err) < 0 || status < 0)
        return error_result(err);
    if (attempt->sessions.count < 2 || (is_agent && status == EXIT_USAGE)) {
        scoped_text said = last_words(&attempt->errors, errors_start);

        conclude(attempt, OUTCOME_NOT_RUN, EXIT_NOTHING_RAN, said);
        return 0;
    }
    if (log_summarise(own_session(attempt), &summary, err) < 0)
        return error_result(err);
    conclude(attempt, status == 0 ? OUTCOME_OK : summary.timed_out ? "timed out" : "failed", status, NULL);
    json_set_strings(attempt->result, "refused", &summary.refused);
    if (attempt->output.was_cut || attempt->errors.was_cut)
        json_set_flag(attempt->result, "output_cut", true);
    summary.has_changes |= status > 128; /* A supervisor that was killed has not logged them. */
    return write_patches(attempt, &summary, err);
}

static int copy_log_to(const struct attempt *attempt, const char *session, const char *name,
                       struct error *err)
{
    scoped_text folder = path_join(attempt->folder, name);

    return log_copy(session, folder, err);
}

/* Git may run the repository's filters while it makes a patch, so those sessions belong to the trail too. */
static int copy_logs(struct attempt *attempt, struct error *err)
{
    const char *own = own_session(attempt);

    json_set_text(attempt->result, "session", own);
    if (attempt->sessions.count > 1 && copy_log_to(attempt, attempt->sessions.items[0], "clone", err) < 0)
        return error_result(err);
    for (size_t i = 0; i < attempt->patch_sessions.count; i++)
        if (copy_log_to(attempt, attempt->patch_sessions.items[i], i ? "patch-2" : "patch", err) < 0)
            return error_result(err);
    return own ? log_copy(own, attempt->folder, err) : 0;
}

static int open_attempt(struct attempt *attempt, struct error *err)
{
    const struct batch *batch = attempt->batch;

    if (results_begin(&batch->results, attempt->task, &attempt->folder, err) < 0 ||
        sink_open(&attempt->output, attempt, OUTPUT_FILE, OUTPUT_MB_MAX, err) < 0 ||
        sink_open(&attempt->errors, attempt, ERRORS_FILE, OUTPUT_MB_MAX, err) < 0 ||
        sink_open(&attempt->patch, attempt, PATCH_FILE, PATCH_MB_MAX, err) < 0)
        return error_result(err);
    return copy_open(&attempt->copy, batch->settings, batch->results.folder, json_text(attempt->task, "name"),
                     err);
}

int attempt_task(const struct batch *batch, const cJSON *task, struct error *err)
{
    SCOPED(attempt_free)
    struct attempt attempt = {batch,           task,           .output.fd = -1,
                              .errors.fd = -1, .patch.fd = -1, .result = json_copy(task)};
    const uint64_t start = clock_steady_ms();
    char started[TIMESTAMP_SIZE];
    scoped_text mark = NULL;

    timestamp_format(clock_wall_ms(), started);
    if (open_attempt(&attempt, err) < 0 || log_mark(&mark, err) < 0)
        return error_result(err);

    int result = clone_repository(&attempt, err);

    if (result == 0 && json_get(attempt.result, "commit"))
        result = do_work(&attempt, mark, err);
    else if (log_find_sessions(attempt.copy.workspace, mark, &attempt.sessions, err) < 0)
        return error_result(err);
    if (copy_logs(&attempt, err) < 0 || result < 0 || sink_check(&attempt.output, &attempt, err) < 0 ||
        sink_check(&attempt.errors, &attempt, err) < 0)
        return error_result(err);
    json_set_text(attempt.result, "started", started);
    json_set_integer(attempt.result, "duration_ms", (int64_t)(clock_steady_ms() - start));
    if (batch->on_work_done)
        batch->on_work_done();
    return results_commit(&batch->results, attempt.folder, attempt.result, err);
}

int attempt_check_sandbox(const struct batch *batch, struct error *err)
{
    SCOPED(copy_close) struct copy copy = {0};
    scoped_strings arguments = {0};
    struct sink errors = {STDERR_FILENO, MIB};

    if (copy_open(&copy, batch->settings, batch->results.folder, ".check", err) < 0)
        return error_result(err);
    copy_arguments(&copy, "run", &arguments);
    strings_add(&arguments, "git");
    strings_add(&arguments, "--version");

    const int status = child_run(&(struct child){&arguments, .errors = &errors}, err);

    return status > 0
               ? error_say(err, EINVAL, "no task was started, since git does not run in a sandbox here")
               : status;
}
