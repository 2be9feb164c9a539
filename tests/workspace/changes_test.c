#include "common/landlock.h"
#include "tests/workspace/trees.h"

TestSuite(changes, .init = lab_enter, .fini = lab_leave);

static const char *const WAYS[] = {"", "--staged"};

/* Leaves the workspace as it was before the script, and returns what the script made of it. */
static const char *change_and_take_back(const char *way, const char *script)
{
    const char *seen = tree_change(way, text_format("%s && %s", script, TREE_LISTING));

    lab_must(
        "postern changes diff --last >../patch && postern changes diff --last --raw >../raw && postern undo --last");
    return seen;
}

Test(changes, list_names_each_kind)
{
    lab_must("%s", TREE_FILES);
    inside_must("echo 1 >>edit; rm remove; mv moved renamed; mkdir hollow; touch made crlf; echo x >.envrc; "
                "touch brief; rm brief; git add made");
    lab_expect("modified     edit\ncreated      hollow/\ncreated      made\ndeleted      remove\n"
               "renamed      moved/a -> renamed/a\nquarantined  .envrc\n",
               "postern changes list --last");

    const char *rows = lab_must("postern changes list --last --json");

    assert_contains(rows, "\"path\":\"renamed/a\",\"change\":\"renamed\",\"from\":\"moved/a\"");
    assert_contains(rows, "\"path\":\".git/index\",\"change\":\"modified\"");
    assert_contains(rows, "\"path\":\".envrc\",\"change\":\"quarantined\"");
}

Test(changes, the_audit_log_has_paths_by_kind_and_counts_where_it_is_cut)
{
    inside_must("echo 1 >>README; seq 150 | xargs touch; echo x >.envrc");

    const cJSON *record = lab_audit_one("file.changes");

    assert_text(json_text(record, "call"), json_text(lab_audit_one("call.start"), "call"));
    assert_text(json_print(json_get(record, "modified")), "[\"README\"]");
    assert_text(json_print(json_get(record, "quarantined")), "[\".envrc\"]");
    cr_assert_eq(json_integer(record, "created_count", 0), 150);
    cr_assert_lt(cJSON_GetArraySize(json_get(record, "created")), 150);
    inside_must("cat README");
    cr_assert_eq(cJSON_GetArraySize(lab_audit("file.changes")), 0);
    assert_contains(lab_sh("postern changes list --last").err, "no changes");
}

Test(changes, the_diff_is_one_that_git_applies)
{
    lab_must("%s", TREE_FILES);
    for (size_t i = 0; i < ARRAY_COUNT(WAYS); i++) {
        const char *seen = change_and_take_back(WAYS[i], text_format("%s && chmod +x renamed/a", TREE_EDITS));

        assert_contains(lab_read("../patch"),
                        "--- a/edit\n+++ b/edit\n@@ -4,7 +4,7 @@\n 4\n 5\n 6\n-7\n+seven\n");
        assert_contains(lab_read("../patch"), "rename from moved/a\nrename to renamed/a\n");
        lab_must("git apply ../patch");
        assert_text(tree_listing(), seen);
        lab_must("git reset -q --hard && git clean -qfd");
    }
}

Test(changes, hostile_names_and_content_stay_text)
{
    static const char script[] =
        "printf 'a\\033[2Jb\\n' >\"$(printf 'x\\033[1m')\" && printf 'a\\0b\\n\\0' >binary && "
        "printf 'diff --git a/x b/x\\n-- a/x\\n' >\"$(printf 'y\\ndeleted      README')\" && printf 'c\\rd\\302\\233' >./-";

    for (size_t i = 0; i < ARRAY_COUNT(WAYS); i++) {
        const char *seen = change_and_take_back(WAYS[i], script);
        const struct outcome shown = lab_sh("postern changes diff --last && postern changes list --last");

        cr_assert_null(strpbrk(shown.out, "\033\r\233"), "%s", shown.out);
        assert_lacks(shown.out, "\ndeleted      README");
        assert_contains(shown.out, "Binary files /dev/null and b/binary differ");
        assert_contains(shown.err, "--raw");
        assert_contains(lab_must("postern changes diff --last --json"),
                        "\"path\":\"binary\",\"change\":\"add\"");
        lab_must(
            "postern changes list --last --json | python3 -m json.tool --json-lines && git apply ../raw");
        assert_text(tree_listing(), seen);
        lab_must("git clean -qfd");
    }
}

Test(changes, the_diff_shows_a_session_as_it_was_after_later_ones)
{
    inside_must("echo one >README");

    const char *session = lab_last_session(), *diff = lab_must("postern changes diff --last");

    assert_contains(diff, "+one\n");
    inside_must("echo two >README");
    lab_expect(diff, "postern changes diff %s", session);
    lab_write("README", "mine\n");

    const struct outcome outcome = lab_sh("postern changes diff --last");

    assert_lacks(outcome.out, "mine");
    assert_contains(outcome.err, "not shown: README: it has changed since");
    assert_status(outcome, 1);
}

Test(changes, the_users_own_writes_during_a_call_are_not_listed)
{
    struct process *call = inside_start("", "touch before; read go; touch after");

    lab_write("mine", "mine\n");
    process_send(call, "go\n");
    process_finish(call);
    lab_expect("created      after\ncreated      before\n", "postern changes list --last");
    lab_expect("README\nmine\n", "postern undo && LC_ALL=C ls");
}

Test(changes, a_link_is_shown_and_not_followed)
{
    lab_write("../private", "sesame\n");
    for (size_t i = 0; i < ARRAY_COUNT(WAYS); i++) {
        change_and_take_back(WAYS[i], "ln -sf ../private README");
        assert_contains(lab_read("../patch"), "+../private\n");
        assert_lacks(lab_read("../patch"), "sesame");
    }
}

Test(changes, the_survey_and_the_review_run_under_landlock)
{
    static const char *const commands[][2] = {{"run -- touch new", "survey"}, {"undo", "review"}};

    if (!landlock_probe() || lab_sh("command -v strace").status != 0)
        cr_skip_test("it needs Landlock and strace");
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
        lab_must(
            "ASAN_OPTIONS=detect_leaks=0 strace -ff -o $LAB/trace%zu -e trace=execve,execveat,landlock_restrict_self postern %s",
            i, commands[i][0]);
        lab_must(
            "grep -E '^landlock_restrict_self.* = 0$' $(grep -l '^execve.*\"%s\"' $LAB/trace%zu.*) </dev/null",
            commands[i][1], i);
    }
}
