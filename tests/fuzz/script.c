/* A shell script. Whatever follows a denied command, the script is never allowed. */
#include "policy/command.h"

static struct decision decide_script(const struct policy *policy, const struct grants *grants,
                                     const char *text)
{
    scoped_json listed = command_rules_to_json(policy);

    return decide_command(policy, grants, text, script_match(listed, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char rules[] = "{\"commands\": [{\"prefix\": [\"git\", \"push\"], \"decision\": \"deny\"}]}";
    static struct policy *policy;
    scoped_text text = text_copy_part((const char *)data, size);
    scoped_text after_push = text_format("git push %s", text);
    struct error err;

    if (!policy && policy_from_text(rules, &policy, &err) < 0)
        abort();
    decide_script(policy, NULL, text);
    if (decide_script(policy, NULL, after_push).verdict != VERDICT_DENY)
        abort();
    return 0;
}
