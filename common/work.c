#include "common/work.h"

#include <pthread.h>
#include <sys/queue.h>
#include <uv.h>

#include "common/memory.h"

struct work {
    uv_async_t done; /* First, so that one address stands for both. */
    work_function *run, *on_done;
    void *context;
    STAILQ_ENTRY(work) link;
};

static STAILQ_HEAD(, work) disk = STAILQ_HEAD_INITIALIZER(disk);

static void *run_work(void *argument)
{
    struct work *work = argument;

    work->run(work->context);
    uv_async_send(&work->done);
    return NULL;
}

static void begin(struct work *work)
{
    pthread_t thread;

    if (work->run && pthread_create(&thread, NULL, run_work, work) == 0)
        pthread_detach(thread);
    else if (work->run && work == STAILQ_FIRST(&disk)) /* Waiting is better than losing it. */
        run_work(work);
    else
        uv_async_send(&work->done);
}

static void free_work(uv_handle_t *handle)
{
    free(handle);
}

static void on_done_of(uv_async_t *handle)
{
    struct work *work = (struct work *)handle;

    const bool was_queued = work == STAILQ_FIRST(&disk);

    if (was_queued)
        STAILQ_REMOVE_HEAD(&disk, link);

    /* The next begins only after this handler, which may change what it reads. */
    struct work *next = was_queued ? STAILQ_FIRST(&disk) : NULL;

    uv_close((uv_handle_t *)handle, free_work);
    if (work->on_done)
        work->on_done(work->context);
    if (next)
        begin(next);
}

static struct work *work_new(work_function *run, work_function *on_done, void *context)
{
    struct work *work = NEW(struct work);

    *work = (struct work){.run = run, .on_done = on_done, .context = context};
    uv_async_init(uv_default_loop(), &work->done, on_done_of);
    return work;
}

void work_start(work_function *run, work_function *on_done, void *context)
{
    begin(work_new(run, on_done, context));
}

void disk_queue(work_function *run, work_function *on_done, void *context)
{
    struct work *work = work_new(run, on_done, context);

    STAILQ_INSERT_TAIL(&disk, work, link);
    if (work == STAILQ_FIRST(&disk))
        begin(work);
}

bool disk_is_idle(void)
{
    return STAILQ_EMPTY(&disk);
}
