#include "tests/sandbox/inside.h"

const char *sandboxed(const char *options, const char *script)
{
    return text_format("postern run %s -- %s", options,
                       shell_quote((const char *[]){"sh", "-c", script, NULL}));
}

void expect_inside(const char *options, const char *script, const char *out)
{
    lab_expect(out, "%s", sandboxed(options, script));
}

void expect_wall(const char *options, const char *script)
{
    const struct outcome inside = lab_sh("%s", sandboxed(options, text_format("echo began; %s", script)));

    cr_assert(text_starts_with(inside.out, "began\n"), "no sandbox started: %s", inside.err);
    cr_assert_neq(inside.status, 0, "it got through: %s\n%s", script, inside.out);
    lab_must("%s", script);
}

void expect_refusal(const char *postern_run, const char *reason)
{
    const struct outcome outcome = lab_sh("%s -- touch ran", postern_run);

    assert_status(outcome, 125);
    assert_contains(outcome.err, reason);
    cr_assert_not(lab_exists("ran"));
}

const char *with_policy(const char *json)
{
    lab_write(lab_path("policy.json"), json);
    return "--policy $LAB/policy.json";
}
