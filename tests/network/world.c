#include "tests/network/world.h"

void world_enter(void)
{
    lab_enter();
    lab_start_hosts();
    lab_must("cp $LAB/ca.pem $SOURCE/tests/network/client.py .");
}

void world_start_servers(void)
{
    struct process *servers =
        lab_root_start("exec ip netns exec far python3 $SOURCE/tests/network/servers.py $LAB");
    const char *line = process_line(servers);

    cr_assert(line, "%s", process_finish(servers).err);
}

struct process *start_python(const char *options, const char *code)
{
    scoped_text script = text_format("from client import *\n%s\n", code);

    lab_write("script.py", script);
    return lab_start("exec postern run %s -- /usr/bin/python3 -Bu script.py", options);
}

struct outcome run_python(const char *options, const char *code)
{
    const struct outcome outcome = process_finish(start_python(options, code));

    assert_status(outcome, 0);
    return outcome;
}

void expect_decisions(const char *lines)
{
    const cJSON *records = lab_audit("net.decision"), *record;
    scoped_buffer found = {0};

    cJSON_ArrayForEach(record, records) {
        buffer_printf(&found, "%s:%d %s %s %s", json_text(record, "host"),
                      (int)json_integer(record, "port", 0), json_text(record, "via"),
                      json_text(record, "decision"), json_text(record, "by"));
        if (json_text(record, "method"))
            buffer_printf(&found, " %s %s", json_text(record, "method"), json_text(record, "path"));
        buffer_add(&found, "\n");
    }
    assert_text(buffer_text(&found), lines);
}

int pid_of(const char *name)
{
    return (int)strtol(lab_root_sh("pgrep -r RSD -f '^[^ ]*/%s( |$)'", name).out, NULL, 10);
}
