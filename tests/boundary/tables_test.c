#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/frontend/rights.h"
#include "tests/boundary/stand_in.h"

Test(tables, a_message_passes_only_without_a_flaw_and_in_its_own_states, .init = lab_enter, .fini = lab_leave)
{
    for (const struct boundary *const *table = all_boundaries; *table; table++)
        for (const struct message_rule *rule = (*table)->rules; rule->type; rule++)
            for (unsigned state = 1; state <= STATE_AWAITS_REPLY; state *= 2)
                for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
                    const struct message message = message_with(rule, flaw);
                    const bool passes =
                        message.body && boundary_check(*table, state, &message, &(struct error){0}) == 0;

                    cr_assert_eq(passes, flaw == FLAW_NONE && rule->states & state, "%s, state %u, flaw %d",
                                 rule->type, state, flaw);
                }
}

static const char *rights_of(const struct rights *rights, const char *agent)
{
    const cJSON *claim = cJSON_Parse(
        "{\"read\": [\"/data\", \"/data\", \"/data/..\", \"/\", \"/out\"], \"write\": [\"/data\", \"/out\", \"/etc\"]}");
    struct file_rights held = {0};

    rights_narrow(rights, agent, claim, &held);
    return text_format("%s; %s", strings_join(&held.read, " "), strings_join(&held.write, " "));
}

Test(rights, a_claim_counts_only_if_the_agent_or_an_ancestor_was_granted_it, .init = lab_enter,
     .fini = lab_leave)
{
    struct rights *rights;
    struct error err;

    lab_must(
        "mkdir -p $LAB/postern/sessions && cp -r $SOURCE/tests/samples/agent-session $LAB/postern/sessions/sample");
    setenv("XDG_STATE_HOME", lab.folder, 1);
    cr_assert_eq(places_init(&err), 0);
    recorder_name_session("sample");
    cr_assert_eq(rights_open(true, &rights, &err), 0, "%s", err.text);
    cr_assert_str_eq(rights_of(rights, "root"), "/data; ");
    cr_assert_str_eq(rights_of(rights, "root/a/b"), "/data; /out");
    cr_assert_str_eq(rights_of(rights, "root/ab"), "/data; ");
    cr_assert_str_eq(rights_of(rights, NULL), "; ");
    cr_assert_str_eq(rights_workspace(rights, "docs"), "/home/user/docs");
    rights_forget(rights, "root/a");
    cr_assert_str_eq(rights_of(rights, "root/a"), "/data; ");
}
