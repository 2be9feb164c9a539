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
        {"a", "{\"version\": 1, \"command\": [\"own\"], \"logins\": [{\"file\": \"x\"}]}", "each has either"},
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
    lab_expect("Be brief.\n", "postern run --read ~/.claude/CLAUDE.md -- cat ~/.claude/CLAUDE.md");
}
