/* What a pod does, without a cluster: tests/kubernetes has one. */
#include <signal.h>

#include "tests/batch/support.h"

#define PROFILE "$SOURCE/packaging/kubernetes/seccomp.json"
#define UNDER_PROFILE "$SOURCE/tests/batch/under_profile.py " PROFILE
#define POD "env JOB_COMPLETION_INDEX=%d POSTERN_JOB=one postern batch pod parts -o results --base ."

TestSuite(pod, .init = batch_enter, .fini = lab_leave);

/* Lays the ConfigMaps out as the kubelet would. */
static void render(const char *tasks)
{
    lab_write("tasks.csv", tasks);
    lab_must("postern batch render tasks.csv --image image --volume claim >job.json && mkdir parts && "
             "for key in $(jq -r '.items[].data // {} | keys[]' job.json); do "
             "jq -j --arg key $key '.items[].data[$key] // empty' job.json >parts/$key; done");
}

Test(pod, a_failed_task_is_a_result_and_is_not_run_twice)
{
    render(text_format(
        "name,repository,command\na,shop,: %090000d\nb,shop,: %090000d\nc,shop,exit 7 #%090000d\n", 0, 0, 0));
    cr_assert(lab_exists("parts/tasks-1"));
    lab_must(POD, 2);
    cr_assert_eq(json_integer(result_of("c"), "status", 0), 7);
    assert_contains(lab_sh(POD " --retry-failed", 2).err, "has finished already");
    lab_expect("batch.json\nc\n", "ls results; ls results/.attempts");
    assert_status(lab_sh(POD, 3), 2);
}

Test(pod, of_two_pods_for_one_task_the_first_result_stays)
{
    lab_must("mkdir signs");
    render(
        text_format("name,repository,command\n"
                    "a,shop,echo $WHO; while [ $WHO = slow ] && [ ! -e %s/signs/go ]; do sleep 0.1; done\n",
                    lab.workspace));

    struct process *slow = lab_start("env XDG_STATE_HOME=$HOME/other " POD " --read signs --env WHO=slow", 0);

    assert_eventually(strstr(lab_sh("cat results/.attempts/*/stdout.txt").out, "slow"));
    lab_must(POD " --env WHO=quick && touch signs/go", 0);
    assert_status(process_finish(slow), 0);
    lab_expect("quick\nslow\n", "cat results/a/stdout.txt results/.attempts/*/stdout.txt");
}

Test(pod, one_that_is_deleted_leaves_a_log_and_no_result)
{
    render("name,repository,command\na,shop,echo up; sleep 600\n");

    struct process *pod = lab_start("exec " POD, 0);

    assert_eventually(strstr(lab_sh("cat results/.attempts/*/stdout.txt").out, "up"));
    kill(pod->pid, SIGTERM);
    assert_status(process_finish(pod), 143);
    cr_assert_not(lab_exists("results/a"));
    assert_contains(lab_must("cat results/.attempts/*/audit.jsonl"), "session.end");
}

Test(pod, the_profile_is_enough_for_every_wall_and_for_a_task)
{
    lab_expect(lab_must("postern doctor"), UNDER_PROFILE " - postern doctor");
    render("name,repository,command\na,shop,echo two >>README; git commit -qam two\n");
    lab_must(UNDER_PROFILE " - " POD, 0);
    assert_contains(lab_read("results/a/changes.patch"), "+two");
}

Test(pod, each_call_that_the_profile_adds_is_needed)
{
    lab_write(
        "try",
        "#!/bin/sh\nrm -f socket; postern doctor &&\n"
        "postern run -- python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"socket\")' && echo bound\n");

    const char *walls = lab_must(UNDER_PROFILE " - ./try");
    char *calls = text_copy(lab_must("jq -r '.syscalls[0].names[]' " PROFILE));

    cr_assert_gt(count_in(calls, "\n"), 0);
    for (char *rest, *call = strtok_r(calls, "\n", &rest); call; call = strtok_r(NULL, "\n", &rest))
        cr_expect_str_neq(lab_sh(UNDER_PROFILE " %s ./try", call).out, walls, "%s is not needed", call);
}

/* Runtimes withhold these four, and programs do without them. */
Test(pod, the_rest_of_the_profile_is_what_the_sandbox_allows)
{
    lab_must(
        "sed -n '/ allow_list\\[\\]/,/{ABSENT/p' $SOURCE/sandbox/zygote/syscalls.filter.c | "
        "sed -E '$d; s/\\{ALLOW, \"[^\"]*\"//' | grep -o '\".*\"' | tr -cs a-z0-9_ '\\n' | grep . >sandbox");
    lab_expect(
        "{\"only_sandbox\":[\"get_mempolicy\",\"mbind\",\"set_mempolicy\",\"vmsplice\"],\"only_profile\":[]}\n",
        "jq -c --rawfile text sandbox '($text | split(\"\\n\") - [\"\"] | sort) as $sandbox | "
        "{only_sandbox: ($sandbox - [.syscalls[].names[]]), only_profile: ([.syscalls[1:][].names[]] - $sandbox)}' " PROFILE);
}
