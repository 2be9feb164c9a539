#include "policy/command.h"
#include "tests/policy/helpers.h"

static struct decision decide_script(const struct policy *policy, const struct grants *grants,
                                     const char *text)
{
    scoped_json listed = command_rules_to_json(policy);

    return decide_command(policy, grants, text, script_match(listed, text));
}

static const char rules[] = "{\"commands\": [{\"prefix\": [\"git\"], \"decision\": \"allow\"},"
                            "{\"prefix\": [\"git\", \"push\"], \"decision\": \"deny\"},"
                            "{\"prefix\": [\"npm\", \"publish\"], \"decision\": \"ask\"}]}";

static void expect_each(const char *expected, const char *const *scripts)
{
    const struct policy *policy = policy_of(rules);

    for (; *scripts; scripts++)
        cr_expect_str_eq(summary_of(decide_script(policy, NULL, *scripts)), expected, "%s", *scripts);
}

Test(command, splits_into_unquoted_words)
{
    struct script script;

    script_split("A=1 2>&1 grep -r 'a b' \"c\\\"d\" e\\ f >out | wc -l # x; y\nif true; then ls; fi",
                 &script);
    cr_assert_eq(script.count, 4);
    cr_assert_not(script.opaque);
    cr_assert_str_eq(keep(strings_join(&script.commands[0].words, "|")), "grep|-r|a b|c\"d|e f");
    cr_assert_str_eq(keep(strings_join(&script.commands[1].words, "|")), "wc|-l");
    cr_assert_str_eq(script.commands[3].words.items[0], "ls");
    script_free(&script);
}

Test(command, finds_a_command_wherever_it_stands)
{
    expect_each("deny rule", (const char *[]){"git push",
                                              "git  push origin main",
                                              "git status && git push",
                                              "a; b || git push &",
                                              "a |\n git push",
                                              "(cd x; git push)",
                                              "{ git push; }",
                                              "X=1 Y='a b' git push",
                                              ">log git 2>&1 push",
                                              "/usr/bin/git push",
                                              "'git' pu\"sh\"",
                                              "g\\it \\\n push",
                                              "echo $(git push)",
                                              "echo \"a `git push`\"",
                                              "cat <(git push)",
                                              "x=$(git push)",
                                              "if ! git push; then :; fi",
                                              "for a in 1; do git push; done",
                                              "f() { git push; }",
                                              "env A=1 timeout 5 git push",
                                              "sh -c 'git push'",
                                              "sudo bash -o pipefail -lc \"git push\"",
                                              "eval git push",
                                              "cat <<E\ntext\nE\ngit push",
                                              "echo a#b; git push",
                                              "git push\r\n",
                                              "case a in a) git push;; esac",
                                              "npm publish; git push",
                                              "git push; echo '",
                                              "git &>x push",
                                              "find . -exec sh -c true ';' -exec sh -c 'git push' ';'",
                                              "for a do git push; done",
                                              "taskset 1 strace -f git push",
                                              NULL});
}

Test(command, words_that_are_only_text_match_nothing)
{
    expect_each("allow default",
                (const char *[]){"", "echo git push", "echo 'git push'", "# git push",
                                 "cat <<'E'\ngit push\n$(x)\nE", "cat <<-E\n\tgit push\n\tE\n", "gitk push",
                                 "env A=1 echo 'git push'", "echo $HOME git push", "[ -f git ] && echo push",
                                 NULL});
    expect_each("allow rule",
                (const char *[]){"git status", "git pushy", "git commit -m \"push $X\"", "git", NULL});
}

Test(command, what_cannot_be_split_is_asked_about_and_never_allowed_by_a_rule)
{
    expect_each("ask rule",
                (const char *[]){"npm publish", "g=git; $g push", "p=push; git $p", "echo 'git push",
                                 "git -C x push", "echo git push | sh", "cat <<E\n$(git push)\nE",
                                 "echo ${x:-$(git push)}", "{git,push}", "echo push | xargs git",
                                 "env -S 'git push'", "flock f -c 'git push'", "nice su -c 'git push'",
                                 "/bin/watch 'git push'", "echo a\r#; git push", "function f { git push; }",
                                 "((1<<2))\ngit push\n2", NULL});
    expect_each("allow default", (const char *[]){"git status; echo '", "git log | sh", NULL});
}

Test(command, deep_nesting_is_cut_short)
{
    static const char *const openers[] = {"$(", "(", "eval ", "\"$(", "<("};

    for (size_t i = 0; i < ARRAY_COUNT(openers); i++) {
        scoped_buffer script = {0};

        for (int depth = 0; depth < 20000; depth++)
            buffer_add(&script, openers[i]);
        buffer_add(&script, "git push");
        expect_each("ask rule", (const char *[]){script.data, NULL});
    }
}

Test(command, a_grant_is_for_one_script_and_never_lifts_a_deny)
{
    const struct policy *policy = policy_of(rules);
    scoped_grants grants = {0};

    add_grant(&grants, GRANT_COMMAND, true, "npm publish");
    add_grant(&grants, GRANT_COMMAND, true, "git push");
    add_grant(&grants, GRANT_PERMISSION, true, "npm publish x");
    cr_assert_str_eq(summary_of(decide_script(policy, &grants, "npm publish")), "allow grant");
    cr_assert_str_eq(summary_of(decide_script(policy, &grants, "npm publish x")), "ask rule");
    cr_assert_str_eq(summary_of(decide_script(policy, &grants, "git push")), "deny rule");
    add_grant(&grants, GRANT_COMMAND, false, "npm publish");
    cr_assert_str_eq(summary_of(decide_script(policy, &grants, "npm publish")), "deny grant");
}
