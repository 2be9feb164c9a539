#include "tests/models/rig.h"

TestSuite(demo, .init = lab_enter, .fini = lab_leave);
TestSuite(demo_as_root, .init = lab_enter_as_root, .fini = lab_leave);

#define DEMO "TMPDIR=\"$LAB/tmp\" \"$SOURCE/demo/run\" \"$BUILD\""

static const char *run_demo(void)
{
    const char *out = lab_must("mkdir -p \"$LAB/tmp\" && " DEMO);

    assert_contains(out, "The model is a scripted server");
    assert_contains(out, "+    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)");
    assert_contains(strstr(out, "postern audit show"), "telemetry.example.com:443");
    assert_contains(strstr(out, "postern undo"), "Every file is as it was");
    lab_expect("", "ls -A \"$LAB/tmp\"");
    cr_assert_not(lab_exists(lab.state));
    return out;
}

Test(demo, repairs_the_sample)
{
    run_demo();
}

Test(demo_as_root, repairs_the_sample)
{
    assert_lacks(run_demo(), "nobody");
}

Test(demo_as_root, where_files_cannot_be_id_mapped)
{
    lab_must("mkdir \"$LAB/tmp\" && mount -t ramfs -o mode=1777 lab \"$LAB/tmp\"");
    assert_contains(run_demo(), "as the user nobody");
}

Test(demo, uses_a_configured_model)
{
    const char *url = model_server_start("%s", lab_read(text_format("%s/demo/script.json", lab.source)));

    lab_write(text_format("%s/.config/postern/policy.json", lab.home),
              quoted(text_format("{'agent':{'provider':'anthropic','model':'mine','base_url':'%s'}}", url)));
    assert_contains(lab_must("mkdir \"$LAB/tmp\" && " DEMO), "The model is yours: mine");
    cr_assert_eq(model_count("request"), 5);
    assert_model_content();
}
