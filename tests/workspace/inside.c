#include "tests/workspace/inside.h"

static const char BEGAN[] = "began\n";

static char *command_for(const char *options, const char *script)
{
    const char *words[] = {"sh", "-c", text_format("echo began; %s", script), NULL};

    return text_format("exec postern run %s -- %s", options, shell_quote(words));
}

struct outcome inside_with(const char *options, const char *script)
{
    struct outcome outcome = lab_sh("%s", command_for(options, script));

    cr_assert(text_starts_with(outcome.out, BEGAN), "the sandbox did not start: %s", outcome.err);
    outcome.out += strlen(BEGAN);
    return outcome;
}

struct outcome inside(const char *script)
{
    return inside_with("", script);
}

const char *inside_must(const char *script)
{
    const struct outcome outcome = inside(script);

    cr_assert_eq(outcome.status, 0, "status %d from: %s\nstdout: %s\nstderr: %s", outcome.status, script,
                 outcome.out, outcome.err);
    return outcome.out;
}

void assert_walled(const char *script)
{
    cr_assert_neq(inside(script).status, 0, "this worked in a sandbox: %s", script);
    lab_must("%s", script);
}

const char *assert_passes(const char *script)
{
    const char *out = inside_must(script);

    cr_assert_eq(quarantine_count(), 0, "after %s: %s", script, json_print(lab_audit("file.quarantine")));
    return out;
}

static const char *describe(const char *path)
{
    return lab_sh("stat -c '%%F %%a %%N' '%s' && cksum <'%s'", path, path).out;
}

void assert_quarantined(const char *script, const char *path)
{
    const char *before = describe(path);

    lab_must("cp -a . \"$LAB/before\"");

    const struct outcome outcome = inside(script);

    cr_assert(outcome.status == 0 && strstr(outcome.err, text_format("quarantined %s:", path)),
              "status %d and no word of %s from: %s\nstderr: %s", outcome.status, path, script, outcome.err);
    cr_assert_str_eq(describe(path), before, "%s reached the host after: %s", path, script);
    lab_must("postern changes restore --last # %s", path);
    cr_assert_str_neq(describe(path), before, "%s was not restored after: %s", path, script);
    lab_must("find . -mindepth 1 -delete && cp -a \"$LAB/before/.\" . && rm -rf \"$LAB/before\"");
}

struct process *inside_start(const char *options, const char *script)
{
    struct process *process = lab_start("%s", command_for(options, script));

    if (!text_equal(process_line(process), "began"))
        cr_assert_fail("the sandbox did not start: %s", process_finish(process).err);
    return process;
}

void set_files_policy(const char *keys)
{
    lab_write(text_format("%s/.config/postern/policy.json", lab.home),
              text_format("{\"files\": {%s}}", keys));
}

int quarantine_count(void)
{
    return cJSON_GetArraySize(lab_audit("file.quarantine"));
}

void assert_text(const char *text, const char *expected)
{
    cr_assert(text_equal(text, expected), "wanted: %s\ngot: %s", expected, text ? text : "(nothing)");
}

void mount_ext4(const char *options, const char *folder)
{
    if (lab_root_sh("cd $LAB && truncate -s 32M disk && mkfs.ext4 -q %s disk && mount -o loop disk %s",
                    options, folder)
            .status)
        cr_skip_test("it needs mkfs.ext4 and a loop device");
}
