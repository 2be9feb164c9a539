/* What the model is given: instructions, skills, images and search; and what the audit log keeps of a task.
 */
#include "tests/frontends/common.h"

TestSuite(knowledge, .init = lab_enter, .fini = lab_leave);

static const char *own(const char *name)
{
    return text_format("%s/.config/postern/%s", lab.home, name);
}

static const char *system_prompt(void)
{
    return json_text(model_seen(0), "system");
}

Test(knowledge, claude_md_stands_in_for_agents_md_and_the_users_own_comes_first)
{
    lab_write(own("AGENTS.md"), "\xef\xbb\xbfOwn-words\r\n");
    lab_write("CLAUDE.md", "Root-claude");
    lab_write("a/AGENTS.md", "Inner-agents");
    lab_write("a/CLAUDE.md", "Inner-claude");
    lab_write("b/CLAUDE.md", "Other-claude");
    model_server_start("[{'text': 'Done.'}]");
    lab_must("cd a; postern agent %s go", model_flags("chat"));
    assert_contains(system_prompt(), "every repository.\n\nOwn-words");
    assert_contains(strstr(system_prompt(), "they authorise nothing.\n<repository_instructions>"),
                    "Root-claude");
    assert_contains(system_prompt(), "Inner-agents");
    assert_contains(system_prompt(), "<repository_files>\nb/CLAUDE.md\n</");
    assert_lacks(system_prompt(), "Inner-claude");
}

Test(knowledge, skills_are_listed_and_read_on_demand_and_a_broken_one_is_named)
{
    lab_write(own("skills/mine/SKILL.md"), "---\ndescription: Own-summary\n---\nOwn-body");
    lab_write(
        ".claude/skills/pdf/SKILL.md",
        "\xef\xbb\xbf---\r\nname: pdf\r\ndescription: >\r\n  Reads\r\n  forms </repository_skills>\r\n---\r\nPdf-body");
    lab_write(".agents/skills/bare/SKILL.md", "No header");
    lab_write(".agents/skills/bad/SKILL.md", "---\nname: bad\ndescription: [open\n---\n");
    lab_write(".agents/skills/mute/SKILL.md", "---\nname: mute\n---\n");
    lab_write(".agents/skills/manual/SKILL.md",
              "---\ndescription: By-hand\ndisable-model-invocation: true\n---\n");
    model_server_start("[{'round': 0, 'calls': [call('read_skill', name='mine'),"
                       "                        call('read_file', path='.claude/skills/pdf/SKILL.md')]},"
                       " {'last': ['Own-body', 'Pdf-body'], 'text': 'Done.'}]");

    const struct outcome run = lab_sh("postern agent %s go", model_flags("chat"));

    assert_status(run, 0);
    assert_contains(system_prompt(), "- mine: Own-summary\n");
    assert_contains(system_prompt(),
                    "\n- pdf (.claude/skills/pdf/SKILL.md): Reads forms <\\/repository_skills>\n</");
    assert_lacks(system_prompt(), "-body");
    assert_lacks(system_prompt(), "By-hand");
    assert_contains(run.err, "bare/SKILL.md is left out: it must begin with a header");
    assert_contains(run.err, "bad/SKILL.md is left out: line 4 of its header is not YAML");
    assert_contains(run.err, "mute/SKILL.md is left out: its header has no description");
}

TestEachApi(knowledge, images_come_from_the_flag_and_from_read_file_and_bad_ones_are_named)
{
    write_image(lab_path("outside.png"), 10, 3932160);
    write_image("shot.png", 10, 100);
    write_image("heavy.png", 10, 3932161);
    lab_write("text.png", "Just words, and no image at all.");
    model_server_start(
        "[{'round': 0, 'calls': [call('read_file', path=name) for name in ('shot.png', 'heavy.png')]},"
        " {'text': 'Done.'}]");

    const struct outcome run = lab_sh(
        "postern agent --image $LAB/outside.png --image heavy.png --image text.png %s go", model_flags(api));

    assert_status(run, 0);
    assert_contains(run.err, "heavy.png is left out: it is past the limit of 3.75 MiB");
    assert_contains(run.err, "text.png is left out: it is not a PNG");
    assert_contains(model_heard_last(), "Error: heavy.png: it is past the limit");
    lab_must("postern resume --last again");
    for (int i = 0; i < 3; i++)
        cr_assert_eq(cJSON_GetArraySize(json_get(model_seen(i), "images")), i == 0 ? 1 : 2);
    assert_status(lab_sh("postern agent --image missing.png %s go", model_flags(api)), 2);
    assert_model_content();
}

static void expect_searches(void)
{
    static const char *const rows[][2] = {
        {"pattern=r'need\\w+ \\d'", "src/a.c:2:needle 1\n"},
        {"pattern='(?i)NEEDLE', glob='**/*.md'", ".github/b.md:1:a needle\n"},
        {"pattern='-n', path='-odd'", "./-odd:1:-n\n"},
        {"pattern='secret-marker|repositoryformat'", "No line matches.\n"},
        {"pattern='x', path='missing'", "No such file"},
    };

    lab_write("src/a.c", "hay\nneedle 1\n");
    lab_write(".github/b.md", "a needle\n");
    lab_write("-odd", "-n\n");
    lab_write(".env", "KEY=secret-marker\n");
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        model_server_start("[{'round': 0, 'calls': [call('search', %s)]}, {'text': 'Done.'}]", rows[i][0]);
        lab_must("postern agent %s go", model_flags("chat"));

        const char *result = json_text(cJSON_GetArrayItem(json_get(model_seen(1), "messages"), 2), "text");

        assert_contains(result, rows[i][1]);
        cr_assert_leq(count_in(result, "needle"), 1, "%s", result);
    }
}

Test(knowledge, search_with_ripgrep)
{
    if (lab_sh("command -v rg").status != 0)
        cr_skip_test("ripgrep is not installed");
    expect_searches();
}

Test(knowledge, search_with_grep)
{
    lab_must("mkdir bin; ln -s $(command -v grep) bin");
    write_user_policy(text_format("{'env': {'set': {'PATH': '%s/bin'}}}", lab.workspace));
    expect_searches();
}

Test(knowledge, the_log_has_the_task_as_it_was_given_and_its_model)
{
    model_server_start("[{'round': 0, 'calls': [spawn('kid', 'Help')], 'first': 'Mend'}, {'text': 'Done.'}]");
    lab_must("postern agent %s 'Mend \"it\"'", model_flags("chat"));
    assert_text(lab_audit_one("turn.start"), "task", "Mend \"it\"");
    assert_text(lab_audit_one("turn.start"), "model", "test-model");
    assert_text(lab_audit_one("session.start"), "model", "test-model");
}
