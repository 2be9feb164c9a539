#include "tests/support/lab.h"

static void enter_and_install(void)
{
    lab_enter();
    lab_must("$SOURCE/packaging/install $BUILD $LAB/root /opt/postern");
}

TestSuite(install, .init = enter_and_install, .fini = lab_leave);

#define PREFIX "$LAB/root/opt/postern"

Test(install, uses_its_own_helpers_and_uninstalls_wholly)
{
    lab_start_hosts();
    lab_expect("hello\n", PREFIX "/bin/postern run --allow allowed.test -- curl -s allowed.test/hello");
    lab_must("grep -q '\"/opt/postern/libexec/postern/' " PREFIX "/share/postern/apparmor");
    lab_must("grep -q 'postern.*1' " PREFIX "/share/man/man1/postern.1");

    const struct outcome without =
        lab_sh("rm " PREFIX "/libexec/postern/postern-sandbox; " PREFIX "/bin/postern run -- true");

    assert_status(without, 125);
    assert_contains(without.err, "postern-sandbox");
    lab_expect("", "$SOURCE/packaging/uninstall $LAB/root /opt/postern && find $LAB/root ! -type d");
}

Test(install, shows_and_undoes_a_change)
{
    lab_write("notes", "before\n");
    lab_expect("after\n", PREFIX "/bin/postern run -- sh -c 'echo after >notes' && cat notes");
    assert_contains(lab_must(PREFIX "/bin/postern changes diff --last"), "-before\n+after\n");
    lab_expect("before\n", PREFIX "/bin/postern undo && cat notes");
    assert_contains(lab_must(PREFIX "/bin/postern audit show --last --event file.changes"), "modified notes");
    lab_must(PREFIX "/bin/postern run -- mv notes moved && " PREFIX "/bin/postern undo");
    lab_expect("before\n", PREFIX "/bin/postern redo && cat moved");
}

/* Links the build's objects again as `make deb` does, and packages them in $LAB/build. */
static void make_deb(void)
{
    if (lab_sh("command -v dpkg-shlibdeps").status != 0)
        cr_skip_test("dpkg-dev is not installed");
    if (lab_sh("nm $BUILD/bin/postern | grep -q __asan_init").status == 0)
        cr_skip_test("a build with sanitizers is never packaged");
    lab_must(
        "mkdir $LAB/build && cd $BUILD && cp -R --preserve=timestamps generated objects archives man $LAB/build &&"
        "export TMPDIR=$LAB && make -s -C $SOURCE BUILD=$LAB/build SHARED=1 programs &&"
        "$SOURCE/packaging/make-deb $LAB/build 1");
}

Test(install, the_deb_loads_its_libraries_and_depends_on_them)
{
    static const struct {
        const char *package, *symbol;
    } libraries[] = {
        {"libuv1", "uv_run"},
        {"libidn2-", "idn2_strerror"},
        {"libunistring", "u8_casecmp"},
        {"libnettle", "nettle_base16_encode_update"},
        {"libcsv3", "csv_parse"},
        {"libnl-3-", "nl_connect"},
        {"libnl-route-3-", "rtnl_route_add"},
        {"libnftnl", "nftnl_rule_alloc"},
        {"libcap-ng0", "capng_apply"},
        {"libcjson1", "cJSON_Delete"},
        {"libcurl", "curl_easy_init"},
        {"libssl", "SSL_new"},
    };

    make_deb();

    const char *depends = lab_must("dpkg-deb --field $LAB/build/*.deb Depends");
    const char *imported = lab_must("dpkg-deb --extract $LAB/build/*.deb $LAB/deb && cd $LAB/deb/usr &&"
                                    "nm -D --undefined-only --just-symbols bin/postern libexec/postern/*");
    /* The packaged programs are stripped, so a linked-in copy shows only in those that they were made from.
     */
    const char *defined = lab_must("cd $LAB/build && nm --defined-only bin/postern libexec/postern/*");

    for (size_t i = 0; i < ARRAY_COUNT(libraries); i++) {
        assert_contains(depends, libraries[i].package);
        assert_contains(imported, libraries[i].symbol);
        assert_lacks(defined, text_format(" %s\n", libraries[i].symbol));
    }
    assert_contains(depends, ", libgit2-"); /* It is loaded with dlopen. */
    if (strstr(defined, " llhttp_execute\n"))
        assert_contains(lab_must("dpkg-deb --field $LAB/build/*.deb Static-Built-Using"), " (= ");
    assert_contains(lab_must("dpkg-deb --contents $LAB/build/*.deb"), "/libexec/postern/postern-workspace\n");
    lab_expect("hello\n", "$LAB/deb/usr/bin/postern run -- echo hello");
}

static void check_completion(void)
{
    static const char *const cases[][2] = {
        {"'postern aud' Tab sh Tab --dec Tab de Tab", "postern audit show --decision deny"},
        {"'postern audit pr' Tab --ol Tab", "postern audit prune --older-than"},
        {"'postern approvals de' Tab", "postern approvals deny"},
        {"'postern und' Tab --un Tab", "postern undo --until"},
        {"'postern cha' Tab li Tab --ca Tab", "postern changes list --call"},
        {"'postern wr' Tab --sta Tab gem Tab", "postern wrap --staged gemini"},
        {"'postern agent --eff' Tab xh Tab", "postern agent --effort xhigh"},
        {"'postern exe' Tab 2 Tab", "postern exec 20260101-000000-01234567"},
    };

    lab_must("mkdir -p %s/sessions/20260101-000000-01234567", lab.state);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        terminal_keys(text_format("C-u %s", cases[i][0]));
        terminal_wait_for(cases[i][1]);
    }
}

Test(install, bash_completes_commands_options_and_values)
{
    terminal_start(". " PREFIX "/share/bash-completion/completions/postern");
    check_completion();
}

Test(install, zsh_completes_commands_options_and_values)
{
    if (lab_sh("command -v zsh").status != 0)
        cr_skip_test("zsh is not installed");
    /* The leak checker stops its own process to look at it, and never returns from that below zsh's widgets.
     */
    lab_write(text_format("%s/.zshrc", lab.home),
              "export ASAN_OPTIONS=detect_leaks=0; fpath+=(" PREFIX
              "/share/zsh/site-functions); autoload -U compinit; compinit -u; PS1='zsh> '\n");
    terminal_start("zsh");
    terminal_wait_for("zsh>");
    check_completion();
}
