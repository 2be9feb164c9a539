/* state/policy_job.h describes this program. */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "cli/layers/build.h"
#include "cli/layers/compare.h"
#include "cli/layers/models.h"
#include "cli/layers/own_files.h"
#include "cli/layers/untrusted.h"
#include "cli/layers/upstream.h"
#include "common/confine.h"
#include "common/fd.h"
#include "common/helper.h"
#include "common/message.h"
#include "state/places.h"
#include "state/policy_job.h"

static bool may_hold_secret(const struct policy *policy)
{
    for (size_t i = 0; i < policy->agent.mcp_server_count; i++)
        if (policy->agent.mcp_servers[i].env.count || policy->agent.mcp_servers[i].url)
            return true;
    for (size_t i = 0; i < UPSTREAM_USES; i++)
        if (policy->upstream.by_use[i].authorization[0] || policy->upstream.by_use[i].fault[0])
            return true;
    /* A model's URL may have one in its query. */
    return policy->env.set.count > 0 || strchr(policy->model_setups.agent, '?') ||
           strchr(policy->model_setups.guardian, '?');
}

static int build(struct error *err)
{
    static struct policy_job job;
    static struct draft draft;
    static struct message_reader reader;
    const struct source *file = &job.sources.files[SOURCE_WORKSPACE];
    scoped_message request = {0};
    scoped_json pieces = NULL;
    scoped_json reply = json_typed("built");
    scoped_fd child = -1;
    struct policy_result result = {0};

    closefrom(HELPER_CHANNEL_FD + 1);
    if (places_init(err) < 0 || message_receive(&reader, HELPER_CHANNEL_FD, -1, &request, err) < 0 ||
        carry_unpack(policy_job_carry, request.fds[0], &job, POLICY_JOB_BYTES_MAX, err) < 0)
        return error_result(err);
    job.sources.options = &job.options;
    if (file->text.present && !file->text.trusted) {
        pieces = cJSON_CreateArray();
        child = untrusted_layer_start(&(struct layer){file->name, false, place_home(), job.sources.workspace},
                                      &file->text.bytes, err);
    }
    if ((pieces && child < 0) || confine_to_descriptors(err) < 0 ||
        (pieces && untrusted_layer_receive(child, pieces, err) < 0))
        return error_result(err);
    draft_init(&draft);
    sources_build(&job.sources, pieces, &draft, result.hash);
    result.policy = draft.policy;
    upstream_settle(draft.policy, &job.sources.variables);
    models_settle(draft.policy, &job.sources.variables);
    own_files_protect(&job.sources, &result);
    result.may_hold_secret = may_hold_secret(draft.policy);
    result.diagnostics = draft.diagnostics;
    if (diagnostics_to_error(&draft.diagnostics, err) < 0 ||
        upstream_check_passed(draft.policy, &job.sources.variables, err) < 0)
        return error_result(err);
    if (job.before)
        policy_compare(job.before, &result);

    scoped_fd packed = carry_pack(policy_result_carry, &result, POLICY_JOB_BYTES_MAX, err);

    return packed < 0 ? packed : message_send(HELPER_CHANNEL_FD, reply, &packed, 1, err);
}

int main(void)
{
    scoped_json failure = json_typed("failed");
    struct error err;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (build(&err) == 0)
        _exit(0);
    json_set_text(failure, "text", err.text);
    _exit(message_send(HELPER_CHANNEL_FD, failure, NULL, 0, &err) < 0);
}
