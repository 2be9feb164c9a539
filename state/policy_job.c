#include "state/policy_job.h"

#include <string.h>

#include "policy/transfer.h"

void policy_job_carry(struct carrier *carrier, void *job)
{
    struct sources *sources = &((struct policy_job *)job)->sources;
    struct options *options = &((struct policy_job *)job)->options;
    struct policy **before = &((struct policy_job *)job)->before;
    bool is_reload = *before != NULL;
    struct strings *const lists[] = {OPTIONS_OF_POLICY(options)};
    const char **const texts[] = {&options->provider, &options->model, &options->base_url,
                                  &options->api_key_env};

    carry_text(carrier, &sources->workspace);
    carry_text(carrier, &sources->here);
    carry_strings(carrier, &sources->variables);
    for (struct source *source = sources->files; source < sources->files + SOURCE_COUNT; source++) {
        carry_text(carrier, &source->name);
        carry_text(carrier, &source->path);
        carry_buffer(carrier, &source->text.bytes);
        CARRY(carrier, source->text.present);
        CARRY(carrier, source->text.trusted);
        CARRY(carrier, source->text.digest);
    }
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        carry_strings(carrier, lists[i]);
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        carry_text(carrier, (char **)texts[i]);
    CARRY(carrier, options->timeout_seconds);
    CARRY(carrier, options->ask_timeout_seconds);
    CARRY(carrier, is_reload);
    if (is_reload && carrier->reading)
        *before = policy_new();
    if (is_reload)
        policy_carry(carrier, *before);
}

void policy_result_carry(struct carrier *carrier, void *any)
{
    struct policy_result *result = any;
    char job[DIGEST_SIZE];

    memcpy(job, result->job, sizeof job);
    CARRY(carrier, job);
    carrier->broken |= memcmp(job, result->job, sizeof job) != 0;
    if (carrier->reading)
        result->policy = policy_new();
    policy_carry(carrier, result->policy);
    CARRY(carrier, result->hash);
    CARRY(carrier, result->may_hold_secret);
    CARRY(carrier, result->placements);
    CARRY(carrier, result->changes.rules);
    CARRY(carrier, result->changes.others);
    carry_strings(carrier, &result->changes.added);
    carry_strings(carrier, &result->changes.removed);
    CARRY(carrier, result->diagnostics.totals);
    CARRY_EACH(carrier, diagnostic, result->diagnostics.items, result->diagnostics.count) {
        CARRY(carrier, diagnostic->level);
        carry_text(carrier, &diagnostic->place);
        carry_text(carrier, &diagnostic->text);
    }
}

void policy_result_free(struct policy_result *result)
{
    policy_free(result->policy);
    strings_free(&result->changes.added);
    strings_free(&result->changes.removed);
    diagnostics_free(&result->diagnostics);
}
