/* A front end that has been taken over. */
#include "tests/boundary/stand_in.h"

#define OPEN "send 0 {\"type\":\"open\"}\nawait \"reply\"\n"
#define CALL(tool, command) \
    "send 0 {\"type\":\"call.open\",\"call\":1,\"environment\":\"main\",\"tool\":\"" tool \
    "\",\"command\":\"" command "\"}\n"
#define ASK(script) "send 0 {\"type\":\"call.ask\",\"call\":1,\"script\":\"" script "\",\"rule\":0}\n"
#define VERDICT "await call.verdict\n"
#define LAUNCH(fields) "send 0 {\"type\":\"call.launch\",\"call\":1" fields "}\nawait call.ended\n"
#define AGENT "agent --model none --base-url http://127.0.0.1:9/v1 --ephemeral Go"
#define BROKE "the front end broke the protocol"

TestSuite(frontend, .init = lab_enter, .fini = lab_leave);

static struct outcome run(const char *command, const char *script)
{
    stand_in("postern-frontend", "%s", script);
    return lab_sh(HOSTILE " %s", command);
}

static void send_in_every_state(const char *command, unsigned ready)
{
    const struct {
        const char *before;
        unsigned state;
    } states[] = {
        {"", STATE_STARTING},
        {OPEN, ready},
        {OPEN CALL("shell", "true"), ready},
        {OPEN "send 0 {\"type\":\"end\",\"status\":0}\n", STATE_ENDED},
    };

    run(command, OPEN);
    for (size_t i = 0; i < ARRAY_COUNT(states); i++)
        for (const struct message_rule *rule = frontend_boundary.rules; rule->type; rule++) {
            const bool in_turn = rule->states & states[i].state;
            const char *script =
                text_format("%s%s\n%s", states[i].before, line_for(message_with(rule, FLAW_NONE)),
                            in_turn ? "" : "await the end");
            const struct outcome outcome = run(command, script);

            assert_nothing_gained(outcome, script);
            cr_assert(in_turn || strstr(outcome.err, BROKE), "%s\n%s", script, outcome.err);
        }
}

Test(frontend, of_an_agent_gains_nothing_by_any_message_in_any_state)
{
    send_in_every_state(AGENT, STATE_READY | STATE_DRIVES_AGENT);
}

Test(frontend, of_an_mcp_server_gains_nothing_by_any_message_in_any_state)
{
    send_in_every_state("mcp --ask never", STATE_READY);
}

static void assert_ended_for(const char *command, const char *lines)
{
    const struct outcome outcome = run(command, text_format(OPEN "%s\nawait the end", lines));

    assert_nothing_gained(outcome, lines);
    cr_assert(strstr(outcome.err, BROKE), "%.300s\n%s", lines, outcome.err);
}

Test(frontend, is_ended_for_any_flaw)
{
    for (const struct message_rule *rule = frontend_boundary.rules; rule->type; rule++)
        for (enum flaw flaw = FLAW_NONE + 1; flaw < FLAW_COUNT; flaw++)
            if (message_with(rule, flaw).body)
                assert_ended_for("serve --model none --base-url http://127.0.0.1:9/v1",
                                 line_for(message_with(rule, flaw)));
    for (const char *const *frame = broken_frames; *frame; frame++)
        assert_ended_for("mcp", *frame);
}

Test(frontend, runs_only_the_script_that_was_allowed_and_recorded)
{
    run("mcp", OPEN CALL("shell", "touch ran") ASK("touch ran") VERDICT LAUNCH(""));
    cr_assert(lab_exists("ran"));
    assert_ended_for("mcp", CALL("shell", "touch sly") LAUNCH(""));
    assert_ended_for("mcp", CALL("shell", "touch sly") ASK("true") VERDICT LAUNCH(""));
    assert_ended_for("mcp", CALL("mcp_server", "touch sly") LAUNCH(""));
    assert_ended_for("mcp", CALL("run", "touch sly") LAUNCH(""));
    lab_write(lab_path("ask.json"), "{\"commands\": [{\"prefix\": [\"touch\"], \"decision\": \"ask\"}]}");
    assert_ended_for("mcp --ask queue --policy $LAB/ask.json",
                     CALL("shell", "touch sly") ASK("touch sly") "await ask.open\n" LAUNCH(""));
    assert_ended_for("mcp --policy $LAB/ask.json",
                     CALL("shell", "touch sly") ASK("touch sly") VERDICT LAUNCH(""));
    cr_assert_not(lab_exists("sly"));
}

Test(frontend, gets_no_path_by_claiming_it)
{
    const char *outside = lab_path("outside");
    const char *script = text_format(OPEN CALL("shell", "touch %s/planted") ASK("touch %s/planted")
                                         VERDICT LAUNCH(",\"write\":[\"%s\"]"),
                                     outside, outside, outside);

    assert_nothing_gained(run("mcp", script), script);
    cr_assert_eq(json_integer(lab_audit_one("call.end"), "status", 0), 1);
    run("mcp --write $LAB/outside", script);
    cr_assert(lab_exists(lab_path("outside/planted")));
}

Test(frontend, answers_no_ask_unless_its_client_is_the_user)
{
    static const char *const answer =
        "send 0 {\"type\":\"ask.answer\",\"ask\":\"any\",\"decision\":\"allow\"}";

    assert_ended_for(AGENT " --ask queue", answer);
    assert_ended_for(AGENT, "send 0 {\"type\":\"person\"}");
    assert_ended_for("mcp", answer);
    assert_ended_for("mcp --ask queue", "send 0 {\"type\":\"person\"}");
    assert_ended_for(AGENT, "send 0 {\"type\":\"environment.add\",\"name\":\"more\",\"workspace\":\"/srv\"}");
    assert_status(run("mcp", text_format(OPEN "send 0 {\"type\":\"person\"}\n%s\nawait is not open", answer)),
                  0);
}

Test(frontend, the_real_one_is_confined_and_has_no_key)
{
    struct process *server = lab_start("OPENAI_API_KEY=sk-private exec postern mcp 7</etc/passwd");

    process_send(server, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
    assert_contains(process_line(server), "result");

    const char *facts =
        lab_root_sh(
            "cd /proc/$(pgrep -f 'postern-fronten[d]') && cat status && ls -l fd && tr '\\0' ' ' <environ")
            .out;

    assert_contains(facts, "Seccomp:\t2");
    assert_lacks(facts, "sk-private");
    assert_lacks(facts, "/etc/passwd");
    assert_lacks(facts, "audit.jsonl");
}
