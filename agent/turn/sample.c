#include "agent/turn/sample.h"

#include "agent/values.h"

struct sample {
    struct turn *turn;
    const struct step *step;
    struct model_request *request;
    struct token_hold hold;
};

static void sample_free(struct sample *sample)
{
    model_request_cancel(sample->request);
    token_release(&sample->hold);
    step_unref(sample->step);
    runtime_schedule(sample->turn->runtime);
    free(sample);
}

static void on_stop(void *context, UNUSED enum stop_reason why)
{
    sample_free(context);
}

static void emit_text(const struct sample *sample, const char *type, const char *text)
{
    cJSON *event = turn_event(sample->turn, type, sample->step);

    json_set_text(event, "text", text);
    runtime_emit(sample->turn->runtime, event);
}

/* Text is journalled before it is shown, so that what the user has read survives a crash. */
static void on_text(void *context, const char *delta)
{
    struct sample *sample = context;
    cJSON *record = record_new("text", sample->turn->agent);
    struct error err;

    json_set_text(record, "text", delta);
    if (store_intent(&sample->turn->runtime->store, record, &err) < 0)
        turn_fail(sample->turn, err.text);
    else
        emit_text(sample, "text.delta", delta);
}

static void on_reasoning(void *sample, const char *delta)
{
    emit_text(sample, "reasoning.delta", delta);
}

static void on_notice(void *context, const char *text)
{
    runtime_notice(((struct sample *)context)->turn->runtime, "%s", text);
}

static void emit_usage(const struct sample *sample)
{
    cJSON *event = turn_event(sample->turn, "usage", sample->step);

    json_set_integer(event, "context_tokens", sample->turn->agent->history.tokens);
    json_set_integer(event, "context_window", sample->turn->runtime->context_tokens);
    runtime_emit(sample->turn->runtime, event);
}

static void void_shown_text(struct turn *turn)
{
    if (turn->agent->history.shown.length > 0)
        store_fact(&turn->runtime->store, record_new("retry", turn->agent));
}

static void on_retry(void *context, const char *why, uint64_t wait_ms)
{
    struct sample *sample = context;
    cJSON *event = turn_event(sample->turn, "retry", sample->step);

    void_shown_text(sample->turn);
    json_set_text(event, "reason", why);
    json_set_integer(event, "wait_ms", (int64_t)wait_ms);
    runtime_emit(sample->turn->runtime, event);
}

static void store_reply(struct sample *sample, const struct model_result *result)
{
    struct turn *turn = sample->turn;
    cJSON *record = record_new("reply", turn->agent), *items = json_copy(result->items), *item;

    cJSON_ArrayForEach(item, items)
        if (!json_can_nest(item)) /* The journal could not be read back. */
            cJSON_DeleteItemFromObjectCaseSensitive(item, "native");
    json_set_text(record, "step", sample->step->id);
    json_set(record, "items", items);
    if (result->usage.input_tokens > 0)
        json_set_integer(record, "tokens", result->usage.input_tokens + result->usage.output_tokens);
    if (result->outcome != MODEL_COMPLETED)
        json_set_flag(record, "partial", true);
    store_fact(&turn->runtime->store, record);
    if (*result->text)
        emit_text(sample, "message", result->text);
    else if (turn->agent->latest.answered && !turn->agent->parent)
        runtime_notice(turn->runtime, "the model has ended its turn without a word");
    emit_usage(sample);
    turn->cause = step_ref(sample->step);
    turn->overflows = 0;
}

static void on_done(void *context, const struct model_result *result)
{
    struct sample *sample = context;
    struct turn *turn = sample->turn;
    const char *message = result->message ? result->message : "the model request failed";

    sample->request = NULL;
    turn_count_usage(turn, result);
    if (result->outcome == MODEL_OVERFLOW) {
        if (turn->agent->history.shown.length > 0)
            on_retry(sample, message, 0);
        turn->overflow = text_copy(message);
        turn->overflows++;
    } else if (result->outcome != MODEL_FAILED) {
        store_reply(sample, result);
    }
    sample_free(sample);
    if (result->outcome == MODEL_FAILED || result->outcome == MODEL_TRUNCATED)
        turn_fail(turn, message);
}

void sample_start(struct turn *turn)
{
    struct runtime *runtime = turn->runtime;
    const struct agent *agent = turn->agent;
    const struct step *step;
    struct error err;

    if (step_capture(runtime, agent, STEP_SAMPLE, agent->latest.settings.model, &step, &err) < 0) {
        turn_fail(turn, err.text);
        return;
    }

    struct sample *sample = NEW(struct sample);
    scoped_text cache_key = text_format("%s:%s", runtime->store.state.cache_key, agent->path);

    *sample = (struct sample){.turn = turn, .step = step};
    token_hold(&turn->token, &sample->hold, on_stop, sample);
    sample->request = model_request_start(runtime->models,
                                          &(struct model_prompt){.model = step->model,
                                                                 .system = step->system,
                                                                 .history = agent->history.items,
                                                                 .tools = step->tools,
                                                                 .output_schema = agent->latest.output_schema,
                                                                 .cache_key = cache_key,
                                                                 .effort = runtime->effort},
                                          &(struct model_handlers){.on_text = on_text,
                                                                   .on_retry = on_retry,
                                                                   .on_done = on_done,
                                                                   .context = sample,
                                                                   .on_reasoning = on_reasoning,
                                                                   .on_notice = on_notice});
}
