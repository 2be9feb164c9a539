#include "supervisor/approvals/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/helper.h"
#include "common/loop.h"
#include "hook/hook.h"
#include "state/audit_redact.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"

enum {
    HAND_OVER_MS = 1000
};

struct job {
    struct lane *lane;
    size_t hook; /* Its place in the policy. */
    char ask[ASK_ID_SIZE];
    char *input;
    struct channel *channel; /* To postern-hook, once it runs. Closing it cancels a review. */
    TAILQ_ENTRY(job) link;
};

TAILQ_HEAD(job_list, job);

/* Reviews and reports queue apart, so that a flood of refusals holds up no ask. */
struct lane {
    struct hooks *hooks;
    struct job_list queued, running;
    size_t queued_count, running_count, running_max;
};

struct hooks {
    const struct policy *policy;
    hook_review_handler *on_review;
    void *context;
    struct lane reviews, reports;
    struct timer *starter;
    struct strings distrusted;
    bool told_of_dropped_reports;
};

static const struct policy_hook *hook_of(const struct job *job)
{
    return &job->lane->hooks->policy->approvals.hooks[job->hook];
}

static void job_free(struct job *job)
{
    struct lane *lane = job->lane;

    if (job->channel) {
        TAILQ_REMOVE(&lane->running, job, link);
        lane->running_count--;
    } else {
        TAILQ_REMOVE(&lane->queued, job, link);
        lane->queued_count--;
    }
    timer_start(lane->hooks->starter, 0);
    channel_close(job->channel);
    free(job->input);
    free(job);
}

/* Without a `verdict`, the hook is unavailable. */
static void job_finish(struct job *job, const cJSON *verdict, const char *reason)
{
    struct hooks *hooks = job->lane->hooks;
    struct review review = {.by = DECIDER_HOOK,
                            .verdict = REVIEW_UNAVAILABLE,
                            .reason = *reason ? reason : "the hook gave no reason",
                            .reviewer = hook_of(job)->command.items[0],
                            .is_system = hook_of(job)->is_system};
    char ask[ASK_ID_SIZE];

    review_verdict_parse(json_text(verdict, "verdict"), &review.verdict);
    review.scope = text_equal(json_text(verdict, "scope"), "session") ? SCOPE_SESSION : SCOPE_ONCE;
    memcpy(ask, job->ask, sizeof ask);
    job_free(job);
    if (ask[0])
        hooks->on_review(hooks->context, ask, &review);
}

static int on_verdict(void *job, struct message *message, UNUSED struct error *err)
{
    job_finish(job, message->body, json_text(message->body, "reason"));
    return 0;
}

static void on_lost(void *job, UNUSED const struct error *why)
{
    job_finish(job, NULL, "the process that ran a hook was lost");
}

static int send_job(struct channel *channel, const struct job *job)
{
    cJSON *message = json_typed("run");

    json_set_strings(message, "command", &hook_of(job)->command);
    json_set_integer(message, "timeout_seconds", (int64_t)hook_of(job)->timeout_seconds);
    json_set_text(message, "input", job->input);
    json_set_strings(message, "writable", &job->lane->hooks->distrusted);
    json_set_flag(message, "is_review", job->ask[0]);
    return channel_send(channel, message);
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
    job->channel = boundary_open(&hook_boundary, socket, routes, on_lost, job);
    for (const struct job *next = job; next; next = and_rest ? TAILQ_NEXT(next, link) : NULL)
        send_job(job->channel, next);
    channel_end_output(job->channel);
    TAILQ_REMOVE(&lane->queued, job, link);
    lane->queued_count--;
    TAILQ_INSERT_TAIL(&lane->running, job, link);
    lane->running_count++;
    return 0;
}

static void start_queued(void *context)
{
    struct hooks *hooks = context;
    struct lane *lanes[] = {&hooks->reviews, &hooks->reports};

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

static void enqueue(struct lane *lane, const char *ask, const cJSON *object)
{
    scoped_json redacted = json_copy(object);

    audit_redact(redacted);

    scoped_text line = json_print(redacted);

    for (size_t i = 0; i < lane->hooks->policy->approvals.hook_count; i++) {
        struct job *job = NEW(struct job);

        *job = (struct job){.lane = lane, .hook = i, .input = text_format("%s\n", line)};
        answer_copy_text(job->ask, sizeof job->ask, ask);
        TAILQ_INSERT_TAIL(&lane->queued, job, link);
        lane->queued_count++;
    }
    timer_start(lane->hooks->starter, 0);
}

void hooks_distrust(struct hooks *hooks, const char *path)
{
    if (!strings_contain(&hooks->distrusted, path))
        strings_add(&hooks->distrusted, path);
}

const struct strings *hooks_distrusted(const struct hooks *hooks)
{
    return &hooks->distrusted;
}

void hooks_review(struct hooks *hooks, const char *ask, const cJSON *object)
{
    enqueue(&hooks->reviews, ask, object);
}

void hooks_report(struct hooks *hooks, const cJSON *object)
{
    if (hooks->reports.queued_count < HOOK_REPORTS_QUEUED_MAX) {
        enqueue(&hooks->reports, NULL, object);
    } else if (!hooks->told_of_dropped_reports) {
        hooks->told_of_dropped_reports = true;
        notice("hooks are %d refusals behind and will miss some; the audit log has all",
               HOOK_REPORTS_QUEUED_MAX);
    }
}

/* Without an `ask`, all of them. */
static void release_jobs(struct job_list *list, const char *ask)
{
    for (struct job *job = TAILQ_FIRST(list), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (!ask || strcmp(job->ask, ask) == 0)
            job_free(job);
    }
}

void hooks_cancel(struct hooks *hooks, const char *ask)
{
    release_jobs(&hooks->reviews.queued, ask);
    release_jobs(&hooks->reviews.running, ask);
}

static void lane_init(struct lane *lane, struct hooks *hooks, size_t running_max)
{
    *lane = (struct lane){.hooks = hooks, .running_max = running_max};
    TAILQ_INIT(&lane->queued);
    TAILQ_INIT(&lane->running);
}

struct hooks *hooks_open(const struct policy *policy, hook_review_handler *on_review, void *context)
{
    struct hooks *hooks = NEW(struct hooks);

    *hooks = (struct hooks){.policy = policy, .on_review = on_review, .context = context};
    lane_init(&hooks->reviews, hooks, HOOKS_REVIEWING_MAX);
    lane_init(&hooks->reports, hooks, HOOKS_REPORTING_MAX);
    strings_add_all(&hooks->distrusted, &policy->files.write);
    hooks->starter = timer_new(uv_default_loop(), start_queued, hooks);
    return hooks;
}

void hooks_close(struct hooks *hooks)
{
    if (!hooks)
        return;
    hooks_cancel(hooks, NULL);
    /* A refusal is often the last thing that a session does. One process stays to deliver what is queued. */
    if (hooks->reports.queued_count > 0)
        job_start(TAILQ_FIRST(&hooks->reports.queued), true);
    for (struct job *job = TAILQ_FIRST(&hooks->reports.running); job; job = TAILQ_NEXT(job, link))
        channel_flush(job->channel, HAND_OVER_MS);
    release_jobs(&hooks->reports.queued, NULL);
    release_jobs(&hooks->reports.running, NULL);
    timer_close(hooks->starter);
    strings_free(&hooks->distrusted);
    free(hooks);
}
