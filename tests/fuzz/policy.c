/* A policy file, read as a trusted layer and as a repository's, which must never loosen anything. */
#include "policy/decide.h"
#include "policy/file/layer.h"

static bool loosens(const struct policy *policy)
{
    return policy->network.unlisted == DEFAULT_REPORT || policy->network.allow.count ||
           policy->network.host_ports.count || policy->network.publish.count ||
           policy->network.upstream_proxy || policy->files.read.count || policy->files.write.count ||
           policy->files.unhide.count || policy->files.unprotect.count || policy->env.pass.count ||
           policy->env.set.count || policy->approvals.hook_count || policy->approvals.guardian.model ||
           policy->credential_count || policy->agent.base_url || policy->agent.mcp_server_count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int trusted = 0; trusted <= 1; trusted++) {
        const struct host host = {.text = "api.example.com"};
        scoped_draft draft = {0};

        draft_init(&draft);
        draft_add_text(&draft, &(struct layer){"file", trusted, "/home/me", "/src"}, (const char *)data,
                       size);
        draft_finish(&draft);
        decide_host(draft.policy, NULL, &host, 443);
        decide_request(draft.policy, &host, 443, PROGRAM_UNKNOWN, "GET", "/v1/a");
        if (!trusted && loosens(draft.policy))
            abort();
    }
    return 0;
}
