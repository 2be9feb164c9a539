#include "cli/layers/models.h"
#include "supervisor/model/settings.h"
#include "tests/models/rig.h"

static char outline[2048];

/* "PROVIDER URL KEY", or the error. `variables` are NAME=VALUE, with ";" between them. */
static const char *settle(const char *variables, const char *policy_text, bool guardian)
{
    scoped_text settings_text = text_copy(variables);
    scoped_text json = quoted(policy_text);
    scoped_model_settings settings = {0};
    scoped_strings seen = {0};
    struct policy *policy;
    struct error err;

    clearenv();
    for (char *rest = settings_text, *name; rest && (name = strsep(&rest, "="), rest);)
        setenv(name, strsep(&rest, ";"), true);
    cr_assert_eq(policy_from_text(json, &policy, &err), 0, "%s", err.text);
    for (char **variable = environ; variable && *variable; variable++)
        strings_add(&seen, *variable);
    models_settle(policy, &seen);
    if (model_settings_read(guardian ? policy->model_setups.guardian : policy->model_setups.agent, &settings,
                            &err) < 0)
        snprintf(outline, sizeof outline, "%s", err.text);
    else
        snprintf(outline, sizeof outline, "%s %s %s.", settings.provider, settings.base_url,
                 json_text_or(settings.setup, "key",
                              json_text(settings.setup, "warning") ? "withheld" : "keyless"));
    policy_free(policy);
    return outline;
}

#define OPENAI "OPENAI_API_KEY=o"
#define ANTHROPIC "ANTHROPIC_API_KEY=a"
#define BOTH OPENAI ";" ANTHROPIC

Test(settings, of_the_agent)
{
    static const char *const rows[][3] = {
        {OPENAI, "'model':'m'", "responses https://api.openai.com/v1 o."},
        {ANTHROPIC, "'model':'m'", "anthropic https://api.anthropic.com/v1 a."},
        {BOTH, "'model':'claude-x'", "anthropic https://api.anthropic.com/v1 a."},
        {BOTH ";POSTERN_MODEL=m", "", "responses https://api.openai.com/v1 o."},
        {"OPENAI_API_KEY=o;ANTHROPIC_API_KEY=", "'model':'m'", "responses https://api.openai.com/v1 o."},
        {OPENAI ";OPENAI_BASE_URL=https://gate.test/ai/v1/", "'model':'m'",
         "responses https://gate.test/ai/v1 o."},
        {ANTHROPIC ";ANTHROPIC_BASE_URL=https://gate.test/ai", "'model':'m'",
         "anthropic https://gate.test/ai/v1 a."},
        {"", "'model':'m','base_url':'http://localhost:8080'", "chat http://localhost:8080/v1 keyless."},
        {BOTH, "'model':'m','base_url':'http://[::1]:8080/v1'", "chat http://[::1]:8080/v1 keyless."},
        {BOTH, "'model':'m','base_url':'https://API.anthropic.com:443/v1'",
         "anthropic https://api.anthropic.com/v1 a."},
        /* A key is not sent to another API's server, nor in clear. */
        {ANTHROPIC, "'model':'m','base_url':'https://gate.test/v1'", "chat https://gate.test/v1 keyless."},
        {OPENAI, "'model':'m','provider':'anthropic','base_url':'https://gate.test/v1'", "v1 keyless."},
        {OPENAI ";OPENAI_BASE_URL=http://gate.test/v1", "'model':'m'", "http://gate.test/v1 withheld."},
        {OPENAI, "'model':'m','base_url':'http://api.openai.com/v1'", "v1 withheld."},
        /* A vendor's key goes to that vendor, or to the URL in its own variable, and nowhere else. */
        {BOTH, "'model':'m','base_url':'https://gate.test/v1'", "v1 keyless."},
        {BOTH, "'model':'m','provider':'anthropic','base_url':'https://gate.test/v1'", "v1 keyless."},
        {BOTH, "'model':'m','base_url':'https://api.openai.com.gate.test/v1'", "v1 keyless."},
        {BOTH, "'model':'m','provider':'chat','base_url':'https://api.anthropic.com/v1'", "v1 a."},
        {OPENAI ";OPENAI_BASE_URL=https://gate.test/me/", "'model':'m','base_url':'https://gate.test/me'",
         "me o."},
        {OPENAI ";OPENAI_BASE_URL=https://gate.test/me", "'model':'m','base_url':'https://gate.test/you'",
         "keyless."},
        {OPENAI ";ANTHROPIC_BASE_URL=https://gate.test/v1", "'model':'m','base_url':'https://gate.test/v1'",
         "keyless."},
        {OPENAI ";MINE=k", "'model':'m','base_url':'https://gate.test/v1','api_key_env':'MINE'", "v1 k."},
        {OPENAI, "'model':'m','base_url':'https://gate.test/v1','api_key_env':'MINE'", "MINE is not set"},
        {"", "'model':'m','base_url':'https://gate.test/openai/?api-version=1'",
         "/openai?api-version=1 keyless."},
        {OPENAI, "", "no model is named"},
        {OPENAI, "'model':'m','provider':'anthropic'", "set ANTHROPIC_API_KEY"},
        {"OPENAI_BASE_URL=gate.test/v1", "'model':'m'", "must start with"},
        {"OPENAI_BASE_URL=https://me:secret@gate.test/v1", "'model':'m'", "can't hold a password"},
        {"OPENAI_BASE_URL=https://gate.test:0x/v1", "'model':'m'", "the model's base URL: "},
        {OPENAI ";POSTERN_MODEL_IDLE_SECONDS=0", "'model':'m'", "from 1 to 86400"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        scoped_text policy = text_format("{'agent':{%s}}", rows[i][1]);

        assert_contains(settle(rows[i][0], policy, false), rows[i][2]);
    }
}

Test(settings, the_guardian_follows_the_agents_key)
{
    static const char *const rows[][2] = {
        {"", "chat https://gate.test/v1 o."},
        {",'provider':'responses'", "responses https://gate.test/v1 o."},
        {",'provider':'anthropic'", "anthropic https://api.anthropic.com/v1 a."},
        {",'base_url':'https://judge.test/v1','api_key_env':'ANTHROPIC_API_KEY'", "https://judge.test/v1 a."},
        {",'base_url':'http://127.0.0.1:1/v1'", "chat http://127.0.0.1:1/v1 keyless."},
    };

    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        scoped_text policy = text_format("{'agent':{'provider':'chat','base_url':'https://gate.test/v1',"
                                         "'api_key_env':'OPENAI_API_KEY'},"
                                         "'approvals':{'guardian':{'model':'g'%s}}}",
                                         rows[i][0]);

        assert_contains(settle(BOTH, policy, true), rows[i][1]);
    }
}
