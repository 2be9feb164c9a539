#include "tests/support/lab.h"

TestSuite(cli, .init = lab_enter, .fini = lab_leave);

static void expect_verdict(const char *verdict, const char *arguments)
{
    scoped_text line = text_format("%s\n", verdict);

    lab_expect(line, "postern policy explain %s | head -1", arguments);
}

static void write_user_policy(const char *text)
{
    scoped_text path = text_format("%s/.config/postern/policy.json", lab.home);

    lab_write(path, text);
}

Test(cli, every_command_has_help_with_examples)
{
    lab_must("for c in '' init check show trust explain allow deny suggest; do"
             "  postern policy $c --help | grep -q '^Examples' || exit 1; done");
}

Test(cli, layers_add_up_and_show_their_origins)
{
    write_user_policy(
        "{\"network\": {\"default\": \"deny\", \"allow\": [\"a.test\"], \"deny\": [\"b.test\"]},\n"
        "\"limits\": {\"seconds\": 5}, \"env\": {\"set\": {\"A\": \"1\"}}}");
    lab_write("p.json", "{\"network\": {\"default\": \"report\", \"allow\": [\"b.test\"],\n"
                        "\"upstream_proxy\": \"http://me:hunter2@proxy.test:3128\"}}");
    expect_verdict("deny", "c.test");
    expect_verdict("allow", "c.test --policy p.json");
    expect_verdict("deny", "b.test --policy p.json --allow b.test");
    assert_contains(lab_must("postern policy explain A.TEST."), "/.config/postern/policy.json:1");

    const char *shown =
        lab_must("postern policy show --json --policy p.json --timeout 9 --env A=2 --read sub/../x");

    assert_contains(shown, "{\"key\":\"network.default\",\"value\":\"report\",\"origin\":\"p.json:1\"}");
    assert_contains(shown, "{\"key\":\"limits.seconds\",\"value\":\"9\",\"origin\":\"--timeout\"}");
    assert_contains(shown, "\"value\":\"A=2\"");
    assert_contains(shown, "/x\",\"origin\":\"--read\"");
    assert_lacks(shown, "A=1");
    assert_lacks(shown, "hunter2");
}

Test(cli, check_lists_every_fault_and_exits_with_2)
{
    lab_write("bad.json", "{\"network\": {\"alow\": [],\n\"deny\": [\"http://a.test\"]}, \"\\u001b[2J\": 1}");

    const struct outcome bad = lab_sh("postern policy check bad.json");
    const struct outcome wide = lab_sh("postern policy check --allow '*' --allow localhost:5432");

    assert_status(bad, 2);
    assert_contains(bad.err, "bad.json:1:14: network: unknown key \"alow\"; did you mean \"allow\"?");
    assert_contains(bad.err, "bad.json:2:10: network.deny");
    assert_lacks(bad.err, "\x1b");
    lab_expect("3\n", "postern policy check bad.json --json | grep -c '\"level\":\"fault\"'");
    assert_status(wide, 0);
    assert_contains(wide.err, "very wide");
    assert_contains(wide.err, "--host-port 5432");
}

Test(cli, a_bad_policy_or_flag_stops_a_run)
{
    static const char *const rows[][2] = {
        {"--policy missing.json", "missing.json: can't be read"},
        {"--policy empty.json", "empty.json: the file is empty"},
        {"--policy fifo", "fifo: the file is empty"},
        {"--policy .", "Is a directory"},
        {"--allow https://a.test/", "--allow: \"https://a.test/\": a URL"},
        {"--host-port 70000", "--host-port: must be a whole number"},
        {"--env =x", "--env: "},
    };

    lab_must("echo '// nothing' >empty.json; mkfifo fifo");
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        const struct outcome outcome = lab_sh("postern run %s -- touch ran", rows[i][0]);

        assert_status(outcome, 125);
        assert_contains(outcome.err, rows[i][1]);
    }
    cr_assert_not(lab_exists("ran"));
    lab_must("echo {} | postern run --policy /dev/stdin -- touch ran");
    cr_assert(lab_exists("ran"));
}

Test(cli, limits_hold_just_past_their_edge)
{
    lab_must(
        "{ printf {}; head -c 16777214 /dev/zero | tr '\\0' ' '; } >big.json && postern policy check big.json");
    assert_contains(lab_sh("echo >>big.json; postern policy check big.json").err, "limit of 16 MiB");
    assert_contains(lab_sh("postern policy check /dev/zero").err, "limit of 16 MiB");
    for (int depth = 64; depth <= 65; depth++) {
        const struct outcome outcome = lab_sh(
            "{ printf '[%%.0s' $(seq %d); printf ']%%.0s' $(seq %d); } | postern policy check /dev/stdin",
            depth, depth);

        assert_contains(outcome.err, depth == 64 ? "must be an object" : "limit of 64");
    }
}

Test(cli, the_workspace_loosens_only_while_its_hash_is_pinned)
{
    lab_write(".postern/policy.json", "{\"network\": {\"allow\": [\"a.test\"], \"deny\": [\"b.test\"]},"
                                      "\"approvals\": {\"hooks\": [{\"command\": [\"/bin/review\"]}]},"
                                      "\"agent\": {\"base_url\": \"http://model.test/v1\"}}");
    expect_verdict("ask", "a.test");
    expect_verdict("deny", "b.test");

    const struct outcome before = lab_sh("postern policy show");

    assert_lacks(before.out, "model.test");
    assert_contains(before.err, "ignored: network.allow, approvals.hooks, agent.base_url");

    const char *shown = lab_must("postern policy trust");

    assert_contains(shown, "a.test");
    assert_contains(shown, "/bin/review");
    assert_contains(shown, "model.test");
    assert_lacks(shown, "b.test");
    expect_verdict("allow", "a.test");
    lab_must("mkdir $LAB/copy && cp -r .postern $LAB/copy");
    expect_verdict("ask", "a.test -C $LAB/copy");
    lab_must("echo >>.postern/policy.json");
    expect_verdict("ask", "a.test");
    lab_must("postern policy trust && postern policy trust --revoke");
    expect_verdict("ask", "a.test");
}

Test(cli, trust_asks_on_a_terminal)
{
    lab_write(".postern/policy.json", "{\"network\": {\"allow\": [\"a.test\"]}}");
    terminal_start("postern policy trust; echo first=$?; postern policy trust >/dev/null; echo second=$?");
    terminal_wait_for("Trust it?");
    terminal_keys("Enter");
    terminal_wait_for("first=1\nTrust it?");
    expect_verdict("ask", "a.test");
    terminal_keys("y Enter");
    terminal_wait_for("second=0");
    expect_verdict("allow", "a.test");
}

Test(cli, the_workspace_file_is_read_through_no_link)
{
    lab_must("echo '{\"private-words\": 1}' >$LAB/policy.json; ln -s $LAB .postern");

    const struct outcome linked = lab_sh("postern policy check");

    assert_status(linked, 2);
    assert_contains(linked.err, "through no link");
    assert_lacks(linked.err, "private-words");
    assert_contains(
        lab_sh("rm .postern; mkdir .postern; mkfifo .postern/policy.json; postern policy check").err,
        "must be a plain file");
    lab_must("rm -r .postern; ln -s nowhere .postern; postern policy check");
}

Test(cli, grants_hold_for_their_workspace_or_everywhere)
{
    lab_must(
        "mkdir $LAB/other; postern policy allow a.test; postern policy allow 10.1.2.3 --private --everywhere");
    expect_verdict("allow", "a.test");
    expect_verdict("ask", "a.test -C $LAB/other");
    expect_verdict("allow", "10.1.2.3 -C $LAB/other");
    lab_must("postern policy deny A.test");
    expect_verdict("deny", "a.test");
    assert_contains(lab_sh("postern policy allow a.test:22").err, "can never match");
    lab_must("postern policy allow a.test");
    expect_verdict("allow", "a.test");
    cr_assert_eq(lab_sh("postern policy allow http://a.test").status, 2);
    cr_assert_not(lab_exists(".postern"));
}

Test(cli, concurrent_and_killed_writers_lose_no_grant)
{
    lab_must("for i in $(seq 30); do postern policy allow kept$i.test &"
             "  timeout -s KILL 0.00$i postern policy allow killed$i.test & done; wait");
    lab_expect("30\n", "postern policy show | grep -c kept");
}

Test(cli, stored_formats_of_version_1_open_and_damage_fails_closed)
{
    lab_must(
        "mkdir -p %s/grants %s/trust .postern; cp $SOURCE/tests/samples/policy-1.json .postern/policy.json;"
        "cp $SOURCE/tests/samples/grants-1.json %s/grants/everywhere.json;"
        "cp $SOURCE/tests/samples/trust-1.json %s/trust/$(printf %%s $PWD | sha256sum | cut -c1-32).json",
        lab.state, lab.state, lab.state, lab.state);
    assert_contains(lab_must("postern policy show"), "grant g0123456789ab (everywhere)");
    expect_verdict("allow", "docs.example.com");
    lab_must("truncate -s 100 %s/grants/everywhere.json", lab.state);
    assert_contains(lab_sh("postern policy explain a.test").err, "everywhere.json is damaged");
    cr_assert_eq(lab_sh("postern policy allow a.test --everywhere").status, 1);
    lab_expect("100\n", "wc -c <%s/grants/everywhere.json", lab.state);
}

Test(cli, init_offers_the_registries_of_the_user_and_not_of_the_repository)
{
    lab_start_hosts();
    lab_must(
        "echo registry=https://me:hunter2@npm.private.test:8443/a/ >~/.npmrc;"
        "echo @corp:registry=http://localhost:4873/ >>~/.npmrc; echo registry=https://planted.test/ >.npmrc;"
        "mkdir bin; printf '#!/bin/sh\\ntouch %s/ran\\n' >bin/npm; chmod +x bin/npm",
        lab.workspace);
    lab_must("PATH=$PWD/bin:bin:$PATH PIP_INDEX_URL=https://pip.test/simple GOPROXY=https://go.test,direct "
             "postern policy init");

    const char *written = lab_read(".postern/policy.json");

    assert_contains(written, "\"npm.private.test:8443\", \"private\": true");
    assert_contains(written, "\"host_ports\": [4873]");
    if (lab_sh("command -v pip3").status == 0)
        assert_contains(written, "pip.test:443");
    if (lab_sh("command -v go").status == 0)
        assert_contains(written, "go.test:443");
    assert_lacks(written, "planted");
    assert_lacks(written, "hunter2");
    cr_assert_not(lab_exists("ran"));
    cr_assert_str_empty(lab_sh("postern policy check").err);
    expect_verdict("allow", "npm.private.test:8443");
    cr_assert_eq(lab_sh("postern policy init").status, 1);
    cr_assert_str_eq(lab_read(".postern/policy.json"), written);
}

/* rustup keeps its toolchains in the home of whoever runs the tests, so the scratch user borrows one. */
static void need_cargo(void)
{
    lab_root_sh("mkdir $LAB/rust; mount --bind \"$(HOME=%s PATH=%s rustc --print sysroot)\" $LAB/rust",
                getenv("HOME"), getenv("PATH"));
    lab_setenv("PATH", lab_must("printf %%s \"$LAB/rust/bin:$PATH\""));
    if (lab_sh("cargo info --help").status != 0)
        cr_skip_test("cargo 1.82 or later is not installed");
}

static const char *cargo_rules(void)
{
    return lab_must("rm -rf .postern; postern policy init >/dev/null;"
                    "postern policy show --json | jq -r 'select(.reason == \"cargo registry\").value'");
}

Test(cli, init_asks_cargo_for_its_built_in_registry_or_its_mirrors)
{
    need_cargo();
    lab_write(".cargo/config.toml", "[registries.planted]\nindex = \"sparse+https://planted.test/\"\n");

    const char *built_in = cargo_rules();

    cr_assert(text_ends_with(built_in, ":443\n") && strchr(built_in, '\n')[1] == '\0', "%s", built_in);
    assert_lacks(built_in, "planted");
    lab_must(
        "cache=$(CARGO_LOG=debug cargo info --offline --registry crates-io x 2>&1 |"
        "  sed -n 's,.*cache_path=\"\\(.*\\)/.cache/.*,\\1,p' | head -1);"
        "test -n \"$cache\" && mkdir -p $cache && echo '{\"dl\": \"https://files.test/c\"}' >$cache/config.json");
    assert_contains(cargo_rules(), "\nfiles.test:443\n");
    lab_write("../.cargo/config.toml", "[source.crates-io]\nreplace-with = \"mirror\"\n"
                                       "[source.mirror]\nregistry = \"sparse+https://mirror.test:8443/i/\"\n"
                                       "[registries.own]\nindex = \"sparse+http://own.test/\"\n");
    cr_assert_str_eq(cargo_rules(), "mirror.test:8443\nown.test:80\n");
}

Test(cli, init_asks_about_each_registry_on_a_terminal)
{
    lab_write(lab_path("tools/go"), "#!/bin/sh\necho https://kept.test,https://refused.test,direct\n");
    terminal_start("p=$(command -v postern); PATH=$LAB/tools $p policy init; echo status=$?");
    terminal_wait_for("Allow kept.test:443 (Go)?");
    terminal_keys("y Enter");
    terminal_wait_for("Allow refused.test:443 (Go)?");
    terminal_keys("Enter");
    terminal_wait_for("status=0");
    expect_verdict("allow", "kept.test");
    expect_verdict("ask", "refused.test");
}

Test(cli, an_untrusted_workspace_cannot_lengthen_the_time_of_a_tool_call)
{
    lab_write(".postern/policy.json", "{\"limits\": {\"seconds\": 601}}");
    assert_lacks(lab_must("postern policy show"), "limits.seconds");
    assert_contains(lab_must("postern policy trust"), "limits.seconds");
    assert_contains(lab_must("postern policy show"), "limits.seconds");
    lab_write(".postern/policy.json", "{\"limits\": {\"seconds\": 600}}");
    assert_contains(lab_must("postern policy show"), "limits.seconds");
}

Test(cli, an_untrusted_workspace_cannot_shrink_the_undo_store)
{
    lab_write(".postern/policy.json", "{\"limits\": {\"undo_mb\": 1}}");
    assert_lacks(lab_must("postern policy show"), "limits.undo_mb");
    assert_contains(lab_must("postern policy trust"), "limits.undo_mb");
    assert_contains(lab_must("postern policy show"), "limits.undo_mb");
}

Test(cli, repeated_rules_cost_no_memory)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the sanitizer needs more address space than the limit that this test sets");
#endif
    lab_must(
        "mkdir .postern; { echo '{\"network\": {\"deny\": ['; yes '\"a\",' | head -1000000; echo ']}}'; }"
        " >.postern/policy.json");
    lab_expect("1\n", "ulimit -v 100000; postern policy show | grep -c network.deny");
}
