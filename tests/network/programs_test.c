/* Real programs on real input. */
#include "tests/network/world.h"

TestSuite(programs, .init = world_enter, .fini = lab_leave);

Test(programs, git_clones_this_project_and_it_builds)
{
    lab_must(
        "mkdir $LAB/project && cd $LAB/project && (cd $SOURCE && tar c --exclude=./build --exclude=./.git .)"
        " | tar x && git init -q && git add -A && "
        "git -c user.name=a -c user.email=a@example.com commit -qm all && "
        "git clone -q --bare . $LAB/www/postern.git && git -C $LAB/www/postern.git repack -qad");

    struct process *run = lab_start(
        "exec postern run --allow allowed.test -- sh -ec 'git clone -q http://denied.test/postern.git other || true;"
        "git -c http.sslCAInfo=$PWD/ca.pem clone -q https://allowed.test/postern.git; cd postern;"
        "make -j2 CFLAGS=-O0 build/bin/postern | stdbuf -oL cut -c-9; build/bin/postern run --help'");

    while (process_line(run)) /* Each line of make's shows that the build has not hung. */
        continue;

    const struct outcome outcome = process_finish(run);

    assert_status(outcome, 0);
    assert_contains(outcome.out, "Usage: postern run");
    assert_contains(outcome.err, "refused denied.test:80");
    lab_expect("203.0.113.10 443\n", "sort -u $LAB/connections");
    assert_lacks(lab_read(lab_path("queries")), "denied");
}

Test(programs, npm_installs_a_package_whose_script_tries_an_unlisted_host)
{
    lab_write("package/package.json",
              "{\"name\": \"answer\", \"version\": \"1.0.0\", \"scripts\": {\"postinstall\":"
              "\"node -e \\\"fetch('https://denied.test/').catch(() => {})\\\"\"}}");
    lab_write("package/index.js", "module.exports = 42\n");
    lab_must(
        "tar czf $LAB/www/answer.tgz package && jq '{name, \"dist-tags\": {latest: .version}, versions: {(.version): "
        "(. + {dist: {tarball: \"http://allowed.test/answer.tgz\"}})}}' package/package.json >$LAB/www/answer && "
        "rm -r package && echo {} >package.json");

    const struct outcome outcome =
        lab_sh("postern run --allow allowed.test -- sh -ec 'npm install --no-audit "
               "--no-update-notifier --registry http://allowed.test answer >&2;"
               "node -p \"require(\\\"answer\\\")\"'");

    assert_status(outcome, 0);
    assert_text(outcome.out, "42\n");
    assert_contains(outcome.err, "refused denied.test:443");
    lab_expect("203.0.113.10 80\n", "sort -u $LAB/connections");
    assert_lacks(lab_read(lab_path("queries")), "denied");
}

Test(programs, git_over_ssh_needs_no_proxy_command)
{
    lab_must("ssh-keygen -qt ed25519 -N '' -f key && ssh-keygen -qt ed25519 -N '' -f $LAB/host_key && "
             "git init -qb served $LAB/repo && "
             "git -C $LAB/repo -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one");
    lab_root_start(
        "exec ip netns exec far setpriv --reuid %u --regid %u --clear-groups /usr/sbin/sshd -Df /dev/null -p 2222 "
        "-h $LAB/host_key -o AuthorizedKeysFile=$PWD/key.pub -o StrictModes=no -o PidFile=none",
        lab.uid, lab.uid);
    assert_eventually(lab_sh("ssh-keyscan -t ed25519 -p 2222 allowed.test >known && test -s known").status ==
                      0);
    assert_contains(
        lab_must("postern run --allow allowed.test:2222 -- git -c core.sshCommand='ssh -i key -o "
                 "UserKnownHostsFile=known' ls-remote ssh://$(id -un)@allowed.test:2222$LAB/repo"),
        "refs/heads/served");
    expect_decisions("allowed.test:2222 capture allow rule\n");
}
