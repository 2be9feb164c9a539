#include "batch/settings.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/csv.h"
#include "common/embed.h"

EMBED_TEXT(options_help, "batch/options_help.txt");

enum audience {
    EVERY_SESSION,
    AGENT,
    CLONE,
};

static const struct {
    const char *name;
    enum audience audience;
} handed_on[] = {
    {"--allow"},
    {"--allow-private"},
    {"--deny"},
    {"--read"},
    {"--write"},
    {"--unhide"},
    {"--env"},
    {"--host-port"},
    {"--ask-timeout"},
    {"--timeout"},
    {"--provider", AGENT},
    {"--model", AGENT},
    {"--base-url", AGENT},
    {"--api-key-env", AGENT},
    {"--effort", AGENT},
    {"--max-steps", AGENT},
    {"--max-tokens", AGENT},
    {"--clone-allow", CLONE},
    {"--clone-allow-private", CLONE},
};

/* What is typed, before it is checked. */
struct typed {
    const char *jobs, *ask;
    struct strings policy_files, values[ARRAY_COUNT(handed_on)];
};

static void typed_free(struct typed *typed)
{
    strings_free(&typed->policy_files);
    for (size_t i = 0; i < ARRAY_COUNT(handed_on); i++)
        strings_free(&typed->values[i]);
}

static int settle(struct typed *typed, struct settings *into, struct error *err)
{
    struct strings *const lists[] = {&into->shared, &into->for_agent, &into->for_clone};
    struct stat policy;

    if (into->words.count == 0)
        return error_say(err, EINVAL, "name the task file; see --help");
    if (typed->jobs && (!text_to_number(typed->jobs, CSV_ROWS_MAX, &into->jobs) || into->jobs == 0))
        return error_say(err, EINVAL, "-j takes a number from 1 to %d, not \"%s\"", CSV_ROWS_MAX,
                         typed->jobs);
    if (!text_is_one_of(typed->ask, (const char *const[]){"never", "queue", NULL}))
        return error_say(err, EINVAL, "tasks have no terminal, so --ask takes queue or never, not \"%s\"",
                         typed->ask);
    if (typed->policy_files.count > 1)
        return error_say(err, EINVAL, "--policy takes one file; merge them, or move one into a policy layer");
    strings_add_all(&into->words, &typed->policy_files);
    into->tasks = into->words.items[0];
    into->policy_file = into->words.items[1];
    if (into->policy_file && stat(into->policy_file, &policy) == 0 && S_ISFIFO(policy.st_mode))
        return error_say(err, EINVAL,
                         "each task reads the policy again, so --policy takes a file, not a pipe");
    into->queues_asks = text_equal(typed->ask, "queue");
    strings_add_owned(&into->shared, text_format("--ask=%s", typed->ask));
    for (size_t row = 0; row < ARRAY_COUNT(handed_on); row++)
        for (size_t i = 0; i < typed->values[row].count; i++)
            strings_add_owned(lists[handed_on[row].audience],
                              text_format("%s=%s", handed_on[row].name, typed->values[row].items[i]));
    return 0;
}

/* People write -j8, as for make, and the flag reader wants the two apart. */
static void spell_out(int argc, char **argv, struct strings *into)
{
    for (int at = 0; at < argc; at++) {
        const bool is_joined = text_starts_with(argv[at], "-j") && isdigit((unsigned char)argv[at][2]);

        strings_add_owned(into, is_joined ? text_format("-j=%s", argv[at] + 2) : text_copy(argv[at]));
    }
}

int settings_parse(const char *help, const struct flag *own_flags, int argc, char **argv,
                   struct settings *ret, struct error *err)
{
    SCOPED(typed_free) struct typed typed = {.ask = "never"};
    const struct flag common[] = {
        {"-o", .value = &ret->folder},
        {"-j", .value = &typed.jobs},
        {"--retry-failed", .on = &ret->retries_failed},
        {"--policy", .values = &typed.policy_files},
        {"--ask", .value = &typed.ask},
    };
    struct flag flags[ARRAY_COUNT(common) + ARRAY_COUNT(handed_on) + 1] = {0}, *next = flags;
    scoped_text whole_help = text_format("%s%s", help, options_help);

    for (size_t i = 0; i < ARRAY_COUNT(common); i++)
        *next++ = common[i];
    for (size_t i = 0; i < ARRAY_COUNT(handed_on); i++)
        *next++ = (struct flag){handed_on[i].name, .values = &typed.values[i]};
    spell_out(argc, argv, &ret->line);
    if (flags_parse(&(struct flag_syntax){whole_help, own_flags, flags, .most_words = 1}, argc,
                    ret->line.items, &ret->words, err) < 0)
        return error_result(err);
    return settle(&typed, ret, err);
}

void settings_add_for_clone(const struct settings *settings, struct strings *into)
{
    for (size_t i = 0; i < settings->for_clone.count; i++)
        strings_add_owned(into, text_format("--%s", settings->for_clone.items[i] + strlen("--clone-")));
}

void settings_free(struct settings *settings)
{
    strings_free(&settings->shared);
    strings_free(&settings->for_agent);
    strings_free(&settings->for_clone);
    strings_free(&settings->line);
    strings_free(&settings->words);
}
