#include "hook/queue.h"

#include <sys/queue.h>

#include "common/channel.h"
#include "common/helper.h"
#include "common/loop.h"
#include "hook/hook.h"

enum {
    HAND_OVER_MS = 1000
};

struct job {
    struct lane *lane;
    cJSON *run;
    struct channel *runner; /* Once it runs. Closing it cancels a review. */
    TAILQ_ENTRY(job) link;
};

TAILQ_HEAD(job_list, job);

/* Reviews and reports queue apart, so that a flood of refusals holds up no ask. */
static struct lane {
    struct job_list queued, running;
    size_t queued_count, running_count, running_max;
} reviews = {TAILQ_HEAD_INITIALIZER(reviews.queued), TAILQ_HEAD_INITIALIZER(reviews.running),
             .running_max = HOOKS_REVIEWING_MAX},
  reports = {TAILQ_HEAD_INITIALIZER(reports.queued), TAILQ_HEAD_INITIALIZER(reports.running),
             .running_max = HOOKS_REPORTING_MAX};

static struct channel *supervisor;
static struct timer *starter;
static cJSON *writable;
static bool has_ended, told_of_dropped_reports;

static void job_free(struct job *job)
{
    struct lane *lane = job->lane;

    if (job->runner) {
        TAILQ_REMOVE(&lane->running, job, link);
        lane->running_count--;
    } else {
        TAILQ_REMOVE(&lane->queued, job, link);
        lane->queued_count--;
    }
    timer_start(starter, 0);
    channel_close(job->runner);
    cJSON_Delete(job->run);
    free(job);
}

/* Without a `heard`, the hook is unavailable. */
static void job_finish(struct job *job, const cJSON *heard, const char *reason)
{
    if (job->lane == &reviews) {
        cJSON *verdict = json_typed("verdict");

        json_set_text(verdict, "ask", json_text(job->run, "ask"));
        json_set_integer(verdict, "hook", json_integer(job->run, "hook", 0));
        json_set_text(verdict, "verdict", json_text_or(heard, "verdict", "unavailable"));
        json_set_text(verdict, "scope", json_text_or(heard, "scope", "once"));
        json_set_text(verdict, "reason", *reason ? reason : "the hook gave no reason");
        channel_send(supervisor, verdict);
    }
    job_free(job);
}

static int on_verdict(void *job, struct message *message, UNUSED struct error *err)
{
    job_finish(job, message->body, json_text_or(message->body, "reason", ""));
    return 0;
}

static void on_runner_lost(void *job, UNUSED const struct error *why)
{
    job_finish(job, NULL, "the process that ran a hook was lost");
}

/* With `and_rest`, the same process also gets the jobs that are queued behind this one. */
static int job_start(struct job *job, bool and_rest)
{
    static const struct channel_route routes[] = {{"verdict", on_verdict}, {0}};
    const struct helper_spec spec = {(const char *const[]){HOOK_PROGRAM, NULL},
                                     (const char *const[]){"", NULL}};
    const int socket = helper_start(&spec, NULL, &(struct error){0});
    struct lane *lane = job->lane;

    if (socket < 0)
        return socket;
    job->runner = channel_open(uv_default_loop(), socket, routes, on_runner_lost, job);
    for (const struct job *next = job; next; next = and_rest ? TAILQ_NEXT(next, link) : NULL) {
        cJSON *run = json_copy(next->run);

        json_set(run, "writable", json_copy(writable));
        json_set_flag(run, "is_review", lane == &reviews);
        channel_send(job->runner, run);
    }
    channel_end_output(job->runner);
    TAILQ_REMOVE(&lane->queued, job, link);
    lane->queued_count--;
    TAILQ_INSERT_TAIL(&lane->running, job, link);
    lane->running_count++;
    return 0;
}

static void start_queued(UNUSED void *context)
{
    struct lane *lanes[] = {&reviews, &reports};

    for (size_t i = 0; i < ARRAY_COUNT(lanes); i++) {
        while (lanes[i]->queued_count > 0 && lanes[i]->running_count < lanes[i]->running_max) {
            struct job *job = TAILQ_FIRST(&lanes[i]->queued);

            if (job_start(job, false) < 0) {
                job_finish(job, NULL, "no process could be started for a hook");
                return; /* That has set the timer again. */
            }
        }
    }
}

static int on_run(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    struct lane *lane = json_text(message->body, "ask") ? &reviews : &reports;

    if (lane == &reports && lane->queued_count >= HOOK_REPORTS_QUEUED_MAX) {
        if (!told_of_dropped_reports)
            channel_send(supervisor, json_typed("behind"));
        told_of_dropped_reports = true;
        return 0;
    }

    struct job *job = NEW(struct job);

    *job = (struct job){lane, json_copy(message->body)};
    TAILQ_INSERT_TAIL(&lane->queued, job, link);
    lane->queued_count++;
    timer_start(starter, 0);
    return 0;
}

static int on_writable(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    cJSON_Delete(writable);
    writable = json_copy(json_get(message->body, "paths"));
    return 0;
}

/* Without an `ask`, all of them. */
static void drop_jobs(struct job_list *list, const char *ask)
{
    for (struct job *job = TAILQ_FIRST(list), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (!ask || text_equal(json_text(job->run, "ask"), ask))
            job_free(job);
    }
}

static int on_cancel(UNUSED void *context, struct message *message, UNUSED struct error *err)
{
    drop_jobs(&reviews.queued, json_text(message->body, "ask"));
    drop_jobs(&reviews.running, json_text(message->body, "ask"));
    return 0;
}

static void on_supervisor_end(UNUSED void *context, UNUSED const struct error *why)
{
    drop_jobs(&reviews.queued, NULL);
    has_ended = true;
}

void hook_queue_serve(void)
{
    static const struct channel_route routes[] = {
        {"run", on_run}, {"writable", on_writable}, {"cancel", on_cancel}, {0}};

    starter = timer_new(uv_default_loop(), start_queued, NULL);
    supervisor = channel_open(uv_default_loop(), HELPER_CHANNEL_FD, routes, on_supervisor_end, NULL);
    LOOP_UNTIL(has_ended);
    drop_jobs(&reviews.running, NULL);
    /* A refusal is often the last thing that a session does. One process stays to deliver what is queued. */
    if (reports.queued_count > 0)
        job_start(TAILQ_FIRST(&reports.queued), true);
    for (struct job *job = TAILQ_FIRST(&reports.running); job; job = TAILQ_NEXT(job, link))
        channel_flush(job->runner, HAND_OVER_MS);
}
