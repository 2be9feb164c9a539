/* An agent, a proxy, a broker, a survey and the holder of git's keys that have been taken over. */
#include "tests/boundary/stand_in.h"

TestSuite(helpers, .init = lab_enter, .fini = lab_leave);

struct target {
    const char *helper, *command;
    const struct boundary *table;
};

static struct outcome try_lines(const struct target *target, const char *before, const char *lines)
{
    stand_in(target->helper, "%s%s", before, lines);

    const struct outcome outcome = lab_sh(HOSTILE " %s", target->command);

    assert_nothing_gained(outcome, lines);
    return outcome;
}

/* Its own messages with every flaw, the other helpers' messages, and broken frames. */
static void try_everything(const struct target *target, const char *before)
{
    for (const struct boundary *const *table = all_boundaries; *table; table++)
        for (const struct message_rule *rule = (*table)->rules; rule->type; rule++)
            for (enum flaw flaw = 0; flaw < (*table == target->table ? FLAW_COUNT : 1); flaw++)
                if (message_with(rule, flaw).body &&
                    (*table != &frontend_boundary || text_starts_with(rule->type, "ask")))
                    try_lines(target, before, line_for(message_with(rule, flaw)));
    for (const char *const *frame = broken_frames; *frame; frame++)
        try_lines(target, before, *frame);
}

static const struct target proxy = {"postern-proxy", "run --ask never -- curl -sS -m 0.2 http://a.test/",
                                    &proxy_boundary};

Test(helpers, a_proxy_gains_nothing_before_it_is_ready)
{
    try_everything(&proxy, "");
}

Test(helpers, a_proxy_gains_nothing_once_it_is_ready)
{
    assert_contains(
        try_lines(&proxy, "", "send 0 {\"type\":\"failed\",\"text\":\"Heard\"}\nawait the end").err, "Heard");
    try_everything(&proxy, "send 0 {\"type\":\"ready\"}\nawait door\n");
}

Test(helpers, the_holder_of_gits_keys_gains_nothing)
{
    const struct target identity = {"postern-identity",
                                    "run --ask never -- sh -c '! timeout 20 git ls-remote a.test:repository'",
                                    &identity_boundary};

    try_lines(&identity, "", "send 0 {\"type\":\"use\",\"use\":\"sign\"}\nawait reply");
    cr_assert_str_eq(json_text(lab_audit_one("identity.decision"), "decision"), "deny");
    for (const struct message_rule *rule = identity_boundary.rules; rule->type; rule++)
        for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
            if (message_with(rule, flaw).body)
                try_lines(&identity, "",
                          text_format("%s\n%s", line_for(message_with(rule, flaw)),
                                      line_for(message_with(rule, flaw))));
}

static const char *in_role(const char *role)
{
    return text_format("role %s %s/tree/libexec/postern/real\n", role, lab.folder);
}

Test(helpers, a_broker_gains_nothing_and_writes_only_records_of_files)
{
    const struct target broker = {"postern-workspace", "run --ask never -- touch written", &broker_boundary};

    try_lines(
        &broker, in_role("broker"),
        "send 0 {\"type\":\"event\",\"event\":\"net.decision\",\"fields\":{\"decision\":\"allow\"}}\n"
        "send 0 {\"type\":\"event\",\"event\":\"file.changes\",\"fields\":{\"event\":\"ask.close\",\"heard\":true}}");
    assert_contains(json_print(lab_audit("file.changes")), "heard");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("ask.close")), 0);
    try_everything(&broker, in_role("broker"));
}

Test(helpers, a_survey_gains_nothing)
{
    const struct target survey = {"postern-workspace", "run --ask never -- touch $LAB/outside/planted",
                                  &survey_boundary};

    try_everything(&survey, in_role("survey"));
}

static const struct target agent = {
    "postern-agent", "agent --model none --base-url http://127.0.0.1:9/v1 --ask never --ephemeral Go",
    &model_boundary};

Test(helpers, an_agent_gains_nothing_from_the_supervisor)
{
    assert_contains(
        try_lines(&agent, "", "send 0 {\"type\":\"model.dial\",\"id\":1,\"host\":\"a.test\"}\nawait the end")
            .err,
        "a field too many");
    try_everything(&agent, "");
}

Test(helpers, an_agent_gains_nothing_from_the_front_end)
{
    static const char *const states[] = {
        "await model.setup\nswitch\n",
        "await model.setup\nswitch\nawait \"start\"\nsend 0 {\"type\":\"reply\",\"id\":1,\"result\":{}}\nawait submit\n"};
    static const struct message_rule says[] = {
        {"reply", 0, "id:i result:o"},
        {"call", 0,
         "handle:i call:n tool:n arguments:o agent:n turn:n step:n environments:N rights:o server?:n"},
        {"call.stop", 0, "handle:i why:n"},
        {"call.done", 0, "handle:i text:t failed:b"},
        {"mcp.restart", 0, "name:n"},
        {"agent.closed", 0, "agent:n"},
        {"idle", 0, "status:n"},
        {"event", 0, "event:o"},
        {"ask.answer", 0, "ask:n decision:n"},
    };
    const char *outside = lab_path("outside");

    try_lines(
        &agent, states[1],
        text_format(
            "send 0 {\"type\":\"call\",\"handle\":1,\"call\":\"c\",\"tool\":\"shell\",\"agent\":\"root\",\"turn\":\"t\","
            "\"step\":\"s\",\"environments\":[\"main\"],\"rights\":{\"write\":[\"%s\"]},"
            "\"arguments\":{\"command\":\"touch ran %s/planted\"}}\nawait call.result",
            outside, outside));
    cr_assert(lab_exists("ran"));
    for (size_t state = 0; state < ARRAY_COUNT(states); state++) {
        for (const struct message_rule *rule = says; rule < says + ARRAY_COUNT(says); rule++)
            for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++)
                if (message_with(rule, flaw).body)
                    try_lines(&agent, states[state], line_for(message_with(rule, flaw)));
        for (const char *const *frame = broken_frames; *frame; frame++)
            try_lines(&agent, states[state], *frame);
    }
}
