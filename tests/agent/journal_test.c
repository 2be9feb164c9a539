/* The journal as a stored format: an old one, a torn one, a spoilt one, a long one. */
#include "tests/agent/support.h"

TestSuite(journal, .init = lab_enter, .fini = agent_lab_leave);

/* Returns the journal of a session with one finished turn. */
static const char *start_session(void)
{
    script("[{'system': 'You are agent', 'text': 'Kid-result'}, {'text': 'Done.'}]");
    lab_must("postern agent %s First-task", model_flags(api));
    return journal_path(lab_last_session());
}

ApiTest(journal, of_version_1_can_be_resumed)
{
    lab_must("cat \"$SOURCE/tests/samples/agent-journal-v1.jsonl\" >%s", start_session());
    lab_expect("Done.\n", "postern resume --last");

    const cJSON *root = last_request_of("root");

    assert_text(json_text(root, "model"), "spare-model");
    assert_contains(text_of(root), "The README was read.");
    assert_contains(text_of(root), "Check the tests too");
    assert_contains(text_of(root), "Kid-result");
    assert_lacks(text_of(root), "A repository");
    assert_contains(text_of(last_request_of("root/tests")), "outcome unknown");
    assert_text(lab_read("parked"), "ran\n");
    assert_contains(lab_read("out.csv"),
                    "\"one\",\"completed\",\"Hi\"\r\n\"two\",\"completed\",\"Kid-result\"");
}

Test(journal, of_version_2_can_be_resumed)
{
    lab_must("cat \"$SOURCE/tests/samples/agent-journal-v2.jsonl\" >%s", start_session());
    lab_expect("Done.\n", "postern resume --last More");
    assert_lacks(text_seen(-1), "Forgotten");
    assert_contains(text_seen(-1), "<attached_file>\nSome notes");
    assert_contains(text_seen(-1), "<output>\n$ make");
    cr_assert_eq(cJSON_GetArraySize(json_get(model_seen(-1), "images")), 2);
}

Test(journal, a_summary_of_version_1_is_listed)
{
    const char *journal = start_session();

    assert_contains(lab_must("postern sessions --json"), "First-task");
    lab_must("cat \"$SOURCE/tests/samples/agent-summary-v1.json\" >$(dirname %s)/summary.json", journal);
    assert_contains(lab_must("postern sessions --json"), "Describe this repository");
}

Test(journal, a_torn_last_line_is_cut_off_before_appending)
{
    const char *journal = start_session();

    lab_must("printf '{\"type\":\"turn\",\"text\":\"Torn' >>%s", journal);
    lab_expect("Done.\n", "postern resume --last Second-task");
    lab_expect("Done.\n", "postern resume --last Third-task");
    assert_contains(text_seen(-1), "First-task\nDone.\nSecond-task\nDone.\nThird-task");
    assert_lacks(lab_read(journal), "Torn");
}

Test(journal, one_that_is_spoilt_or_too_new_is_named_and_left_alone)
{
    static const char *const cases[][2] = {
        {"3s/^/x/", "line 3: byte 0: not valid JSON"},
        {"2d", "line 2: a \"step\" record outside a turn"},
        {"1s/\"version\":2/\"version\":3/", "needs a newer Postern"},
    };
    const char *journal = start_session(), *sound = lab_read(journal);

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        lab_write(journal, sound);
        lab_must("sed -i '%s' %s", cases[i][0], journal);

        const char *spoilt = lab_read(journal);
        const struct outcome outcome = lab_sh("postern resume --last Again");

        assert_status(outcome, 1);
        assert_contains(outcome.err, cases[i][1]);
        assert_text(lab_read(journal), spoilt);
    }
    cr_assert_eq(model_count("request"), 1);
}
