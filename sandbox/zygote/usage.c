#include "sandbox/zygote/usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    CLOSE_WATCH_MS = 20,
    LOOSE_WATCH_MS = 250,
    IDLE_WATCH_MS = 30000,
    REPORT_BYTES = 8192,
};

struct census {
    uint64_t living, tasks, memory_kb;
};

static bool read_report(const char *folder, const char *name, char into[REPORT_BYTES])
{
    scoped_text path = text_format("/proc/%s/%s", folder, name);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, into, REPORT_BYTES - 1);

    into[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* A label begins with a line break, which the kernel escapes in the one field that a process can choose. */
static uint64_t field(const char *report, const char *label)
{
    const char *found = strstr(report, label);

    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t resident_kb(const char *status)
{
    return field(status, "\nRssAnon:") + field(status, "\nRssShmem:") + field(status, "\nVmSwap:");
}

/* Once its first thread has ended, a process shows its memory only under the others. */
static uint64_t resident_kb_by_thread(const char *pid)
{
    scoped_text folder = text_format("/proc/%s/task", pid);
    DIR *threads = opendir(folder);
    char status[REPORT_BYTES];
    uint64_t found = 0;

    for (const struct dirent *entry; threads && found == 0 && (entry = readdir(threads));)
        if (entry->d_name[0] != '.' && read_report(entry->d_name, "status", status))
            found = resident_kb(status);
    if (threads)
        closedir(threads);
    return found;
}

/* `by_share` divides shared pages among their users, which is fair to forked workers but slow to find out. */
static void count_process(const char *pid, bool by_share, struct census *census)
{
    char status[REPORT_BYTES], shares[REPORT_BYTES];

    if (!read_report(pid, "status", status))
        return;

    const uint64_t threads = field(status, "\nThreads:");
    const bool first_ended = strstr(status, "\nState:\tZ");

    census->tasks += threads;
    census->living += !first_ended || threads > 1;
    if (first_ended && threads > 1)
        census->memory_kb += resident_kb_by_thread(pid);
    else if (by_share && read_report(pid, "smaps_rollup", shares))
        census->memory_kb +=
            field(shares, "\nPss_Anon:") + field(shares, "\nPss_Shmem:") + field(shares, "\nSwapPss:");
    else
        census->memory_kb += resident_kb(status);
}

static struct census take_census(bool by_share)
{
    struct census census = {0};
    DIR *processes = opendir("/proc");
    uint64_t pid = 0;

    if (!processes)
        return (struct census){.memory_kb = UINT64_MAX}; /* What can't be measured counts as too much. */
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (text_to_number(entry->d_name, INT32_MAX, &pid) && pid != 1)
            count_process(entry->d_name, by_share, &census);
    closedir(processes);
    return census;
}

static uint64_t newest_pid(void)
{
    char load[REPORT_BYTES];
    const char *last = read_report(".", "loadavg", load) ? strrchr(load, ' ') : NULL;

    return last ? strtoull(last, NULL, 10) : UINT64_MAX;
}

int usage_start(const struct call_plan *plan, struct usage *ret, struct error *err)
{
    struct rlimit tasks;

    *ret =
        (struct usage){.processes = plan->processes ? plan->processes : SANDBOX_DEFAULT_PROCESSES,
                       .first_pid = newest_pid(),
                       .memory_kb = plan->memory_mb * 1024,
                       .interval_ms = plan->processes || plan->memory_mb ? CLOSE_WATCH_MS : LOOSE_WATCH_MS};
    if (getrlimit(RLIMIT_NPROC, &tasks) < 0)
        return error_set(err, errno, "limit processes");
    /* The kernel counts within the call's user namespace, where the init is one more. */
    if (tasks.rlim_max > ret->processes)
        tasks.rlim_max = ret->processes + 1;
    tasks.rlim_cur = tasks.rlim_max;
    return setrlimit(RLIMIT_NPROC, &tasks) < 0 ? error_set(err, errno, "limit processes") : 0;
}

void usage_read(struct usage *usage)
{
    const uint64_t pid = newest_pid();
    struct statfs tmp = {0};

    if (statfs("/dev/shm", &tmp) == 0 && (tmp.f_bavail == 0 || tmp.f_ffree == 0))
        usage->limits_hit |= SANDBOX_LIMIT_TMP;
    /* Without limits of the user's own, polling serves only a message, so it slows down in an idle call. */
    if (usage->interval_ms >= LOOSE_WATCH_MS)
        usage->interval_ms = pid == usage->last_pid && tmp.f_bavail == usage->last_free
                                 ? MIN(2 * usage->interval_ms, IDLE_WATCH_MS)
                                 : LOOSE_WATCH_MS;
    usage->last_pid = pid;
    usage->last_free = tmp.f_bavail;
    usage->many_started |= pid - usage->first_pid >= usage->processes; /* Also once the ids have wrapped. */
    if (!usage->many_started && !usage->memory_kb)
        return;

    const struct census census = take_census(false);

    if (census.tasks >= usage->processes)
        usage->limits_hit |= SANDBOX_LIMIT_PROCESSES;
    if (usage->memory_kb && census.memory_kb > usage->memory_kb &&
        take_census(true).memory_kb > usage->memory_kb)
        usage->limits_hit |= SANDBOX_LIMIT_MEMORY;
}

unsigned usage_count_living(void)
{
    return (unsigned)take_census(false).living;
}
