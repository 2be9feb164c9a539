#include "tests/batch/support.h"

#define RENDER "postern batch render tasks.csv --image registry.example.com/postern:1 --volume results"
#define JOB " | jq -c '.items[-1].spec | .template.spec as $pod | $pod.containers[0] as $container | "

TestSuite(render, .init = lab_enter, .fini = lab_leave);

static void write_two_tasks(void)
{
    lab_write("tasks.csv", "name,repository,command,task\n"
                           "a,https://git.example.com/a,make test\n"
                           "b,https://git.example.com/b,,\"x\"\"}]}\n---\nkind: Pod $(KEY) \033[2J\"\n");
}

Test(render, pods_are_unprivileged_limited_and_retried)
{
    write_two_tasks();
    lab_expect("[\"Indexed\",2,7,3]\n",
               RENDER " -j 7" JOB "[.completionMode, .completions, .parallelism, .backoffLimitPerIndex]'");
    lab_expect("[false,false,true,false,false,[\"ALL\"],\"Unmasked\",\"Localhost\"]\n", RENDER JOB
               "[$pod.automountServiceAccountToken, $pod.hostUsers, $pod.securityContext.runAsNonRoot, "
               "($container.securityContext | .privileged, .allowPrivilegeEscalation, .capabilities.drop, "
               ".procMount, .seccompProfile.type)]'");
    lab_expect("{\"cpu\":\"1\",\"memory\":\"4Gi\",\"ephemeral-storage\":\"10Gi\"}\n",
               RENDER " --memory 4Gi" JOB "$container.resources.limits'");
}

Test(render, keys_come_from_a_secret)
{
    write_two_tasks();
    lab_setenv("OPENAI_API_KEY", "the-real-key");
    lab_expect("{\"name\":\"keys\",\"optional\":false}\n",
               RENDER " --secret keys" JOB "$container.envFrom[0].secretRef'");
    assert_lacks(lab_must(RENDER " --model m --env OPENAI_API_KEY"), "the-real-key");
}

Test(render, text_stays_text)
{
    write_two_tasks();
    lab_expect("x\"}]}\n---\nkind: Pod $(KEY) \033[2J\n",
               RENDER " | jq -r '.items[0].data[\"tasks-0\"] | split(\"\\n\")[1] | fromjson.task'");
    lab_expect("\"--env=A=$$(KEY)\"\n", RENDER " --env 'A=$(KEY)'" JOB "$container.args[-1]'");
    assert_lacks(lab_must(RENDER), "\033");
}

Test(render, the_policy_files_go_along_and_the_first_is_the_systems)
{
    static const char mounts[] = JOB "[$container.volumeMounts[] | select(.subPath) | .mountPath]'";

    write_two_tasks();
    lab_write("policy.json", "{\"network\": {\"deny\": [\"b.example.com\"]}}");
    lab_expect("[\"/etc/postern/policy.json\"]\n", RENDER " --policy policy.json%s", mounts);
    lab_write(text_format("%s/.config/postern/policy.json", lab.home),
              "{\"network\": {\"deny\": [\"a.example.com\"]}}");
    lab_expect("a.example.com\nb.example.com\n",
               RENDER " --policy policy.json | jq -r '.items[:2][].data[] | fromjson.network.deny[]'");
    lab_expect("2\n", RENDER " --policy policy.json%s | jq length", mounts);
}

/* kubectl escapes < as Go does, and keeps each object in an annotation of at most 256 KiB. */
Test(render, ten_thousand_tasks_fit_the_limits_on_objects)
{
    lab_must("(echo name,repository,task; for i in $(seq 10000); do "
             "echo \"t$i,https://git.example.com/$i,Mend <é> & <ü> %0300d\"; done) >tasks.csv",
             0);
    lab_must(RENDER " >job.json");
    lab_expect(
        "",
        "jq -c '.items[]' job.json | sed 's/[<>&]/\\\\u003c/g' | LC_ALL=C awk 'length > 262144 - 1024 { print length }'");
    lab_expect(
        "10000\n",
        "jq -j '.items[].data // {} | .[]' job.json | jq -r 'select(.task | startswith(\"Mend <é> & <ü>\")).name' | sort -u | wc -l");
    lab_must("echo one,more,row >>tasks.csv");
    assert_contains(lab_sh(RENDER).err, "limit of 10000 rows");
}

Test(render, a_fault_prints_no_manifest)
{
    write_two_tasks();
    lab_write("bad.json", "{\"netwrok\": {}}");
    for (const char *const *flags =
             (const char *const[]){"--policy bad.json", "--policy absent.json", "-o ../up", "--name Big",
                                   "--memory 4", "--allow 'a b'", NULL};
         *flags; flags++) {
        const struct outcome outcome = lab_sh(RENDER " %s", *flags);

        assert_status(outcome, 2);
        cr_assert_str_empty(outcome.out);
    }
}
