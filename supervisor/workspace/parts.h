/* supervisor/workspace/parts.h: what the files of this folder share.
 *
 *   workspace.c   the survey
 *   call.c        one call, and its broker
 *   layers.c      staged writes, and applying them where there is no broker
 */
#pragma once

#include <sys/queue.h>

#include "common/message.h"
#include "supervisor/workspace/workspace.h"

struct channel;
struct timer;

/* What must happen before a call that has ended is done. */
enum awaited {
    AWAITS_BROKER = 1 << 0,
    AWAITS_SURVEY = 1 << 1,
    AWAITS_APPLY = 1 << 2,
};

struct workspace_call {
    struct workspace *workspace;
    struct workspace_call_spec spec;
    struct workspace_view view;
    struct channel *broker;
    cJSON *rules;   /* Until it has had its view. */
    cJSON *updates; /* Held back from its view until its command runs. */
    bool has_masks, uses_layers, has_ended;
    unsigned awaited;
    LIST_ENTRY(workspace_call) siblings;
};

struct workspace {
    struct workspace_spec spec; /* Its strings lie in `texts`. */
    struct strings texts;
    char *store;
    LIST_HEAD(, workspace_call) calls;

    struct channel *survey;
    struct timer *next_turn, *deadline;
    void (*on_closed)(void *context);
    cJSON *asked, *answer; /* The last request, until its answer is taken. */
    char *commit;

    unsigned generation; /* Of the layers that calls write to where there is no broker. */
    struct workspace_job *applying;
    bool has_stand_ins, has_layers, is_last_apply, wants_apply;
};

cJSON *survey_describe_rules(const struct workspace_rules *rules);
/* Soon gives the oldest waiting call its view, or asks for that, or carries on with closing. */
void workspace_advance(struct workspace *workspace);
void relay_event(const struct message *message, workspace_event_handler *on_event, void *context);

void call_take_view(struct workspace_call *call, const cJSON *answer);
void call_follow_update(struct workspace_call *call, const cJSON *update);
void call_stop_awaiting(struct workspace_call *call, enum awaited what); /* May run on_done. */

void layers_describe(struct workspace *workspace, cJSON *request);
void layers_apply(struct workspace *workspace);
void layers_close(struct workspace *workspace); /* May start a job. */
