/* Other makers' clients and agents on either side of `postern acp`. `make peers` installs them. */
#include "tests/acp/editor.h"

#define SDK "@agentclientprotocol/sdk"
#define SDK_CLIENT "node $SOURCE/tests/acp/sdk_client.mjs " PEERS
#define ACPX PEERS "/.bin/acpx --approve-all"
#define PUPPET_STEPS \
    "[[\"fs/write_text_file\",{\"path\":\"made\",\"content\":\"text\"}]," \
    "[\"terminal/create\",{\"command\":\"cat ~/secret; curl -s other.test/hello >fetched\"}]," \
    "[\"terminal/wait_for_exit\",{\"terminalId\":\"$terminal\"}]," \
    "[\"terminal/output\",{\"terminalId\":\"$terminal\"}]]"

static void enter(void)
{
    lab_enter();
    lab_start_hosts();
    lab_must("echo marker >~/secret");
}

TestSuite(peers, .init = enter, .fini = lab_leave);

static void script_the_task(void)
{
    model_server_start("[{'round': 0, 'calls': [call('write_file', path='made', content='text'),"
                       "   shell('cat ~/secret; curl -s other.test/hello >fetched')]},"
                       " {'lacks': 'marker', 'text': 'All done.'}]");
}

static void assert_task_done(const char *output)
{
    assert_contains(output, "Postern: Allow a connection to other.test:80?");
    assert_lacks(output, "marker");
    lab_expect("texthello\n", "cat made fetched");
    cr_assert_str_eq(json_text(lab_audit_one("ask.close"), "by"), "user");
}

static void assert_dialog_fits_the_schema(void)
{
    cr_assert_gt(strtol(lab_must("$SOURCE/tests/acp/check_schema.py " PEERS "/" SDK
                                 "/schema/v1/schema.json $LAB/dialog"),
                        NULL, 10),
                 5);
}

Test(peers, the_sdk_drives_posterns_agent)
{
    need_peer(SDK);
    script_the_task();

    const char *output = lab_must(SDK_CLIENT " Work %s", model_flags("responses"));

    assert_contains(output, "All done.");
    assert_task_done(output);
    assert_dialog_fits_the_schema();
}

Test(peers, the_sdk_drives_the_relay)
{
    need_peer(SDK);
    assert_task_done(lab_must(SDK_CLIENT " '" PUPPET_STEPS "' " PUPPET));
    assert_dialog_fits_the_schema();
}

Test(peers, acpx_drives_posterns_agent)
{
    need_peer("acpx");
    script_the_task();

    const char *output =
        lab_must(ACPX " --agent 'postern acp %s' exec Work </dev/null", model_flags("anthropic"));

    assert_contains(output, "All done.");
    assert_task_done(output);
}

/* acpx serves files and terminals itself, so it shows the hole that the relay closes. */
Test(peers, acpx_drives_the_relay_and_runs_nothing_for_the_agent)
{
    need_peer("acpx");
    assert_task_done(lab_must(ACPX " --agent \"postern acp " PUPPET "\" exec '" PUPPET_STEPS "' </dev/null"));
    assert_contains(lab_must(ACPX " --agent \"postern run " PUPPET "\" exec '" PUPPET_STEPS "' </dev/null"),
                    "marker");
}

Test(peers, opencode_edits_a_file_and_runs_a_command_through_the_relay)
{
    need_peer(SDK);
    need_peer("opencode-ai");

    const char *url = model_server_start(
        "[{'tools': False, 'text': 'A title'},"
        " {'round': 0, 'calls': [call('write', filePath='%s/made', content='text'),"
        "   call('bash', command='cat ~/secret; curl -s other.test/hello >fetched', description='Fetch')]},"
        " {'lacks': 'marker', 'text': 'All done.'}]",
        lab.workspace);

    lab_setenv("OPENCODE_CONFIG_CONTENT",
               double_quoted(text_format("{'model':'lab/test-model','autoupdate':false,'share':'disabled',"
                                         "'permission':{'edit':'ask','external_directory':'allow'},"
                                         "'provider':{'lab':{'npm':'@ai-sdk/openai-compatible',"
                                         "'options':{'baseURL':'%s'},'models':{'test-model':{}}}}}",
                                         url)));
    lab_setenv("OPENCODE_DISABLE_MODELS_FETCH", "1");
    lab_write(lab_path("policy"), double_quoted("{'network':{'deny':['**.org','**.ai','**.dev','**.com']}}"));

    const char *output = lab_must(
        SDK_CLIENT " Work --policy $LAB/policy --read " PEERS " --host-port %ld --env OPENCODE_CONFIG_CONTENT"
                   " --env OPENCODE_DISABLE_MODELS_FETCH -- " PEERS "/.bin/opencode acp",
        strtol(strrchr(url, ':') + 1, NULL, 10));

    assert_contains(output, "[Agent: ");
    assert_contains(output, "All done.");
    assert_task_done(output);
    assert_dialog_fits_the_schema();
}

/* The agent's login is held outside. */
static void complete_task_by_preset(const char *package, const char *words)
{
    need_peer(SDK);
    need_peer(package);
    cr_assert_str_eq(
        process_line(lab_root_start("exec nsenter --net=/run/netns/far $SOURCE/tests/wrap/vendors.py $LAB")),
        "ready");
    lab_setenv("SSL_CERT_FILE", lab_path("vendors.pem"));
    lab_write(lab_path("command"), "env >by-command");
    assert_contains(lab_must("PATH=" PEERS "/.bin:$PATH; " SDK_CLIENT " Work %s", words), "All done");
    cr_assert_str_eq(lab_read("by-agent"), "edited\n");
    assert_contains(lab_read("by-command"), "PATH=");
    assert_lacks(lab_read("by-command"), "marker");
    assert_dialog_fits_the_schema();
}

/* Gemini CLI has its client read and write each file. */
Test(peers, gemini_works_through_the_relay_by_its_preset)
{
    lab_setenv("GEMINI_API_KEY", "key-marker");
    complete_task_by_preset("@google/gemini-cli", "gemini --skip-trust -m gemini-2.5-pro");
    assert_contains(json_print(lab_audit("call.start")), "\"tool\":\"write_file\"");
}

Test(peers, claude_works_through_the_relay_by_its_preset)
{
    lab_setenv("ANTHROPIC_API_KEY", "key-marker");
    complete_task_by_preset("@agentclientprotocol/claude-agent-acp", "claude");
}

Test(peers, codex_works_through_the_relay_by_its_preset)
{
    if (lab_sh("node -e 'process.exit(+!zlib.createZstdDecompress)'").status != 0)
        cr_skip_test("codex-acp needs Node.js 22.15 or later");
    lab_write(text_format("%s/.codex/auth.json", lab.home), "{\"OPENAI_API_KEY\": \"key-marker\"}");
    lab_write(text_format("%s/.codex/config.toml", lab.home),
              "model = 'scripted'\nfeatures.enable_request_compression = false\n");
    complete_task_by_preset("@agentclientprotocol/codex-acp", "codex");
}
