#include "workspace/survey/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    THREADS_MAX = 4,
    JOBS_PER_THREAD_MIN = 64, /* Fewer don't pay for starting one. */
};

struct jobs {
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *work(void *context)
{
    struct jobs *jobs = context;

    for (size_t index; (index = jobs->next++) < jobs->count;)
        jobs->job(jobs->context, index);
    return NULL;
}

void run_in_parallel(void (*job)(void *context, size_t index), void *context, size_t count)
{
    struct jobs jobs = {job, context, count};
    size_t wanted = MIN(count / JOBS_PER_THREAD_MIN, THREADS_MAX), started = 0;
    pthread_t others[THREADS_MAX];
    cpu_set_t processors;

    if (wanted > 1 && sched_getaffinity(0, sizeof processors, &processors) == 0)
        wanted = MIN(wanted, (size_t)CPU_COUNT(&processors));
    while (started + 1 < wanted && pthread_create(&others[started], NULL, work, &jobs) == 0)
        started++;
    work(&jobs);
    while (started > 0)
        pthread_join(others[--started], NULL);
}
