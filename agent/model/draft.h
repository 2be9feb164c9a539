/* agent/model/draft.h: a prompt on its way to being a request's body, and how it changes when the server
 * objects. A refusal names what it is about, so Postern learns from it and keeps no list of models. Pure.
 */
#pragma once

#include "agent/model/provider.h"

/* What a model has been seen to need. */
struct quirks {
    unsigned fields; /* A bit for each optional field that it refuses. */
    int64_t output_tokens;
    bool loose_tools;
};

/* What a client has learnt from its server. A zeroed one is empty. */
struct lessons {
    struct map quirks;          /* By model. */
    struct map refused_replies; /* Tags of the replies whose reasoning the server would not take back. */
    struct map refused_images;  /* A model's name with an image's digest. */
};

struct draft {
    const struct provider *provider;
    struct lessons *lessons;
    struct model_prompt prompt; /* Points into `kept`. */
    cJSON *kept;
    cJSON *origin; /* What each "native" of the reply is stamped with. */
    char *body;

    struct quirks quirks;
    int64_t output_room; /* What the context leaves for this one reply, once the server has said; else 0. */
    bool without_reasoning, quotes_schema;
    struct strings dropped_images;
};

/* Copies the prompt, and writes the body. */
void draft_open(struct draft *draft, const struct provider *provider, struct lessons *lessons,
                const struct model_prompt *prompt);
/* Rewrites the body to meet the objection, if there is a way. */
bool draft_adapt(struct draft *draft, const struct failure *objection);
/* Later drafts start with the changes that made this one work, which spares them a refusal. */
void draft_succeeded(const struct draft *draft);
void draft_close(struct draft *draft);
void lessons_free(struct lessons *lessons);
