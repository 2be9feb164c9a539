/* `postern batch run`: a process for each task, a few at a time. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/attempt.h"
#include "batch/child.h"
#include "batch/commands.h"
#include "batch/table.h"
#include "batch/tasks.h"
#include "common/embed.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/map.h"
#include "common/random.h"
#include "common/status.h"

EMBED_TEXT(help, "batch/run_help.txt");

struct run {
    const struct batch *batch;
    const cJSON **due;
    size_t due_count, started, ended;
    struct map running;   /* The ids of the processes that may start sandboxes. */
    struct map processes; /* From the id of each process to its task. */
    sigset_t signals;
    int stop_signal;
};

static pid_t main_process;

/* Syncing a result and removing a copy mostly wait for the disk, so the next task may start meanwhile. */
static void make_room(void)
{
    if (getppid() == main_process)
        kill(main_process, SIGRTMIN);
}

static void run_free(struct run *run)
{
    free(run->due);
    map_free(&run->running, NULL);
    map_free(&run->processes, NULL);
}

static size_t processor_count(void)
{
    cpu_set_t allowed;

    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

/* The tasks' processes share the lock, so it lasts until the last of them has cleaned up. */
static int lock_folder(const char *folder, struct error *err)
{
    if (folder_make(AT_FDCWD, folder, 0777, err) < 0)
        return error_result(err);

    scoped_fd lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (lock < 0)
        return error_set(err, errno, "open %s", folder);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_say(err, EBUSY, "another batch is running in %s", folder);
    return fd_take(&lock);
}

static int find_due(struct run *run, const cJSON *tasks, struct error *err)
{
    const struct results *results = &run->batch->results;
    const cJSON *task;

    cJSON_ArrayForEach(task, tasks) {
        scoped_json result = NULL;

        if (results_check_place(results, task, err) < 0 || results_read(results, task, &result, err) < 0)
            return error_result(err);
        if (!results_settle(results, task, result))
            *ARRAY_APPEND(run->due, run->due_count) = task;
    }
    return 0;
}

static void start_next(struct run *run)
{
    const cJSON *task = run->due[run->started++];
    const pid_t pid = fork();
    struct error err;

    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == main_process &&
            attempt_task(run->batch, task, &err) < 0 && err.code != EINTR)
            tell_user("%s: %s", json_text(task, "name"), err.text);
        _exit(0);
    }
    if (pid < 0) {
        tell_user("%s: start a process: %s", json_text(task, "name"), strerror(errno));
        return;
    }
    map_store(&run->running, &pid, sizeof pid, run);
    map_store(&run->processes, &pid, sizeof pid, (void *)task);
}

static void end_task(struct run *run, pid_t pid)
{
    const struct results *results = &run->batch->results;
    const cJSON *task = map_delete(&run->processes, &pid, sizeof pid);
    scoped_json result = NULL;

    if (!task || results_read(results, task, &result, &(struct error){0}) < 0 ||
        !results_settle(results, task, result))
        return;

    scoped_text words = result_in_words(result);

    tell_user("[%zu/%zu] %s", ++run->ended, run->due_count, words);
}

static void reap(struct run *run)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        end_task(run, pid);
        map_delete(&run->running, &pid, sizeof pid);
    }
}

static void stop_all(struct run *run, int signal)
{
    run->stop_signal = signal;
    MAP_FOREACH(entry, &run->running) {
        pid_t pid;

        memcpy(&pid, entry->key, sizeof pid);
        kill(pid, SIGTERM);
    }
}

static void run_due(struct run *run, size_t jobs)
{
    for (;;) {
        while (!run->stop_signal && run->running.count < jobs && run->processes.count < 2 * jobs &&
               run->started < run->due_count)
            start_next(run);
        if (run->processes.count == 0)
            return;

        siginfo_t sender;
        const int signal = sigwaitinfo(&run->signals, &sender);

        if (signal == SIGCHLD)
            reap(run);
        else if (signal == SIGRTMIN)
            map_delete(&run->running, &sender.si_pid, sizeof sender.si_pid);
        else if (signal > 0)
            stop_all(run, signal);
    }
}

static int run_tasks(const struct batch *batch, const cJSON *tasks, bool json)
{
    const struct settings *settings = batch->settings;
    const size_t jobs = settings->jobs ? settings->jobs : processor_count();
    const size_t count = (size_t)cJSON_GetArraySize(tasks);
    SCOPED(run_free) struct run run = {batch};
    struct error err;
    scoped_fd lock = lock_folder(batch->results.folder, &err);

    signals_block(&run.signals);
    sigaddset(&run.signals, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &run.signals, NULL);
    main_process = getpid();
    if (lock < 0 || find_due(&run, tasks, &err) < 0 ||
        (run.due_count > 0 && attempt_check_sandbox(batch, &err) < 0) ||
        results_announce(&batch->results, tasks, &err) < 0)
        return command_fail(err.code == EINTR ? EXIT_CANCELLED : EXIT_USAGE, &err);
    if (run.due_count < count)
        tell_user("skipping %zu of %zu tasks, which have finished", count - run.due_count, count);
    if (run.due_count > 0)
        tell_user("%zu to run, %zu at a time%s", run.due_count, jobs,
                  settings->queues_asks ? "; asks wait in `postern approvals list`" : "");
    run_due(&run, jobs);

    const bool all_ok = table_print(&batch->results, tasks, json);

    return run.stop_signal ? 128 + run.stop_signal : all_ok ? 0 : EXIT_NO;
}

/* A pipe has no folder of its own. */
static char *folder_of(const char *task_file)
{
    struct stat status;
    const bool is_file = stat(task_file, &status) == 0 && S_ISREG(status.st_mode);
    scoped_text parent = is_file && !text_starts_with(task_file, "/dev/") ? path_parent(task_file) : NULL;

    return realpath(parent ? parent : ".", NULL);
}

int batch_run(int argc, char **argv)
{
    scoped_settings settings = {0};
    bool json = false;
    const struct flag flags[] = {{"--json", .on = &json}, {"--user", .value = &settings.user}, {0}};
    scoped_json tasks = NULL;
    char id[17];
    struct error err;

    if (settings_parse(help, flags, argc, argv, &settings, &err) < 0 ||
        (!settings.folder && error_say(&err, EINVAL, "name a folder for the results with -o") < 0) ||
        tasks_load(settings.tasks, &tasks, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    random_hex(id, sizeof id);

    scoped_text base = folder_of(settings.tasks);
    const struct batch batch = {
        &settings, {settings.folder, id, settings.retries_failed}, base ? base : ".", make_room};

    return run_tasks(&batch, tasks, json);
}
