/* To the guardian:    review {id, request, evidence?}
 *                     review.cancel {id}                      ignored if the id is unknown
 * To the supervisor:  verdict {id, decision?, reason, risk?}  without a decision, `reason` is the failure
 */
#include "agent/guardian/guardian.h"

#include "agent/guardian/review.h"
#include "common/channel.h"
#include "common/map.h"
#include "common/shorten.h"

enum {
    ASKING_MAX = 16 /* More at once would only meet the server's rate limit. */
};

struct guardian_process {
    uv_loop_t *loop;
    struct model_client *client;
    struct channel *channel;
    struct map reviews; /* By their id's bytes, oldest first. */
    size_t asking;
};

struct review {
    struct guardian_process *process;
    int64_t id;
    char *message;
    struct model_request *request; /* NULL while it waits its turn. */
};

static void ask_model(struct review *review);

static void review_free(void *context)
{
    struct review *review = context;

    model_request_cancel(review->request);
    free(review->message);
    free(review);
}

static void start_waiting_reviews(struct guardian_process *process)
{
    MAP_FOREACH(entry, &process->reviews) {
        struct review *review = entry->value;

        if (!review->request && process->asking < ASKING_MAX)
            ask_model(review);
    }
}

static void review_end(struct review *review, bool was_asking)
{
    struct guardian_process *process = review->process;

    process->asking -= was_asking;
    review_free(map_delete(&process->reviews, &review->id, sizeof review->id));
    start_waiting_reviews(process);
}

static cJSON *verdict_new(int64_t id, const char *failure)
{
    cJSON *verdict = json_typed("verdict");
    scoped_text why = failure ? text_shorten(failure, REVIEW_REASON_BYTES_MAX) : NULL;

    json_set_integer(verdict, "id", id);
    json_set_text(verdict, "reason", why);
    return verdict;
}

static void on_reply(void *context, const struct model_result *result)
{
    struct review *review = context;
    cJSON *verdict =
        verdict_new(review->id, result->message ? result->message : "the guardian did not finish");
    struct error err;

    if (result->outcome == MODEL_COMPLETED && review_read(result->text, verdict, &err) < 0)
        json_set_text(verdict, "reason", err.text);
    channel_send(review->process->channel, verdict);
    review->request = NULL;
    review_end(review, true);
}

static void ask_model(struct review *review)
{
    struct guardian_process *process = review->process;
    scoped_json history = cJSON_CreateArray();
    cJSON *message = json_typed("user");
    const struct model_prompt prompt = {
        .model = json_text(model_client_settings(process->client), "model"),
        .system = review_instructions(),
        .history = history,
        .impatient = true, /* A connection is waiting, and a person may be there to ask instead. */
    };

    json_set_text(message, "text", review->message);
    cJSON_AddItemToArray(history, message);
    process->asking++;
    review->request = model_request_start(process->client, &prompt,
                                          &(struct model_handlers){.on_done = on_reply, .context = review});
}

static int on_review(void *context, struct message *message, struct error *err)
{
    struct guardian_process *process = context;
    const int64_t id = json_integer(message->body, "id", -1);
    char *text;

    if (review_write(json_get(message->body, "request"), json_get(message->body, "evidence"), &text, err) < 0)
        return channel_send(process->channel, verdict_new(id, err->text));

    struct review *review = NEW(struct review);

    *review = (struct review){.process = process, .id = id, .message = text};
    map_store(&process->reviews, &id, sizeof id, review);
    start_waiting_reviews(process);
    return 0;
}

static int on_cancel(void *context, struct message *message, UNUSED struct error *err)
{
    const struct guardian_process *process = context;
    const int64_t id = json_integer(message->body, "id", -1);
    struct review *review = map_find(&process->reviews, &id, sizeof id);

    if (review)
        review_end(review, review->request);
    return 0;
}

static void on_end(void *context, UNUSED const struct error *why)
{
    uv_stop(((struct guardian_process *)context)->loop);
}

static const struct channel_route routes[] = {{"review", on_review, 0}, {"review.cancel", on_cancel, 0}, {0}};

void guardian_serve(uv_loop_t *loop, struct model_client *client, int socket)
{
    struct guardian_process process = {loop, client};

    process.channel = channel_open(loop, socket, routes, on_end, &process);
    uv_run(loop, UV_RUN_DEFAULT);
    map_free(&process.reviews, review_free);
    channel_close(process.channel);
}
