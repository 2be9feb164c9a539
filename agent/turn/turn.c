#include "agent/turn/turn.h"

#include <errno.h>
#include <string.h>

#include "agent/schema/schema.h"
#include "agent/turn/compact.h"
#include "agent/turn/sample.h"
#include "agent/turn/tool_call.h"
#include "common/clock.h"
#include "common/json_exact.h"
#include "common/shorten.h"

enum {
    ERROR_BYTES_MAX = 2000,
    CORRECTIONS_MAX = 2,
    ANSWER_BYTES_MAX = 2 * 1024 * 1024, /* Fits a message even if every byte is escaped. */
};

cJSON *turn_event(const struct turn *turn, const char *type, const struct step *step)
{
    cJSON *event = record_new(type, turn->agent);

    json_set_text(event, "turn", turn->agent->latest.id);
    json_set_text(event, "step", step ? step->id : NULL);
    return event;
}

static void add_usage(struct model_usage *total, const struct model_usage *usage)
{
    total->input_tokens += usage->input_tokens;
    total->cached_tokens += usage->cached_tokens;
    total->output_tokens += usage->output_tokens;
}

void turn_count_usage(struct turn *turn, const struct model_result *result)
{
    int64_t tokens = result->usage.input_tokens + result->usage.output_tokens;
    const cJSON *item;

    add_usage(&turn->usage, &result->usage);
    add_usage(&turn->runtime->usage, &result->usage);
    if (result->usage.input_tokens <= 0 && result->items->child) { /* A budget holds without a count, too. */
        tokens = turn->agent->history.tokens;
        cJSON_ArrayForEach(item, result->items)
            tokens += (int64_t)(item_size(item) / BYTES_PER_TOKEN);
    }
    turn->runtime->budget.tokens += tokens;
}

/* ---- Starting */

cJSON *turn_record(const struct runtime *runtime, const struct agent *agent, const char *cause)
{
    scoped_text id = text_format("t%llu", (unsigned long long)runtime->store.state.turns + 1);
    cJSON *record = record_new("turn", agent);

    json_set_text(record, "turn", id);
    json_set_text(record, "cause", cause);
    json_set_integer(record, "at", clock_wall_ms());
    if (text_equal(cause, "continue"))
        json_set_text(record, "continues", agent->latest.id);
    return record;
}

static struct turn *turn_new(struct runtime *runtime, struct agent *agent)
{
    struct turn *turn = NEW(struct turn);

    *turn = (struct turn){.runtime = runtime, .agent = agent};
    return agent->turn = turn;
}

int turn_start(struct runtime *runtime, cJSON *record, struct error *err)
{
    scoped_json owned = record;
    const struct map *agents = &runtime->store.state.agents;

    if (store_intent(&runtime->store, json_copy(owned), err) < 0)
        return error_result(err);

    struct agent *agent =
        item_is(owned, "spawn") ? agents->last->value : map_get(agents, json_text(owned, "agent"));
    struct turn *turn = turn_new(runtime, agent);

    turn->start_event = turn_event(turn, "turn.start", NULL);
    json_set_text(turn->start_event, "model", agent->settings.model);
    json_set_flag(turn->start_event, "plan", agent->settings.plan || agent_inherits_plan(agent));
    json_set_text(turn->start_event, "cause", json_text(owned, "cause"));
    json_set_text(turn->start_event, "continues", json_text(owned, "continues"));
    if (!runtime->idle_pending || !agent->parent)
        store_describe(&runtime->store);
    runtime->idle_pending = true;
    runtime_schedule(runtime);
    return 0;
}

static void announce(struct turn *turn)
{
    if (!turn->start_event)
        return;
    runtime_emit(turn->runtime, TAKE(turn->start_event));
    if (!turn->agent->parent) /* The supervisor has now heard of the turn's mode. */
        catalogue_follow_plan(turn->runtime, turn->agent->latest.settings.plan);
}

/* ---- Ending */

static void turn_free(struct turn *turn)
{
    turn->agent->turn = NULL;
    step_unref(turn->cause);
    map_free(&turn->calls, NULL);
    cJSON_Delete(turn->start_event);
    free(turn->error);
    free(turn->overflow);
    free(turn);
}

static void emit_cut_off_message(struct turn *turn)
{
    const struct buffer *shown = &turn->agent->history.shown;

    if (shown->length == 0)
        return;

    cJSON *event = turn_event(turn, "message", NULL);

    json_set_text(event, "step", json_text(turn->agent->step, "step"));
    json_set_text(event, "text", buffer_text(shown));
    json_set_flag(event, "interrupted", true);
    runtime_emit(turn->runtime, event);
}

static void emit_end(struct turn *turn, const cJSON *ending)
{
    cJSON *event = turn_event(turn, "turn.end", NULL);

    json_set_all(event, ending);
    json_set_text(event, "stop", turn->spent);
    json_set(event, "usage", usage_describe(&turn->usage));
    runtime_emit(turn->runtime, event);
}

static void keep_root_ending(struct turn *turn, const cJSON *ending)
{
    const struct saved_turn *saved = &turn->agent->latest;
    struct runtime *runtime = turn->runtime;

    cJSON_Delete(runtime->root_ending);
    runtime->root_ending = json_copy(ending);
    if (saved->answer && !saved->is_compaction) {
        scoped_text answer = text_shorten(saved->answer, ANSWER_BYTES_MAX);

        json_set_text(runtime->root_ending, "answer", answer);
    }
}

/* The only way out of a turn that leaves a record. Nothing holds the token any more. */
static void finish(struct turn *turn)
{
    static const char *const statuses[] = {[STOP_NONE] = "completed",
                                           [STOP_CANCELLED] = "cancelled",
                                           [STOP_SUSPENDED] = "suspended",
                                           [STOP_FAILED] = "failed"};
    scoped_json ending = cJSON_CreateObject();
    cJSON *record = record_new("end", turn->agent);

    json_set_text(ending, "status", statuses[turn->token.stopped]);
    json_set_text(ending, "error", turn->error);
    json_set_all(record, ending);
    announce(turn);
    emit_cut_off_message(turn);
    store_fact(&turn->runtime->store, record);
    if (!turn->agent->parent) {
        keep_root_ending(turn, ending);
        store_describe(&turn->runtime->store);
    }
    emit_end(turn, ending);
    runtime_schedule(turn->runtime);
    turn_free(turn);
}

static int check_answer(const struct saved_turn *saved, struct error *err)
{
    const char *answer = saved->answer ? saved->answer : "";
    scoped_json output = NULL;

    if (!saved->output_schema || saved->is_compaction)
        return 0;
    return json_parse_exact(json_parse_prose, answer, strlen(answer), &output, err) < 0
               ? error_result(err)
               : schema_validate(saved->output_schema, output, err);
}

/* Servers enforce only part of a schema, and some ignore it without a word. */
static void finish_if_answer_fits(struct turn *turn)
{
    struct error err;

    if (check_answer(&turn->agent->latest, &err) == 0) {
        finish(turn);
        return;
    }

    scoped_text fault = text_format("the answer does not fit the output schema: %s", err.text);

    if (err.code == E2BIG || turn->corrections++ == CORRECTIONS_MAX) {
        turn_fail(turn, fault);
        return;
    }

    scoped_text schema = json_print(turn->agent->latest.output_schema);
    scoped_text note =
        text_format("[Postern: %s. Answer again, with only a JSON value that fits: %s]", fault, schema);
    cJSON *record = record_new("note", turn->agent);

    json_set_text(record, "text", note);
    store_fact(&turn->runtime->store, record);
    runtime_notice(turn->runtime, "%s; the model is asked again", fault);
    runtime_schedule(turn->runtime);
}

void turn_suspend(struct turn *turn)
{
    token_stop(&turn->token, STOP_SUSPENDED);
    runtime_schedule(turn->runtime);
}

void turn_fail(struct turn *turn, const char *error)
{
    if (!turn->token.stopped)
        turn->error = text_shorten(error, ERROR_BYTES_MAX);
    token_stop(&turn->token, STOP_FAILED);
    runtime_schedule(turn->runtime);
}

void turn_cancel(struct runtime *runtime, struct agent *agent)
{
    if (agent->latest.phase == TURN_OVER)
        return;

    struct turn *turn = agent->turn ? agent->turn : turn_new(runtime, agent);

    runtime->idle_pending = true;
    token_stop(&turn->token, STOP_CANCELLED);
    if (!token_is_held(&turn->token))
        finish(turn);
}

void turn_abandon(struct turn *turn)
{
    turn->token.stopped = STOP_NONE; /* Even a suspension stops waiting for its calls. */
    token_stop(&turn->token, STOP_CANCELLED);
    turn_free(turn);
}

/* ---- The loop */

static void request_next(struct turn *turn)
{
    scoped_text overflow = TAKE(turn->overflow);
    struct error err;

    if ((turn->spent = budget_take_step(&turn->runtime->budget, &err))) {
        turn_fail(turn, err.text);
    } else if (turn->agent->latest.is_compaction) {
        compaction_start(turn, COMPACT_ON_REQUEST);
    } else if (overflow && turn->overflows > OVERFLOWS_MAX) {
        scoped_text error = text_format("the conversation does not fit even after compaction: %s", overflow);

        turn_fail(turn, error);
    } else if (overflow) {
        compaction_start(turn, COMPACT_AFTER_OVERFLOW);
    } else if (!turn->compaction_failed && compaction_is_due(turn)) {
        compaction_start(turn, COMPACT_NEAR_LIMIT);
    } else {
        sample_start(turn);
    }
}

void turn_advance(struct turn *turn, const struct tool_kind *builtins)
{
    announce(turn);

    const struct agent *agent = turn->agent;
    const bool ready = catalogue_is_settled(&turn->runtime->catalogue);

    if (!turn->token.stopped && ready)
        tool_calls_advance(turn, builtins);
    if (token_is_held(&turn->token))
        return;
    if (turn->token.stopped) {
        finish(turn);
    } else if (agent->latest.answered && (agent->latest.is_compaction || !agent->history.inbox->child)) {
        finish_if_answer_fits(turn);
    } else if (ready && agent->history.open_calls.count == 0) {
        step_unref(TAKE(turn->cause));
        request_next(turn);
    }
}
