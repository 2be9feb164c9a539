/* The readers of git's formats and of patterns, against git itself. */
#include "tests/workspace/inside.h"
#include "workspace/git/config.h"
#include "workspace/table/patterns.h"

TestSuite(reading, .init = lab_enter, .fini = lab_leave);

#define PICK(choices) (choices)[rand_r(&seed) % ARRAY_COUNT(choices)]

static unsigned seed = 1;

Test(reading, every_hooks_path_that_git_sees_is_seen)
{
    static const char *const pieces[] = {"[core]",
                                         "[CoRe]\n",
                                         "[core \"x\"]",
                                         "[core.x]",
                                         "[user]\n",
                                         "\nhooksPath = ",
                                         "\nhookspath=",
                                         "\n",
                                         "\r\n",
                                         "a",
                                         "b c",
                                         "\"",
                                         "\" d \"",
                                         "\\\n",
                                         "\\\"",
                                         "\\t",
                                         "#",
                                         ";",
                                         " "};
    size_t compared = 0;

    for (int round = 0; round < 300; round++) {
        scoped_buffer text = {0};
        scoped_git_config config = {0};

        buffer_add(&text, "[core]hooksPath=");
        for (int i = 0; i < 8; i++)
            buffer_add(&text, PICK(pieces));
        lab_write("config", text.data);
        git_config_parse(text.data, text.length, &config);

        const struct outcome git = lab_sh("git config -f config -z core.hooksPath");

        if (git.status != 0)
            continue;
        compared++;
        cr_assert_not(config.malformed, "in: %s", text.data);
        cr_assert_str_eq(git_config_get(&config, "core.hookspath"), git.out, "in: %s", text.data);
    }
    cr_assert_gt(compared, 50);
}

static char *random_path(const char *const *names, size_t count, int levels)
{
    struct strings path = {0};

    for (int i = 0; i < levels; i++)
        strings_add(&path, names[rand_r(&seed) % count]);
    return strings_join(&path, "/");
}

Test(reading, patterns_match_as_in_gitignore)
{
    static const char *const names[] = {"a", "b", "a.c"};
    static const char *const globs[] = {"a", "b", "*", "*.c", "**", "[ab]", "a?c"};
    static const char *const starts[] = {"", "", "/"};

    for (int round = 0; round < 100; round++) {
        char *text = text_format("%s%s", PICK(starts), random_path(globs, ARRAY_COUNT(globs), 1 + round % 3));
        struct patterns patterns = {0};
        struct strings paths = {0};
        struct buffer matched = {0};
        struct error err;

        /* Here alone the two differ: all that is in a folder is taken to include the folder itself. */
        if (text_ends_with(text, "/**"))
            continue;
        cr_assert_eq(patterns_add(&patterns, &(struct strings){&text, 1}, &err), 0, "%s", err.text);
        for (int i = 0; i < 20; i++) {
            strings_add(&paths, random_path(names, ARRAY_COUNT(names), 1 + i % 4));
            if (patterns_match(&patterns, paths.items[i]))
                buffer_printf(&matched, "%s\n", paths.items[i]);
        }
        lab_write(".gitignore", text);
        cr_assert_str_eq(lab_sh("git check-ignore %s", strings_join(&paths, " ")).out, buffer_text(&matched),
                         "for %s", text);
    }
}
