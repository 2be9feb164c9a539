#include "batch/tasks.h"
#include "tests/support/lab.h"

#define HEADER "name,repository,ref,command,task\n"

/* The tasks as JSON, or the fault. */
static const char *parsed(const char *text)
{
    static struct error err;
    scoped_strings unused = {0};
    scoped_json tasks = NULL;

    return tasks_parse(text, strlen(text), &tasks, &unused, &err) < 0 ? err.text : json_print(tasks);
}

Test(tasks, are_the_same_however_the_file_was_saved)
{
    static const char *const files[] = {
        "name,repository,command\nshop,../shop,\"echo \"\"a,b\"\"\"\n",
        "\xef\xbb\xbf"
        "Name;Repository;Ref;Command\r\n\r\n;;;\r\n shop ;../shop;;\"echo \"\"a,b\"\"\"",
        "Our repositories\n\ncommand\towner\tNAME\trepository\n\"echo \"\"a,b\"\"\"\tme\tshop\t../shop\n",
        "name,repository,command\nname,repository,command\nshop,../shop,\"echo \"\"a,b\"\"\"\n",
    };

    for (size_t i = 0; i < ARRAY_COUNT(files); i++)
        cr_assert_str_eq(parsed(files[i]),
                         "[{\"name\":\"shop\",\"repository\":\"../shop\",\"command\":\"echo \\\"a,b\\\"\"}]");
}

Test(tasks, a_fault_is_named_with_its_row)
{
    static const char *const faults[][2] = {
        {"name,command\na,true\n", "no column is named \"repository\"; the header seems to be row 1"},
        {"\nname,repository\na,b\n", "row 2: no column is named \"command\" or \"task\""},
        {"name,repository,task,task\na,b,c\n", "more than one column is named \"task\""},
        {HEADER "a,r,,\"one\ntwo\"\n\na,r,,true\n", "row 4: the name \"a\" is already that of row 2"},
        {HEADER "\u00e9,r,,true\ne\u0301,r,,true\n", "is already that of row 2"},
        {HEADER "../up,r,,true\n", "row 2: the name \"../up\""},
        {HEADER "/etc,r,,true\n", "row 2: the name \"/etc\""},
        {HEADER "..,r,,true\n", "row 2: the name \"..\""},
        {HEADER ".attempts,r,,true\n", "row 2: the name \".attempts\""},
        {HEADER "batch.json,r,,true\n", "row 2: the name batch.json"},
        {HEADER "a\033[2J,r,,true\n", "control character"},
        {HEADER ",r,,true\n", "row 2: it has no name"},
        {HEADER "a,,,true\n", "row 2: it has no repository"},
        {HEADER "a,r\n", "neither"},
        {HEADER "a,r,,echo a,b\n", "both a command and a task"},
        {HEADER "a,r,--upload-pack=x,true\n", "no branch, tag or commit"},
        {HEADER "a,https://me:word@git.example.com/r,,true\n", "holds a password"},
        {HEADER "a,https://me@example.com:word@git.example.com/r,,true\n", "holds a password"},
        {HEADER "a,https://glpat-0000000000example0000@git.example.com/r,,true\n", "or a token"},
        {HEADER "a,https://00112233445566778899aabbccddeeff@git.example.com/r,,true\n", "or a token"},
        {HEADER, "no rows"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
        assert_contains(parsed(faults[i][0]), faults[i][1]);
    assert_contains(parsed(HEADER "a,https://me@git.example.com:8443/r@1,,true\n"), "\"repository\"");
    assert_contains(parsed(text_format(HEADER "%0201d,r,,true\n", 0)), "limit of 200 bytes");
    assert_contains(parsed(text_format(HEADER "a,r,,%0100001d\n", 0)), "limit of 100000 bytes");
}

Test(tasks, a_path_is_told_from_an_address)
{
    static const char *const cases[][2] = {
        {"shop", "shop"},
        {"./a:b", "./a:b"},
        {"file:///srv/shop", "/srv/shop"},
        {"git@git.example.com:team/shop", NULL},
        {"ssh://git@git.example.com:22/shop", NULL},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        scoped_json task = cJSON_CreateObject();

        json_set_text(task, "repository", cases[i][0]);
        cr_assert(text_equal(task_local_path(task), cases[i][1]), "%s", cases[i][0]);
    }
}
