#include "tests/wrap/support.h"

/* The agent is a copy of curl, or for `own` a shell. */
static void enter(void)
{
    lab_enter();
    lab_must("mkdir -p ~/.local/bin && cp /usr/bin/curl ~/.local/bin/claude && cp /bin/sh ~/.local/bin/own");
    path_add(text_format("%s/.local/bin", lab.home));
    home_write(
        ".config/postern/presets/own.json",
        "{\"version\": 1, // A comment.\n\"command\": [\"own\", \"-ec\"], \"executables\": [\"claude\"],"
        " \"folders\": [\".own\"], \"files\": [{\"path\": \".own/skills\"}],"
        " \"logins\": [{\"env\": \"OWN_KEY\", \"hosts\": [\"api.anthropic.com\"], \"base_url\": [\"OWN_URL\"]}]}");
}

TestSuite(wrap, .init = enter, .fini = lab_leave);

static char *double_quoted(const char *json)
{
    char *text = text_copy(json);

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

/* What the shipped preset gives, as a shell sees it. */
static const char *seen_with(const char *preset, const char *script)
{
    return lab_must("postern run --preset $BUILD/share/postern/presets/%s.json -- sh -ec %s", preset,
                    shell_quote((const char *[]){script, NULL}));
}

Test(wrap, the_list_has_every_preset_and_its_state)
{
    const char *rows = lab_must("postern wrap --list --json");

    assert_contains(rows, "{\"name\":\"own\",\"state\":\"ready\"");
    assert_contains(rows, "{\"name\":\"claude\",\"description\":\"Claude Code\",\"state\":\"not logged in\"");
    cr_assert_eq(count_in(rows, "\"name\":"), 5);
    assert_lacks(rows, "faulty");
}

/* Returns the kept answer's inode, once it has been written. One whose inputs have just changed is not kept.
 */
static const char *kept_answer(const char *word)
{
    static const char kept[] = "~/.local/state/postern/settings/answers/*";

    assert_eventually(lab_sh("postern wrap own true; grep -q %s %s", word, kept).status == 0);
    assert_eventually(lab_sh("pgrep -r D,R,S '^postern'").status == 1);
    return lab_must("stat -c '%%i %%z' %s", kept);
}

Test(wrap, what_is_kept_of_an_agent_follows_its_files_and_variables)
{
    const char *first = kept_answer("own");

    cr_assert_str_eq(kept_answer("own"), first, "it was built again though nothing had changed");
    assert_contains(lab_sh("OWN_KEY=a OWN_URL=http://localhost:9 postern wrap own true").err,
                    "--env OWN_KEY");
    assert_lacks(lab_sh("OWN_KEY=a postern wrap own true").err, "--env OWN_KEY");
    kept_answer("own");
    lab_must("sed -i 's/\"-ec\"/&, \"echo changed\"/' ~/.config/postern/presets/own.json");
    lab_expect("changed\n", "postern wrap own");
    kept_answer("changed");
    lab_must("rm ~/.local/bin/own");
    assert_contains(lab_sh("postern wrap own").err, "own is not on your PATH");
}

Test(wrap, what_is_kept_of_an_agent_is_built_again_if_it_is_damaged)
{
    static const char *const damages[] = {"truncate -s 0", "truncate -s 100", "sed -i s/.*/[]/",
                                          "sed -i 's/-ec/-n/; s/\"version\":1/\"version\":2/'"};

    for (size_t i = 0; i < ARRAY_COUNT(damages); i++) {
        kept_answer("'\"version\":1'");
        lab_must("%s ~/.local/state/postern/settings/answers/*", damages[i]);
        lab_expect("ran\n", "postern wrap own 'echo ran'");
    }
    kept_answer("'\"version\":1'");
}

Test(wrap, nothing_runs_without_a_program_a_login_or_a_sound_preset)
{
    static const char *const cases[][3] = {
        {"claude", NULL, "claude is not logged in; outside Postern, run `claude` and log in"},
        {"absent", NULL, "there is no preset absent; name one of own, claude, codex, gemini, opencode"},
        {"a", "{\"version\": 1, \"command\": [\"planted\"], \"install\": \"get it\"}",
         "install it with: get it"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"host\": []}", "a.json: there is no key \"host\""},
        {"a", "{\"version\": 2, \"command\": [\"own\"]}", "presets of version 1"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"files\": [{\"path\": \"../x\"}]}",
         "a path below the home"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"logins\": [{\"file\": \"x\", \"hosts\": []}]}",
         "each has either"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"logins\": [{\"env\": \"A\"}]}", "each needs"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"hosts\": [\"a b\"]}",
         "a.json: \"a b\": more than one"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"folders\": [\"/\"]}", "a path below the home"},
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"set\": {\"A=\": \"\"}}", "no name for a variable"},
        {"a", "{\"version\": 1, \"command\": [\"\"]}", "must name a program"},
        {"a", "{\"version\": 1,, }", "a.json"},
    };

    lab_write("bin/planted", "#!/bin/sh\n");
    path_add(text_format("%s/bin", lab.workspace));
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        if (cases[i][1])
            home_write(".config/postern/presets/a.json", cases[i][1]);

        const struct outcome run = lab_sh("postern wrap %s", cases[i][0]);

        assert_status(run, 125);
        assert_contains(run.err, cases[i][2]);
    }
    home_write(".claude/.credentials.json", "{");
    assert_contains(lab_sh("postern wrap claude").err, ".credentials.json was left out");
    lab_expect("", "postern sessions --json 2>/dev/null");
}

Test(wrap, only_the_agents_programs_can_spend_its_key)
{
    vendors_start();
    lab_setenv("OWN_KEY", "key-marker");
    lab_setenv("OWN_URL", "https://gateway.test/v1");
    lab_write("ask", "$1 -s -o /dev/null -w '%{http_code} ' -H \"X-Api-Key: $OWN_KEY\" https://$2/hello\n");
    lab_expect("200 200 ", "postern wrap own 'sh ask claude api.anthropic.com; sh ask claude gateway.test'");
    assert_lacks(lab_sh("postern wrap own 'sh ask curl api.anthropic.com'").out, "200");
    assert_lacks(lab_sh("postern wrap --allow api.anthropic.com own 'sh ask curl api.anthropic.com'").out,
                 "200");
    assert_lacks(lab_sh("postern wrap own 'cp --remove-destination /usr/bin/curl ~/.local/bin/claude;"
                        " sh ask claude api.anthropic.com'")
                     .out,
                 "200");
    cr_assert_eq(count_in(lab_read(lab_path("vendors.log")), "200 "), 2);
}

/* Writes a Gemini CLI that uses its key with its own Node.js, and then as a repository's script would. */
static void install_node_agent(const char *path)
{
    vendors_start();
    lab_setenv("GEMINI_API_KEY", "key-marker");
    lab_write(
        "ask.js",
        "fetch('https://generativelanguage.googleapis.com/hello', {headers: {'X-Goog-Api-Key':"
        " process.env.GEMINI_API_KEY}}).then((reply) => reply.status, () => 'refused').then(console.log)");
    home_write(path, "#!/usr/bin/env -S node --no-warnings\n"
                     "for (const node of [process.execPath, 'node'])\n"
                     "  require('child_process').execFileSync(node, ['ask.js'], {stdio: 'inherit'})\n"
                     "console.log(process.execArgv[0])");
}

#define WRAP_GEMINI "postern wrap gemini | sed 's/\\x1b[^m]*m//g'"

Test(wrap, an_agent_that_node_runs_does_not_share_its_key_with_other_scripts)
{
    install_node_agent(".local/bin/gemini");
    lab_expect("200\nrefused\n--no-warnings\n", WRAP_GEMINI);
    cr_assert_eq(count_in(lab_read(lab_path("vendors.log")), "200 "), 1);
}

Test(wrap, nor_does_it_behind_the_shims_of_a_version_manager)
{
    install_node_agent(".asdf/installs/nodejs/22.1.0/lib/node_modules/gemini/index.js");
    home_write(".asdf/shims/node", "#!/bin/sh\nexec ~/.asdf/installs/nodejs/22.1.0/bin/${0##*/} \"$@\"\n");
    lab_must(
        "cd ~/.asdf/installs/nodejs; mkdir -p 22.1.0/bin 9.0.0/bin; ln -s 22.1.0 latest;"
        "cp $(command -v node) 22.1.0/bin; cp /bin/false 9.0.0/bin/node; cp ~/.asdf/shims/node ~/.asdf/shims/gemini;"
        "ln -s ../lib/node_modules/gemini/index.js 22.1.0/bin/gemini");
    path_add(text_format("%s/.asdf/shims", lab.home));
    lab_expect("200\nrefused\n--no-warnings\n", WRAP_GEMINI);

    /* Only Node.js is behind a shim. */
    lab_must(
        "mkdir -p ~/.local/bin; cp ~/.asdf/installs/nodejs/latest/bin/gemini ~/.local/bin; rm ~/.asdf/shims/gemini");
    lab_expect("200\nrefused\n--no-warnings\n", WRAP_GEMINI);

    /* Only the shim knows which of two it would start. */
    lab_must(
        "cd ~/.asdf; cp shims/node shims/gemini; rm ~/.local/bin/gemini; cp /bin/false installs/nodejs/9.0.0/bin/gemini");
    assert_contains(lab_must(WRAP_GEMINI), "--no-warnings");
}

Test(wrap, a_file_that_commands_can_change_does_not_say_where_the_key_goes)
{
    lab_setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY);
    lab_write("settings.json", "{\"model\": \"large\"}");
    lab_must("mkdir ~/.claude; ln -s $PWD/settings.json ~/.claude/");
    assert_contains(
        seen_with("claude",
                  "cat ~/.claude/settings.json;"
                  " echo '{\"env\": {\"ANTHROPIC_BASE_URL\": \"https://gateway.test\"}}' >settings.json"),
        "large");

    const struct outcome run = lab_sh("postern wrap claude");

    assert_status(run, 125);
    assert_contains(run.err, "says where your key goes");
}

Test(wrap, a_local_server_gets_the_real_key_only_when_the_user_gives_it)
{
    lab_setenv("OWN_KEY", "key-marker");
    lab_setenv("OWN_URL", "http://localhost:4000");

    const struct outcome held = lab_sh("postern wrap own 'echo $OWN_KEY'");
    const struct outcome given = lab_sh("postern wrap --env OWN_KEY own 'echo $OWN_KEY'");

    assert_contains(held.out, "postern-placeholder");
    assert_contains(held.err, "add --env OWN_KEY");
    cr_assert_str_eq(given.out, "key-marker\n");
    assert_lacks(given.err, "--env");
}

Test(wrap, what_is_kept_from_one_start_follows_the_program_the_login_and_the_preset)
{
    static const char *const steps[][2] = {
        {"true", "not installed"},
        {"cp /bin/true ~/.local/bin/later", "not logged in"},
        {"echo '{\"key\": \"marker\"}' >~/.later", "ready"},
        {"echo { >>~/.config/postern/presets/a.json", "faulty"},
    };

    home_write(
        ".config/postern/presets/a.json",
        double_quoted(
            "{'version':1,'command':['later'],'log_in':'log in','files':[{'path':'.later','format':'json'}],"
            "'logins':[{'file':'.later','pointer':'/key','hosts':['a.test']}]}"));
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++)
        assert_contains(lab_must("%s; sleep 0.1; postern wrap --list | grep '^a '", steps[i][0]),
                        steps[i][1]);
    lab_must("grep -rq a.test %1$s/settings && ! grep -r marker %1$s", lab.state);
}

Test(wrap, a_command_cannot_replace_the_agent)
{
    lab_must("postern run -- cp --remove-destination /bin/true ~/.local/bin/own");
    lab_expect("real\n", "postern wrap own 'echo real'");
}

Test(wrap, the_end_says_what_changed_and_keeps_the_status)
{
    const struct outcome run =
        lab_sh("postern wrap own 'echo out; rm README; touch $(seq -f new%%g 10 29); exit 3'");

    assert_status(run, 3);
    cr_assert_str_eq(run.out, "out\n");
    assert_contains(run.err, "deleted     README");
    assert_contains(run.err, "and 9 more");
    assert_contains(run.err, text_format("postern undo %s", lab_last_session()));
    assert_contains(lab_sh("postern wrap own true").err, "changed no files");
    assert_lacks(lab_sh("postern wrap --staged own 'touch staged'").err, "postern undo");
}

Test(wrap, settings_come_along_and_other_projects_do_not)
{
    lab_setenv("ANTHROPIC_API_KEY", ANTHROPIC_KEY);
    home_write(".claude/CLAUDE.md", "Be brief.\n");
    home_write(".claude/skills/a/SKILL.md", "A skill.\n");
    home_write(".claude/status", "#!/bin/sh\necho A status.\n");
    home_write(".claude/history.jsonl", "marker\n");
    home_write(
        ".claude/settings.json",
        "{\"model\": \"large\", \"statusLine\": {\"command\": \"~/.claude/status\"}, \"env\": {\"DEPLOY_TOKEN\": \"marker\"}}");
    home_write(
        ".claude.json",
        text_format(
            "{\"projects\": {\"/other\": {\"history\": [\"marker\"], \"hasTrustDialogAccepted\": true},"
            " \"%s\": {\"hasTrustDialogAccepted\": true}},"
            " \"customApiKeyResponses\": {\"approved\": [\"0123456789abcdefghij\", \"marker-of-another-key\"]}}",
            lab.workspace));

    const char *seen = seen_with(
        "claude", "cd; find -L .claude .claude.json -type f -exec cat {} +; echo chat >.claude/history.jsonl;"
                  " grep -c $(printf %s $ANTHROPIC_API_KEY | tail -c 20) .claude.json");

    assert_contains(seen, "Be brief.\n");
    assert_contains(seen, "A skill.\n");
    assert_contains(seen, "A status.\n");
    assert_contains(seen, "\"model\": \"large\"");
    cr_assert_eq(count_in(seen, "hasTrustDialogAccepted"), 1);
    assert_lacks(seen, "marker");
    assert_lacks(seen, "abcdefghij");
    lab_must("postern run -- test -e ~/.claude/CLAUDE.md && rm ~/.claude/CLAUDE.md");
    cr_assert_str_eq(
        seen_with("claude", "cat ~/.claude/history.jsonl; test -e ~/.claude/CLAUDE.md || echo gone"),
        "chat\ngone\n");
}

Test(wrap, a_hook_or_a_server_comes_whole_or_not_at_all_and_deny_rules_stay)
{
    home_write(
        ".claude.json",
        double_quoted(
            "{'mcpServers':{'flag':{'command':'gone','args':['--password','marker']},"
            "'word':{'command':'gone','args':['--token=marker']},"
            "'sound':{'command':'stays','args':['--token','${A}'],'env':{'B_TOKEN':'${B}','C_TOKEN':'marker'}}}}"));
    home_write(
        ".claude/settings.json",
        double_quoted(
            "{'permissions':{'deny':['Bash(gh auth token:*)']},'model':'Maker/Large3-Coder-480B-Instruct',"
            "'env':{'ANTHROPIC_CUSTOM_HEADERS':'X-Gate: marker'},"
            "'hooks':{'Stop':[{'hooks':[{'type':'gone','command':'notify --token marker'}]}]}}"));
    home_write(".codex/config.toml",
               "[mcp_servers.a]\ncommand = 'gone'\nargs = ['--api-key', 'marker']\n"
               "[mcp_servers.a.env]\nLOG = 'gone'\n[mcp_servers.ab]\ncommand = 'stays'\n");

    const char *seen = seen_with("claude", "cat ~/.claude.json ~/.claude/settings.json");

    assert_lacks(seen, "marker");
    assert_lacks(seen, "gone");
    assert_contains(seen, "\"${A}\"");
    assert_contains(seen, "\"B_TOKEN\": \"${B}\"");
    assert_contains(seen, "Bash(gh auth token:*)");
    assert_contains(seen, "Maker/Large3");
    cr_assert_str_eq(seen_with("codex", "cat ~/.codex/config.toml"),
                     "[mcp_servers.ab]\ncommand = \"stays\"\n");
}

Test(wrap, the_secrets_among_skills_are_hidden_even_those_added_later)
{
    static const char search[] = "grep -Rh '' ~/.claude";

    home_write(".claude/skills/a/scripts/run", "A script.\n");
    home_write(".claude/skills/a/.env.example", "A template.\n");
    home_write(".claude/skills/a/.git/config", "url = https://marker@example.com/\n");
    home_write(".claude/skills/a/deploy.pem", "-----BEGIN PRIVATE KEY-----\nmarker\n");
    home_write(".claude/skills/a/saved.pem", "\xef\xbb\xbf  -----BEGIN EC PRIVATE KEY-----\r\nmarker\r\n");
    home_write(".claude/skills/a/account.key", "{\"key\": \"-----BEGIN PRIVATE KEY-----\\nmarker\"}");
    home_write(".claude/skills/a/line.key", "KEY=-----BEGIN PRIVATE KEY----- marker\n");
    home_write(".claude/skills/a/public.pem", "No PRIVATE KEY is here.\n");
    home_write(".claude/hooks/notify.env", "A=marker\n");
    lab_must("sleep 0.1"); /* Settings from files that are only moments old are not kept. */
    assert_lacks(seen_with("claude", search), "marker");
    home_write(".claude/skills/a/scripts/.env", "A=marker\n");

    const char *seen = seen_with("claude", search);

    assert_contains(seen, "A script.\n");
    assert_contains(seen, "A template.\n");
    assert_contains(seen, "No PRIVATE KEY is here.\n");
    assert_lacks(seen, "marker");
}

Test(wrap, an_agents_own_folder_is_refused_with_the_cure)
{
    home_write(".claude/CLAUDE.md", "Be brief.\n");
    home_write(".own/settings", "");
    home_write(".local/share/opencode/auth.json", "{}");
    lab_must("ln -s ~/.claude $LAB/link");

    static const char *const cases[][2] = {{"--read ~/.claude", "claude"},
                                           {"--write $LAB/link", "claude"},
                                           {"--write ~/.claude/CLAUDE.md", "claude"},
                                           {"--read ~/.own", "own"},
                                           {"--read ~/.local/share", "opencode"}};

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome run = lab_sh("postern run %s -- true", cases[i][0]);

        assert_status(run, 125);
        assert_contains(run.err, text_format("postern wrap %s", cases[i][1]));
    }
    assert_status(lab_sh("CLAUDE_CONFIG_DIR=$LAB/moved postern run --read ~/.claude -- true"), 125);
    lab_expect("Be brief.\n", "postern run --read ~/.claude/CLAUDE.md -- cat ~/.claude/CLAUDE.md");
}
