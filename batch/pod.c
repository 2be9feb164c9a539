/* `postern batch pod`: what each pod of a rendered Job runs. Its status says whether the task has a result.
 */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "batch/attempt.h"
#include "batch/child.h"
#include "batch/commands.h"
#include "batch/parts.h"
#include "batch/table.h"
#include "common/status.h"

static const char help[] =
    "Usage: postern batch pod TASKS-FOLDER -o FOLDER --base FOLDER [OPTIONS]\n"
    "\n"
    "Runs task number $JOB_COMPLETION_INDEX of the Job $POSTERN_JOB. The Job that `postern batch render`\n"
    "prints starts it, and you have no need to. It exits with 0 once the task has a result, good or bad.\n";

/* The pod's log is all that an operator has to go by. */
static void explain_refusal(void)
{
    const struct strings arguments = {(char *[]){"doctor", NULL}, 1};
    struct sink log = {STDERR_FILENO, SIZE_MAX};

    (void)child_run(&(struct child){&arguments, NULL, &log, &log}, &(struct error){0});
}

static int run_one(const struct batch *batch, const cJSON *task, struct error *err)
{
    scoped_json earlier = NULL;
    scoped_json result = NULL;

    if (results_check_place(&batch->results, task, err) < 0 ||
        results_read(&batch->results, task, &earlier, err) < 0)
        return error_result(err);
    if (results_settle(&batch->results, task, earlier)) {
        tell_user("%s has finished already", json_text(task, "name"));
        return 0;
    }
    if (attempt_check_sandbox(batch, err) < 0) {
        explain_refusal();
        return error_result(err);
    }
    if (attempt_task(batch, task, err) < 0 || results_read(&batch->results, task, &result, err) < 0)
        return error_wrap(err, "%s", json_text(task, "name"));

    scoped_text words = result_in_words(result);

    tell_user("%s", words);
    return 0;
}

int batch_pod(int argc, char **argv)
{
    scoped_settings settings = {0};
    const char *base = NULL, *job = getenv("POSTERN_JOB"), *number = getenv("JOB_COMPLETION_INDEX");
    const struct flag flags[] = {{"--base", .value = &base}, {0}};
    scoped_json tasks = NULL;
    uint64_t index;
    sigset_t signals;
    struct error err;

    signals_block(&signals);
    if (settings_parse(help, flags, argc, argv, &settings, &err) < 0 ||
        parts_read(settings.tasks, &tasks, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    const cJSON *task =
        number && text_to_number(number, INT_MAX, &index) ? cJSON_GetArrayItem(tasks, (int)index) : NULL;
    const struct batch batch = {&settings, {settings.folder, job, settings.retries_failed}, base};

    if (!task || !job || !base || !settings.folder) {
        tell_user("`batch pod` is for the pods of a Job from `postern batch render`; see --help");
        return EXIT_USAGE;
    }
    if (results_announce(&batch.results, tasks, &err) < 0 || run_one(&batch, task, &err) < 0)
        return command_fail(err.code == EINTR ? 128 + SIGTERM : EXIT_NO, &err);
    return 0;
}
