#include "common/flags.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct flag *find_flag(const struct flag *table, const char *word, size_t length)
{
    for (; table && table->name; table++)
        if (strlen(table->name) == length && strncmp(table->name, word, length) == 0)
            return table;
    return NULL;
}

/* Reads the flag at argv[*at], and moves *at past a value that follows it. */
static int read_flag(const struct flag_syntax *syntax, int argc, char **argv, int *at, struct error *err)
{
    const char *word = argv[*at];
    const size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    const struct flag *flag = find_flag(syntax->flags, word, length);

    if (!flag)
        flag = find_flag(syntax->more_flags, word, length);
    if (!flag)
        return error_say(err, EINVAL, "`%s` has no option %.*s; --help lists them", argv[0], (int)length,
                         word);
    if (flag->on) {
        *flag->on = true;
        return value ? error_say(err, EINVAL, "%s takes no value", flag->name) : 0;
    }
    if (!value && *at + 1 < argc && !text_starts_with(argv[*at + 1], "--"))
        value = argv[++*at];
    if (!value || !*value)
        return error_say(err, EINVAL, "%s needs a value", flag->name);
    if (flag->values)
        strings_add(flag->values, value);
    else
        *flag->value = value;
    return 0;
}

int flags_parse(const struct flag_syntax *syntax, int argc, char **argv, struct strings *ret_words,
                struct error *err)
{
    bool flags_ended = false;
    size_t words = 0;

    for (int at = 1; at < argc; at++) {
        const char *word = argv[at];

        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            if (++words > syntax->most_words && !syntax->words_end_flags)
                return error_say(err, EINVAL, "`%s` does not expect \"%s\"; see --help", argv[0], word);
            strings_add(ret_words, word);
            flags_ended = flags_ended || syntax->words_end_flags;
        } else if (text_equal(word, "--")) {
            flags_ended = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            fputs(syntax->help, stdout);
            exit(0);
        } else if (read_flag(syntax, argc, argv, &at, err) < 0) {
            return error_result(err);
        }
    }
    return 0;
}

int command_fail(int status, const struct error *err)
{
    tell_user("%s", err->text);
    return status;
}

bool wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");

    return isatty(fd) && !(refusal && *refusal) && !text_equal(getenv("TERM"), "dumb");
}
