/* Seeded random file operations: a sandbox answers as the kernel does, and undo and redo are exact.
 *
 * SEEDS=FIRST-LAST in the environment tries those seeds in place of the first few.
 */
#include <signal.h>
#include <stdio.h>

#include "tests/workspace/inside.h"

#define PROBE "./scramble"
#define APART "t0 t1 t2 t3"
#define TOGETHER "t0 t0 t0 t1 t1"

static const char *tree_options = "";
static int seed;

static void set_up(void)
{
    lab_enter();
    lab_must("cp \"$BUILD/tests/probes/scramble\" .");
}

TestSuite(property, .init = set_up, .fini = lab_leave);

static void for_seeds(int count, void (*check)(void))
{
    const char *range = getenv("SEEDS");
    char *rest = NULL;
    const long first = range ? strtol(range, &rest, 10) : 1,
               last = range ? labs(strtol(rest, NULL, 10)) : count;

    cr_assert_leq(first, last, "SEEDS must be FIRST-LAST");
    for (seed = (int)first; seed <= last; seed++)
        check();
}

static const char *as_root(const char *script)
{
    const struct outcome outcome = lab_root_sh("%s", script);

    assert_status(outcome, 0);
    return outcome.out;
}

static const char *tree(const char *options)
{
    return as_root(text_format("\"$BUILD/tests/probes/describe_tree\" %s %s", tree_options, options));
}

static const char *make_first_tree(const char *options)
{
    as_root("rm -rf " APART);
    lab_must(PROBE " %s %d 300 " APART " >/dev/null", options, seed + 1000000);
    /* A folder that can't be searched for secrets would be hidden. */
    as_root("find " APART " -type d -exec chmod u+rx {} + && chmod 755 " APART);
    /* A sandbox can't write to the user's pipes, which only a wild run may notice. */
    if (!*options)
        as_root("find " APART " -type p -delete");
    return tree("");
}

static void assert_same(const char *wanted, const char *got, const char *what)
{
    if (text_equal(wanted, got))
        return;
    lab_write(lab_path("wanted"), wanted);
    lab_write(lab_path("got"), got);
    cr_assert_fail("seed %d: %s\n%s", seed, what, lab_sh("cd \"$LAB\"; diff wanted got | head -n 20").out);
}

static void assert_reversed(const char *command, const char *wanted)
{
    const struct outcome outcome = lab_sh("postern %s", command);

    assert_same(wanted, tree(""), text_format("another tree after %s: %.1000s", command, outcome.err));
    cr_assert_eq(outcome.status, 0, "seed %d: %s: %s", seed, command, outcome.err);
}

static void assert_undo_and_redo(const char *first)
{
    const char *second = tree("");

    cr_assert_str_neq(first, second, "seed %d: nothing changed", seed);
    assert_reversed("undo", first);
    assert_reversed("redo", second);
    assert_reversed("undo", first);
}

static void assert_agreement(const char *outside, const char *sandboxed)
{
    make_first_tree("");

    const char *results = lab_must("%s", outside), *final_tree = tree("-c");
    const char *first = make_first_tree("");

    cr_assert_gt(count_in(results, "= ok\n"), count_in(results, "\n") / 10, "too little worked");
    assert_same(results, inside_must(sandboxed), "other results in a sandbox");
    assert_same(final_tree, tree("-c"), "another tree in a sandbox");
    assert_undo_and_redo(first);
}

static void agree(void)
{
    const char *script = text_format(PROBE " -r 4 %d 100 " APART, seed);

    assert_agreement(script, script);
}

Test(property, results_and_trees_agree_and_undo_is_exact)
{
    for_seeds(8, agree);
}

static void agree_with_pauses(void)
{
    assert_agreement(text_format(PROBE " -r 3 %d 100 " APART, seed),
                     text_format(PROBE " -p -r 3 %d 100 " APART, seed));
}

Test(property, checkpoints_change_nothing)
{
    for_seeds(2, agree_with_pauses);
}

static void race(void)
{
    const char *first = make_first_tree("-w");

    inside_must(text_format(PROBE " -w %s -r 2 %d 150 " TOGETHER " >/dev/null", seed % 4 ? "" : "-p", seed));
    assert_undo_and_redo(first);
}

Test(property, threads_that_race_for_names_are_undone)
{
    for_seeds(6, race);
}

/* Nothing can be linked into such a store, so names that shared a file come back as copies. */
Test(property, the_state_may_be_on_another_file_system)
{
    lab_must("mkdir -p %s", lab.state);
    as_root(text_format("mount -t tmpfs -o uid=%d,gid=%d,mode=700 state %s", lab.uid, lab.uid, lab.state));
    tree_options = "-l";
    for_seeds(3, agree);
    for_seeds(3, race);
}

static void call_shell(struct process *server, int id, const char *script, bool background)
{
    process_send(server,
                 "{\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"tools/call\",\"params\":{\"name\":\"shell\","
                 "\"arguments\":{\"command\":\"%s\",\"background\":%s}}}\n",
                 id, script, background ? "true" : "false");
    assert_contains(process_line(server), background ? "result" : "both 0 0");
}

static void run_two_calls(void)
{
    const char *first = make_first_tree("-w");
    struct process *server = lab_start("exec postern mcp");

    process_send(server,
                 "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{\"protocolVersion\":"
                 "\"2025-06-18\",\"capabilities\":{},\"clientInfo\":{\"name\":\"test\",\"version\":\"1\"}}}\n"
                 "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    assert_contains(process_line(server), "result");
    call_shell(server, 1,
               text_format("mkfifo /tmp/go /tmp/done; echo 1 >one; read go </tmp/go; " PROBE
                           " -w %d 200 t0 t1 >/dev/null; echo $? >/tmp/done",
                           2 * seed),
               true);
    assert_eventually(lab_exists("one"));
    call_shell(server, 2,
               text_format("echo 2 >two; echo >/tmp/go; " PROBE
                           " -w %d 200 t0 t1 >/dev/null; echo both $? $(cat /tmp/done)",
                           2 * seed + 1),
               false);
    assert_status(process_finish(server), 0);
    assert_undo_and_redo(first);
}

Test(property, two_calls_at_once_are_undone)
{
    for_seeds(4, run_two_calls);
}

/* ---- Kills */

static const char *victim;

/* The nearest process at or below `pid` whose command line has the word, or 0. */
static pid_t find_process(pid_t pid, const char *word)
{
    const char *children = lab_read(text_format("/proc/%d/task/%d/children", pid, pid));
    const char *program = lab_read(text_format("/proc/%d/cmdline", pid));
    pid_t found = program && text_ends_with(program, word) ? pid : 0;

    for (char *rest; !found && children && *children; children = rest + 1)
        found = find_process((pid_t)strtol(children, &rest, 10), word);
    return found;
}

static void kill_midway(void)
{
    const char *first = make_first_tree("-w");
    struct process *call =
        inside_start("", text_format("echo %d >mark; exec " PROBE " -w -k %d %d 400 t0 t0 t1 t2 t3", seed,
                                     1 + seed * 37 % 150, seed));

    assert_text(process_line(call), "ready");

    const pid_t pid = find_process(call->pid, victim);

    cr_assert_gt(pid, 0, "no %s is running", victim);
    process_send(call, "\n");
    assert_text(process_line(call), "now");
    cr_assert_eq(kill(pid, SIGKILL), 0);
    process_finish(call);
    assert_eventually(lab_sh("pgrep -r D,R,S '^(postern|scramble)'").status == 1);
    assert_undo_and_redo(first);
}

Test(property, undo_is_exact_after_the_command_is_killed)
{
    victim = "scramble";
    for_seeds(3, kill_midway);
}

Test(property, undo_is_exact_after_the_broker_is_killed)
{
    victim = "postern-workspace";
    for_seeds(6, kill_midway);
}

Test(property, undo_is_exact_after_the_zygote_is_killed)
{
    victim = "postern-sandbox";
    for_seeds(3, kill_midway);
}

Test(property, undo_is_exact_after_the_supervisor_is_killed)
{
    victim = "postern";
    for_seeds(3, kill_midway);
}
