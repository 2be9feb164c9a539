#include "supervisor/calls/offer.h"

#include "common/loop.h"
#include "state/review.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/base/recorder.h"
#include "supervisor/calls/call.h"
#include "supervisor/calls/environment.h"
#include "supervisor/workspace/workspace.h"

struct offer {
    struct call *call;
    struct workspace_job *job;
    struct ask_waiter *waiter;
    struct timer *ending;
    char *digest; /* Of what the person was shown. Nothing else is restored. */
};

static void on_event(void *context, const char *event, const cJSON *fields, const char *message)
{
    call_report(((struct offer *)context)->call, event, fields, message);
}

static bool start_job(struct offer *offer, const char *type,
                      void (*on_done)(void *context, const cJSON *result))
{
    const struct call *call = offer->call;
    scoped_json request =
        review_request(type, call->environment->workspace, call->environment->all->policy->limits.undo_mb);

    json_set_text(request, "session", recorder_session());
    json_set_text(request, "call", call->id);
    json_set_text(request, "expect", offer->digest);
    return workspace_job_start(&(struct workspace_job_spec){request, on_event, on_done, offer}, &offer->job,
                               &(struct error){0}) == 0;
}

static void on_restored(void *context, UNUSED const cJSON *result)
{
    struct offer *offer = context;

    offer->job = NULL;
    timer_start(offer->ending, 0);
}

static void on_verdict(void *context, const struct approval *approval)
{
    struct offer *offer = context;

    offer->waiter = NULL;
    if (approval->allowed)
        call_forget_quarantine_notes(offer->call);
    if (!approval->allowed || !start_job(offer, "restore", on_restored))
        timer_start(offer->ending, 0);
}

static void on_diff(void *context, const cJSON *result)
{
    struct offer *offer = context;
    struct approval approval = {0};

    offer->job = NULL;
    offer->digest = text_copy(json_text(result, "digest"));
    if (offer->digest)
        offer->waiter =
            approvals_ask_quarantine(offer->call->environment->all->approvals, offer->call, offer->digest,
                                     json_text_or(result, "diff", ""), on_verdict, offer, &approval);
    if (!offer->waiter)
        on_verdict(offer, &approval);
}

struct offer *offer_open(struct call *call, void (*on_end)(void *call))
{
    if (approvals_mode(call->environment->all->approvals) != ASK_TERMINAL)
        return NULL;

    struct offer *offer = NEW(struct offer);

    *offer = (struct offer){call, .ending = timer_new(uv_default_loop(), on_end, call)};
    if (!start_job(offer, "offer", on_diff))
        offer_close(TAKE(offer));
    return offer;
}

void offer_withdraw(struct offer *offer)
{
    if (offer->job && offer->digest) /* The answer was yes, and is being carried out. */
        return;
    workspace_job_abandon(TAKE(offer->job));
    approvals_hang_up(TAKE(offer->waiter));
    timer_start(offer->ending, 0);
}

void offer_close(struct offer *offer)
{
    if (!offer)
        return;
    workspace_job_abandon(offer->job);
    approvals_hang_up(offer->waiter);
    timer_close(offer->ending);
    free(offer->digest);
    free(offer);
}
