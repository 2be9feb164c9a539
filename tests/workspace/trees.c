#include "tests/workspace/trees.h"

const char TREE_FILES[] =
    "mkdir -p gone/deep anew/sub was-folder moved && for f in edit mode remove was-file gone/deep/a anew/old "
    "anew/sub/old was-folder/a moved/a; do seq 20 >$f; done; echo 21 >>moved/a; echo 0 >>gone/deep/a; printf 'a\\r\\nb\\r\\n' >crlf; ln -s edit link; "
    "git add -A; git commit -qm files";

const char TREE_EDITS[] =
    "sed -i s/^7$/seven/ edit && chmod 755 mode && rm -r remove gone anew was-file was-folder && "
    "mkdir -p anew/sub was-file new/deep && echo 1 >anew/sub/new && echo 2 >was-file/a && echo 3 >was-folder && "
    "printf 'no newline' >'new/deep/a \"b\"' && : >empty && ln -sf mode link && ln -s /etc/passwd outside && "
    "printf 'a\\r\\nc\\351\\r\\n' >crlf && mv moved renamed && echo 4 >\"$(printf 'odd\\n\\377')\"";

#define LIST "-printf '%p %y %m %l\\n' -type f -exec cksum {} + | LC_ALL=C sort"

const char TREE_LISTING[] = "find . -path ./.git -prune -o " LIST;

const char *tree_listing(void)
{
    return lab_must("%s", TREE_LISTING);
}

const char *tree_listing_with_git(void)
{
    return lab_must("%s", "find . " LIST);
}

const char *tree_change(const char *options, const char *script)
{
    const struct outcome outcome = inside_with(options, script);

    assert_status(outcome, 0);
    return outcome.out;
}

bool postern_killed_at(int point, const char *arguments)
{
    const struct outcome outcome =
        lab_sh("$BUILD/tests/probes/listening --kill %d postern %s", point, arguments);

    if (outcome.status != 137)
        assert_status(outcome, 0);
    return outcome.status == 137;
}

void small_disk_mount(void)
{
    assert_status(lab_root_sh("cd $LAB && cp -a home saved && mount -t tmpfs -o size=16m small home && "
                              "cp -a saved/. home"),
                  0);
}

void small_disk_fill(int free_kb)
{
    lab_must("! cat /dev/zero >>~/filler && truncate -s -%dK ~/filler", free_kb);
}

void small_disk_empty(void)
{
    lab_must("rm ~/filler");
}

void sample_copy(const char *name, const char *path)
{
    lab_must(
        "mkdir -p \"$(dirname %s)\" && sed \"s|/home/user/project|$PWD|g\" \"$SOURCE/tests/samples/%s\" >%s",
        path, name, path);
}
