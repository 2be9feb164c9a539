#include "supervisor/model/guardian.h"

#include <errno.h>

#include "common/loop.h"
#include "common/map.h"
#include "supervisor/boundary/boundary.h"

enum {
    REVIEW_SECONDS = 60,
};

struct guardian_review {
    struct guardian *guardian;
    int64_t id;
    guardian_handler *on_verdict;
    void *context;
    struct timer *deadline;
    char *failure; /* What the deadline will report, once that is known. */
};

struct guardian {
    const struct model_host *host;
    struct model_process *process; /* NULL until the first review, and after it has died. */
    struct channel *channel;
    int64_t serials;
    struct map reviews; /* By their id's bytes. */
};

static void review_free(void *pointer)
{
    struct guardian_review *review = pointer;

    timer_close(review->deadline);
    free(review->failure);
    free(review);
}

static void review_finish(struct guardian_review *review, const struct guardian_verdict *verdict)
{
    guardian_handler *on_verdict = review->on_verdict;
    void *context = review->context;

    guardian_review_cancel(review);
    on_verdict(context, verdict);
}

static void on_deadline(void *context)
{
    struct guardian_review *review = context;
    scoped_text why =
        review->failure ? TAKE(review->failure) : text_format("no verdict came in %d s", REVIEW_SECONDS);

    review_finish(review, &(struct guardian_verdict){GUARDIAN_UNAVAILABLE, why, NULL});
}

/* The verdict follows from the loop. */
static void review_fail(struct guardian_review *review, const char *why)
{
    if (!review->failure)
        review->failure = text_copy(why);
    timer_start(review->deadline, 0);
}

static void stop_process(struct guardian *guardian, const char *why)
{
    MAP_FOREACH(entry, &guardian->reviews)
        review_fail(entry->value, why);
    channel_close(TAKE(guardian->channel));
    model_process_close(TAKE(guardian->process));
}

static enum guardian_decision read_decision(const char *word)
{
    return text_equal(word, "allow")  ? GUARDIAN_ALLOW
           : text_equal(word, "deny") ? GUARDIAN_DENY
           : text_equal(word, "pass") ? GUARDIAN_PASS
                                      : GUARDIAN_UNAVAILABLE;
}

static int on_verdict_message(void *context, struct message *message, UNUSED struct error *err)
{
    static const char *const risks[] = {"low", "medium", "high", "critical", NULL};
    const struct guardian *guardian = context;
    const char *risk = json_text_or(message->body, "risk", "");
    const int64_t id = json_integer(message->body, "id", -1);
    const char *reason = json_text_or(message->body, "reason", "");
    const struct guardian_verdict verdict = {read_decision(json_text(message->body, "decision")), reason,
                                             text_is_one_of(risk, risks) ? risk : NULL};
    struct guardian_review *review = map_find(&guardian->reviews, &id, sizeof id);

    if (review && !review->failure)
        review_finish(review, &verdict);
    return 0;
}

static void on_channel_end(void *context, const struct error *why)
{
    scoped_text text = text_format("the guardian's process has gone: %s", why->text);

    stop_process(context, text);
}

static void on_process_exit(void *context, UNUSED int status, const char *why)
{
    stop_process(context, why);
}

static const struct channel_route routes[] = {{"verdict", on_verdict_message, 0}, {0}};

static int start_process(struct guardian *guardian, struct error *err)
{
    scoped_model_settings settings = {0};
    const struct model_process_spec spec = {
        .settings = &settings, .role = "guardian", .on_exit = on_process_exit, .context = guardian};
    int socket;

    if (model_settings_read(guardian->host->policy->model_setups.guardian, &settings, err) < 0 ||
        model_process_start(guardian->host, &spec, &guardian->process, &socket, err) < 0)
        return error_result(err);
    guardian->channel = boundary_open(&guardian_boundary, socket, routes, on_channel_end, guardian);
    return 0;
}

static int send_review(struct guardian *guardian, int64_t id, const cJSON *request, const cJSON *evidence,
                       struct error *err)
{
    if (!guardian->process && start_process(guardian, err) < 0)
        return error_result(err);

    cJSON *message = json_typed("review");

    json_set_integer(message, "id", id);
    json_set(message, "request", json_copy(request));
    json_set(message, "evidence", json_copy(evidence));
    if (channel_send(guardian->channel, message) < 0)
        return error_say(err, EMSGSIZE, "the request is too large to review");
    return 0;
}

struct guardian_review *guardian_review_start(struct guardian *guardian, const cJSON *request,
                                              const cJSON *evidence, guardian_handler *on_verdict,
                                              void *context)
{
    struct guardian_review *review = NEW(struct guardian_review);
    struct error err;

    *review = (struct guardian_review){.guardian = guardian,
                                       .id = ++guardian->serials,
                                       .on_verdict = on_verdict,
                                       .context = context,
                                       .deadline = timer_new(uv_default_loop(), on_deadline, review)};
    map_store(&guardian->reviews, &review->id, sizeof review->id, review);
    timer_start(review->deadline, REVIEW_SECONDS * 1000);
    if (send_review(guardian, review->id, request, evidence, &err) < 0)
        review_fail(review, err.text);
    return review;
}

void guardian_review_cancel(struct guardian_review *review)
{
    if (!review)
        return;
    if (review->guardian->channel) {
        cJSON *message = json_typed("review.cancel");

        json_set_integer(message, "id", review->id);
        channel_send(review->guardian->channel, message);
    }
    review_free(map_delete(&review->guardian->reviews, &review->id, sizeof review->id));
}

struct guardian *guardian_open(const struct model_host *host)
{
    struct guardian *guardian = NEW(struct guardian);

    guardian->host = host;
    return guardian;
}

void guardian_close(struct guardian *guardian)
{
    if (!guardian)
        return;
    map_free(&guardian->reviews, review_free);
    channel_close(guardian->channel);
    model_process_close(guardian->process);
    free(guardian);
}
