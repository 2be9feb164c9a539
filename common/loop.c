#include "common/loop.h"

#include <stdbool.h>

#include "common/memory.h"

/* Each handle comes first in its struct, so that one address stands for both. */
struct timer {
    uv_timer_t handle;
    void (*on_time)(void *context);
};

struct watch {
    uv_poll_t handle;
    watch_handler *on_ready;
    int events;
};

struct signal_watch {
    uv_signal_t handle;
    void (*on_signal)(void *context, int signal);
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void close_handle(void *handle)
{
    if (handle)
        uv_close(handle, free_handle);
}

static bool is_running_once;

void loop_run_once(void)
{
    is_running_once = true;
    uv_run(uv_default_loop(), UV_RUN_ONCE);
    is_running_once = false;
}

static void on_timer(uv_timer_t *handle)
{
    if (is_running_once)
        uv_stop(handle->loop);
    ((struct timer *)handle)->on_time(handle->data);
}

struct timer *timer_new(uv_loop_t *loop, void (*on_time)(void *context), void *context)
{
    struct timer *timer = NEW(struct timer);

    uv_timer_init(loop, &timer->handle);
    timer->handle.data = context;
    timer->on_time = on_time;
    return timer;
}

void timer_start(struct timer *timer, uint64_t after_ms)
{
    uv_update_time(timer->handle.loop);
    uv_timer_start(&timer->handle, on_timer, after_ms, 0);
}

void timer_stop(struct timer *timer)
{
    uv_timer_stop(&timer->handle);
}

void timer_close(struct timer *timer)
{
    close_handle(timer);
}

static void on_poll(uv_poll_t *handle, int status, int events)
{
    struct watch *watch = (struct watch *)handle;

    if (status <
        0) { /* libuv stops watching on an error; the owner learns of it from its next read or write. */
        events = watch->events;
        uv_poll_start(handle, events, on_poll);
    }
    watch->on_ready(handle->data, events);
}

struct watch *watch_new(uv_loop_t *loop, int fd, int events, watch_handler *on_ready, void *context)
{
    struct watch *watch = NEW(struct watch);

    if (uv_poll_init(loop, &watch->handle, fd) < 0) {
        free(watch);
        return NULL;
    }
    watch->handle.data = context;
    watch->on_ready = on_ready;
    watch_set(watch, events);
    return watch;
}

void watch_set(struct watch *watch, int events)
{
    if (events != watch->events)
        uv_poll_start(&watch->handle, watch->events = events, on_poll);
}

void watch_close(struct watch *watch)
{
    close_handle(watch);
}

static void on_uv_signal(uv_signal_t *handle, int signal)
{
    ((struct signal_watch *)handle)->on_signal(handle->data, signal);
}

struct signal_watch *signal_watch_new(uv_loop_t *loop, int signal,
                                      void (*on_signal)(void *context, int signal), void *context)
{
    struct signal_watch *watch = NEW(struct signal_watch);

    uv_signal_init(loop, &watch->handle);
    watch->handle.data = context;
    watch->on_signal = on_signal;
    uv_signal_start(&watch->handle, on_uv_signal, signal);
    return watch;
}

void signal_watch_close(struct signal_watch *watch)
{
    close_handle(watch);
}
