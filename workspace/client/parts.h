/* workspace/client/parts.h: what the files of this folder share.
 *
 *   workspace.c   the survey
 *   call.c        one call, and its broker
 *   layers.c      staged writes, and applying them where there is no broker
 */
#pragma once

#include <sys/queue.h>

#include "workspace/client/peer.h"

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
    struct peer broker;
    bool has_masks, uses_layers, has_ended;
    unsigned awaited;
    LIST_ENTRY(workspace_call) siblings;
};

struct workspace {
    uv_loop_t *loop;
    struct workspace_spec spec; /* Its strings lie in `texts`. */
    struct strings texts;
    char *stand_ins, *store;
    LIST_HEAD(, workspace_call) calls;

    struct peer survey;
    cJSON *asked, *answer; /* The last request, until its answer is taken. */
    char *git_identity;

    unsigned generation; /* Of the layers that calls write to where there is no broker. */
    struct workspace_job *applying;
    bool has_layers, is_last_apply, wants_apply;
};

/* Waits for the view for these rules. The caller owns it. */
int survey_ask(struct workspace *workspace, const struct workspace_rules *rules, cJSON **ret,
               struct error *err);

void call_follow_update(struct workspace_call *call, const cJSON *update);
void call_stop_awaiting(struct workspace_call *call, enum awaited what); /* May run on_done. */

void layers_describe(struct workspace *workspace, const struct workspace_rules *rules, cJSON *request);
void layers_apply(struct workspace *workspace);
/* Waits until no apply is about to remove the layers, or with `for_all` until none runs. */
void layers_wait(struct workspace *workspace, bool for_all);
void layers_close(struct workspace *workspace);
