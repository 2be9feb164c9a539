#include "agent/control/input.h"

#include <errno.h>
#include <string.h>

#include "agent/schema/schema.h"
#include "agent/tree/tools.h"
#include "agent/tree/tree.h"
#include "agent/values.h"
#include "common/image.h"
#include "common/shorten.h"

enum {
    MODEL_NAME_MAX = 256,
    NAME_BYTES_MAX = 1024,
};

enum input_mode {
    START_OR_STEER,
    START_IF_IDLE,
    STEER,
    CONTINUE_IF_IDLE,
    COMPACT,
};

/* Borrows from the request. What is absent or null is NULL, and so is a text of nothing but spaces. */
struct input {
    enum input_mode mode;
    struct agent *agent;
    const char *text, *expected_turn;
    const cJSON *settings, *output_schema, *context, *attachments;
};

/* ---- Reading */

static const cJSON *given(const cJSON *object, const char *key)
{
    const cJSON *value = json_get(object, key);

    return cJSON_IsNull(value) ? NULL : value;
}

static bool is_model_name(const char *name)
{
    scoped_text escaped = text_escape(name ? name : "");

    return text_equal(escaped, name) && escaped[strspn(escaped, " ")] && strlen(escaped) <= MODEL_NAME_MAX;
}

int input_check_settings(const cJSON *settings, struct error *err)
{
    const cJSON *setting;

    if (settings && !cJSON_IsObject(settings))
        return error_say(err, EINVAL, "settings must be an object");
    cJSON_ArrayForEach(setting, settings) {
        if (text_equal(setting->string, "model")) {
            if (!is_model_name(cJSON_GetStringValue(setting)))
                return error_say(err, EINVAL, "settings.model must be a model's name, of at most %d bytes",
                                 MODEL_NAME_MAX);
        } else if (!text_equal(setting->string, "plan")) {
            return error_say(err, EINVAL, "unknown setting \"%.64s\": there are model and plan",
                             setting->string);
        } else if (!cJSON_IsBool(setting)) {
            return error_say(err, EINVAL, "settings.plan must be true or false");
        }
    }
    return 0;
}

static int check_attachments(const cJSON *attachments, struct error *err)
{
    const cJSON *attachment;
    bool is_sound = !attachments || cJSON_IsArray(attachments);

    cJSON_ArrayForEach(attachment, attachments)
        is_sound &=
            json_text(attachment, "name") && !json_text(attachment, "text") != !json_text(attachment, "data");
    return is_sound ? 0
                    : error_say(err, EINVAL,
                                "attachments must be a list of objects, each with a name and "
                                "either a text or an image's data in base64");
}

static int read_mode(const char *name, enum input_mode *ret, struct error *err)
{
    static const char *const names[] = {[START_OR_STEER] = "start_or_steer",
                                        [START_IF_IDLE] = "start_if_idle",
                                        [STEER] = "steer",
                                        [CONTINUE_IF_IDLE] = "continue_if_idle"};

    for (size_t mode = 0; mode < ARRAY_COUNT(names); mode++) {
        if (text_equal(names[mode], name)) {
            *ret = (enum input_mode)mode;
            return 0;
        }
    }
    return error_say(err, EINVAL, "mode must be start_or_steer, start_if_idle, steer or continue_if_idle");
}

static int read_input(const struct runtime *runtime, const cJSON *request, struct input *input,
                      struct error *err)
{
    const char *text = json_text(request, "text");

    *input = (struct input){.text = text_is_blank(text) ? NULL : text,
                            .expected_turn = json_text(request, "expected_turn"),
                            .settings = given(request, "settings"),
                            .output_schema = given(request, "output_schema"),
                            .context = given(request, "context"),
                            .attachments = given(request, "attachments")};
    if (read_mode(json_text(request, "mode"), &input->mode, err) < 0 ||
        check_attachments(input->attachments, err) < 0 || input_check_settings(input->settings, err) < 0 ||
        tree_find(runtime, request, &input->agent, err) < 0)
        return error_result(err);
    if (!input->text && cJSON_GetArraySize(input->attachments) > 0)
        input->text = "See what I have attached.";
    if (given(request, "text") && !text)
        return error_say(err, EINVAL, "text must be a string");
    if (input->output_schema &&
        (!cJSON_IsObject(input->output_schema) || !json_can_nest(input->output_schema)))
        return error_say(err, EINVAL, "output_schema must be an object, nested at most 60 levels deep");
    if (input->output_schema && schema_check_usable(input->output_schema, err) < 0)
        return error_wrap(err, "the output schema can't be checked");
    if (input->mode == STEER || input->mode == CONTINUE_IF_IDLE ? !input->expected_turn
                                                                : given(request, "expected_turn") != NULL)
        return error_say(err, EINVAL,
                         "steer and continue_if_idle need expected_turn, a turn's id; the other "
                         "modes take none");
    if (input->mode == CONTINUE_IF_IDLE && input->text)
        return error_say(err, EINVAL, "continue_if_idle takes no text");
    return 0;
}

/* ---- Deciding. Each returns the reason for a refusal, or NULL. */

static const char *refusal_when_busy(const struct input *input)
{
    const struct saved_turn *turn = &input->agent->latest;

    if (input->mode != STEER && input->mode != START_OR_STEER)
        return "not_idle";
    if (input->mode == STEER && !text_equal(input->expected_turn, turn->id))
        return "turn_mismatch";
    if (turn->is_compaction)
        return "not_steerable";
    if (input->output_schema && !json_same(input->output_schema, turn->output_schema))
        return "schema_mismatch";
    return NULL;
}

static const char *refusal_when_idle(const struct runtime *runtime, const struct input *input)
{
    const struct agent *agent = input->agent;
    const bool automatic = input->mode == START_IF_IDLE && !input->text;

    if (input->mode == STEER)
        return "no_active_turn";
    if (runtime->draining)
        return "draining";
    if (input->mode == COMPACT && agent->latest.phase == TURN_UNFINISHED)
        return "not_idle";
    if (input->mode == START_IF_IDLE && agent->wake)
        return "pending_mail";
    if (automatic &&
        (agent->settings.plan || agent_inherits_plan(agent) || json_flag(input->settings, "plan")))
        return "plan_mode";
    return NULL;
}

static const char *refusal_of(const struct runtime *runtime, const struct input *input)
{
    if (!input->text && (input->mode == STEER || input->mode == START_OR_STEER))
        return "empty_input";
    if (input->mode == CONTINUE_IF_IDLE && !text_equal(input->expected_turn, input->agent->latest.id))
        return "superseded";
    if (tree_is_suspending(runtime))
        return "draining";
    return input->agent->turn ? refusal_when_busy(input) : refusal_when_idle(runtime, input);
}

/* ---- Accepting */

/* The model is told of an image that it can't be given, and the turn goes on. */
static cJSON *read_attachment(struct runtime *runtime, const cJSON *given)
{
    scoped_text name = text_shorten(json_text(given, "name"), NAME_BYTES_MAX);
    cJSON *attachment = cJSON_CreateObject(), *image = NULL;
    struct error err;

    json_set_text(attachment, "name", name);
    json_set_text(attachment, "text", json_text(given, "text"));
    if (json_text(given, "data") && image_from_base64(json_text(given, "data"), &image, &err) < 0) {
        runtime_notice(runtime, "%s is left out: %s", name, err.text);
        json_set_text(attachment, "text", "[It could not be read as an image.]");
    }
    json_set(attachment, "image", image);
    return attachment;
}

static cJSON *with_input(struct runtime *runtime, cJSON *record, const struct input *input)
{
    cJSON *attachments = input->attachments ? cJSON_AddArrayToObject(record, "attachments") : NULL;
    const cJSON *attachment;
    const bool is_data = input->context && !cJSON_IsString(input->context);
    scoped_text printed = is_data ? json_print(input->context) : NULL;

    cJSON_ArrayForEach(attachment, input->attachments)
        cJSON_AddItemToArray(attachments, read_attachment(runtime, attachment));
    json_set_text(record, "text", input->text);
    json_set_text(record, "context", is_data ? printed : cJSON_GetStringValue(input->context));
    json_set(record, "settings", json_copy(input->settings));
    return record;
}

static int start_turn(struct runtime *runtime, const struct input *input, struct error *err)
{
    const char *cause = input->mode == COMPACT            ? "compact"
                        : input->mode == CONTINUE_IF_IDLE ? "continue"
                                                          : "input";
    cJSON *record = with_input(runtime, turn_record(runtime, input->agent, cause), input);

    json_set(record, "output_schema", json_copy(input->output_schema));
    return turn_start(runtime, record, err);
}

static int admit(struct runtime *runtime, const struct input *input, cJSON *result, struct error *err)
{
    struct agent *agent = input->agent;

    /* A turn that has failed can't be steered: it ends now, not at the next pass. */
    if (agent->turn && agent->turn->token.stopped)
        turn_advance(agent->turn, tree_tools);

    const char *refusal = refusal_of(runtime, input);
    const bool steers = agent->turn != NULL;

    if (refusal) {
        json_set_text(result, "status", "refused");
        json_set_text(result, "reason", refusal);
        return 0;
    }
    if ((steers ? store_intent(&runtime->store, with_input(runtime, record_new("steer", agent), input), err)
                : start_turn(runtime, input, err)) < 0)
        return error_result(err);
    runtime->paused = false;
    if (!steers && !agent->parent)
        runtime->budget.steps = runtime->budget.tokens = 0;
    json_set_text(result, "status", steers ? "steered" : "started");
    json_set_text(result, "turn", agent->latest.id);
    return 0;
}

int input_submit(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err)
{
    struct input input;

    return read_input(runtime, request, &input, err) < 0 ? error_result(err)
                                                         : admit(runtime, &input, result, err);
}

int input_compact(struct runtime *runtime, const cJSON *request, cJSON *result, struct error *err)
{
    struct input input = {.mode = COMPACT};

    return tree_find(runtime, request, &input.agent, err) < 0 ? error_result(err)
                                                              : admit(runtime, &input, result, err);
}
