#include "tests/batch/support.h"

static void make_repository(void)
{
    lab_must("git init -q -b main shop && cd shop && echo one >README && echo 'build/' >.gitignore && "
             "git add -A && git commit -qm one");
}

void batch_enter(void)
{
    lab_enter();
    make_repository();
}

void batch_enter_as_root(void)
{
    lab_enter_as_root();
    make_repository();
}

cJSON *result_of(const char *name)
{
    const char *text = lab_must("cat 'results/%s/result.json'", name);
    cJSON *result;
    struct error err;

    cr_assert_eq(json_parse(text, strlen(text), &result, &err), 0, "%s", err.text);
    return result;
}
