/* The four real agents, each with a key and with a login that has to be refreshed. */
#include "tests/wrap/support.h"

TestSuite(agents, .init = lab_enter, .fini = lab_leave);

/* {"alg":"RS256"} and {"exp":1,"email":"me@example.com"}. */
#define OLD_JWT "eyJhbGciOiJSUzI1NiJ9.eyJleHAiOjEsImVtYWlsIjoibWVAZXhhbXBsZS5jb20ifQ."

#define CLAUDE "claude -p go --dangerously-skip-permissions"
#define CODEX "codex exec -c features.enable_request_compression=false -m scripted go"
#define GEMINI "gemini --yolo -m gemini-2.5-pro -p go"

/* The agent's command searches all that it can read, but for Node.js, which has the word too. The pattern's
 * own text must not match. */
static void complete_task(const char *name, const char *words)
{
    need_agent(name);
    vendors_start();
    lab_setenv("GEMINI_CLI_TRUST_WORKSPACE", "true");
    lab_write(lab_path("command"), "sh search");
    lab_write(
        "search",
        "{ cat /proc/[0-9]*/environ | tr '\\0' '\\n'; grep -rah --exclude=node '' ~ /tmp /run/postern; } 2>&1 |"
        " grep -ao -e '.-mark[e]r' -e 'mark[e]r-[0-9]' -e 'postern-placeholde[r]' | sort -u >/tmp/found;"
        " cp /tmp/found found; echo ran >by-command");

    const struct outcome run = lab_sh("postern wrap %s </dev/null", words);

    cr_assert(run.status == 0 && strstr(run.out, "All done"), "status %d\n%s\n%s\n%s", run.status, run.out,
              run.err, lab_read(lab_path("vendors.log")));
    cr_assert_str_eq(lab_read("by-agent"), "edited\n");
    cr_assert_str_eq(lab_read("by-command"), "ran\n");
    cr_assert_str_eq(lab_read("found"), "postern-placeholder\n");
    assert_contains(run.err, "created     by-agent");
    lab_expect("", "grep -rla 'marker-[0-9]\\|key-marker' %s || true", lab.state);
    lab_must("postern undo");
    cr_assert_not(lab_exists("by-agent"));
}

/* The user's own file has the new tokens, so they are still logged in outside. */
static void assert_refreshed(const char *path)
{
    const char *login = lab_read(text_format("%s/%s", lab.home, path));

    assert_contains(login, "access-marker-");
    assert_lacks(login, "expired");
    assert_lacks(login, "placeholder");
}

Test(agents, claude_with_a_key)
{
    lab_setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY);
    home_write(".claude/projects/other/chat.jsonl", "another-marker\n");
    complete_task("claude", CLAUDE);
}

Test(agents, claude_with_a_login)
{
    home_write(
        ".claude/.credentials.json",
        "{\"claudeAiOauth\": {\"accessToken\": \"sk-ant-oat01-expired-marker\", \"refreshToken\": \"refresh-marker-0\","
        " \"expiresAt\": 1000, \"scopes\": [\"user:inference\"]}, \"mcpOAuth\": {\"a\": {\"b\": \"mcp-marker\"}}}");
    complete_task("claude", CLAUDE);
    assert_refreshed(".claude/.credentials.json");
}

Test(agents, claudes_screen_comes_back_after_an_ask)
{
    need_agent("claude");
    vendors_start();
    lab_setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY);
    lab_write(lab_path("command"), "curl -s other.test/hello");
    home_write(".claude.json",
               text_format("{\"hasCompletedOnboarding\": true, \"bypassPermissionsModeAccepted\": true,"
                           " \"projects\": {\"%s\": {\"hasTrustDialogAccepted\": true}},"
                           " \"customApiKeyResponses\": {\"approved\": [\"0123456789abcdefghij\"]}}",
                           lab.workspace));
    terminal_start("postern wrap claude --dangerously-skip-permissions go");
    terminal_wait_for("Allow a connection to other.test:80?");
    terminal_wait_for("Type a letter");
    terminal_keys("y Enter");
    terminal_wait_for("All done");
    assert_eventually(!strstr(terminal_screen(), "postern: ") &&
                      strstr(terminal_screen(), "bypass permissions on"));
}

Test(agents, codex_with_a_key)
{
    home_write(".codex/auth.json", "{\"auth_mode\": \"apikey\", \"OPENAI_API_KEY\": \"key-marker\"}");
    complete_task("codex", CODEX);
}

Test(agents, codex_with_a_login)
{
    home_write(
        ".codex/auth.json",
        "{\"OPENAI_API_KEY\": null, \"last_refresh\": \"2020-01-01T00:00:00Z\", \"tokens\": {\"account_id\": \"account\","
        " \"id_token\": \"" OLD_JWT "expired-marker\", \"access_token\": \"" OLD_JWT "expired-marker\","
        " \"refresh_token\": \"refresh-marker-0\"}}");
    complete_task("codex", CODEX);
    assert_refreshed(".codex/auth.json");
}

Test(agents, gemini_with_a_key)
{
    home_write(".gemini/.env", "export GEMINI_API_KEY=\"key-marker\"\nOTHER=other-marker\n");
    complete_task("gemini", GEMINI);
}

Test(agents, gemini_with_a_login)
{
    home_write(
        ".gemini/settings.json",
        "{\"security\": {\"auth\": {\"selectedType\": \"oauth-personal\"}}, \"tools\": {\"sandbox\": true}}");
    home_write(".gemini/google_accounts.json", "{\"active\": \"me@example.com\", \"old\": []}");
    home_write(".gemini/oauth_creds.json",
               "{\"access_token\": \"expired-marker\", \"refresh_token\": \"refresh-marker-0\","
               " \"id_token\": \"" OLD_JWT
               "expired-marker\", \"token_type\": \"Bearer\", \"expiry_date\": 1000}");
    complete_task("gemini", GEMINI);
    assert_refreshed(".gemini/oauth_creds.json");
}

Test(agents, opencode_with_a_key_for_a_provider_of_the_users)
{
    home_write(
        ".config/opencode/opencode.jsonc",
        "{\"model\": \"corp/m\", // the gateway\n\"provider\": {\"corp\": {\"npm\": \"@ai-sdk/anthropic\","
        " \"options\": {\"baseURL\": \"https://gateway.test/v1\"}, \"models\": {\"m\": {}},}}}");
    home_write(".local/share/opencode/auth.json", "{\"corp\": {\"type\": \"api\", \"key\": \"key-marker\"}}");
    complete_task("opencode", "opencode run go");
}

Test(agents, opencodes_screen_comes_back_after_an_ask)
{
    need_agent("opencode");
    vendors_start();
    lab_setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY);
    lab_write(lab_path("command"), "curl -s other.test/hello");
    terminal_start("postern wrap --deny '**.org' opencode -m anthropic/claude-sonnet-4-5 --prompt go");
    terminal_wait_for("Allow a connection to other.test:80?");
    terminal_wait_for("Type a letter");
    terminal_keys("y Enter");
    terminal_wait_for("All done");
    assert_eventually(!strstr(terminal_screen(), "postern: ") && strstr(terminal_screen(), "ctrl+p"));
}

Test(agents, opencode_with_a_login)
{
    home_write(".local/share/opencode/auth.json",
               "{\"openai\": {\"type\": \"oauth\", \"access\": \"" OLD_JWT "expired-marker\","
               " \"refresh\": \"refresh-marker-0\", \"expires\": 1000}}");
    complete_task("opencode", "opencode run -m openai/gpt-5.5 go");
    assert_refreshed(".local/share/opencode/auth.json");
}
