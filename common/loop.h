/* common/loop.h: timers and descriptor watches that can be dropped at once, from any callback.
 *
 * libuv frees a handle only in a later turn of the loop. These do that waiting themselves, so that their
 * owner can be freed straight after closing them.
 */
#pragma once

#include <stdint.h>
#include <uv.h>

struct timer;

struct timer *timer_new(uv_loop_t *loop, void (*on_time)(void *context), void *context);
void timer_start(struct timer *timer, uint64_t after_ms); /* Fires once. Replaces an earlier start. */
void timer_stop(struct timer *timer);
void timer_close(struct timer *timer); /* Accepts NULL. */

/* Runs the loop until the condition holds. Not from a handler. The loop's timers run before it sleeps, so it
 * is woken for a look after each of them. */
#define LOOP_UNTIL(condition) \
    while (!(condition)) \
    loop_run_once()
void loop_run_once(void);

struct watch;

/* `events` holds UV_READABLE and UV_WRITABLE. An error or a hang-up shows as every event that was wanted. */
typedef void watch_handler(void *context, int events);

/* Borrows fd and makes it non-blocking; close the watch before the descriptor. Returns NULL for a descriptor
 * that can't be polled, such as a regular file. */
struct watch *watch_new(uv_loop_t *loop, int fd, int events, watch_handler *on_ready, void *context);
void watch_set(struct watch *watch, int events); /* 0 pauses. Free if nothing changes. */
void watch_close(struct watch *watch);           /* Accepts NULL. */

struct signal_watch;

struct signal_watch *signal_watch_new(uv_loop_t *loop, int signal,
                                      void (*on_signal)(void *context, int signal), void *context);
void signal_watch_close(struct signal_watch *watch); /* Accepts NULL. */
