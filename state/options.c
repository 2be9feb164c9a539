#include "state/options.h"

#include <errno.h>

#include "common/embed.h"

enum {
    SECONDS_MAX = 366 * 24 * 60 * 60
};

EMBED_TEXT(shared_help, "state/options_help.txt");
EMBED_TEXT(model_help, "state/model_help.txt");

static int read_ask_mode(const char *text, enum ask_mode *ret, struct error *err)
{
    static const char *const names[] = {
        [ASK_UNSET] = NULL,        [ASK_TERMINAL] = "terminal", [ASK_QUEUE] = "queue",
        [ASK_SUSPEND] = "suspend", [ASK_NEVER] = "never",
    };

    for (size_t mode = 0; mode < ARRAY_COUNT(names); mode++)
        if (text_equal(text, names[mode])) {
            *ret = (enum ask_mode)mode;
            return 0;
        }
    return error_say(err, EINVAL, "--ask takes terminal, queue, suspend or never, not \"%s\"", text);
}

static int read_count(const char *flag, const char *text, int most, uint64_t *ret, struct error *err)
{
    if (text && (!text_to_number(text, (uint64_t)most, ret) || *ret == 0))
        return error_say(err, EINVAL, "%s takes %s from 1 to %d, not \"%s\"", flag,
                         most == SECONDS_MAX ? "whole seconds" : "a whole number", most, text);
    return 0;
}

int options_parse(const struct flag_syntax *syntax, bool with_model, int argc, char **argv,
                  struct options *ret, struct error *err)
{
    const char *ask = NULL, *ask_timeout = NULL, *timeout = NULL, *steps = NULL, *tokens = NULL;
    const struct flag shared[] = {
        {"-C", .value = &ret->folder},
        {"--policy", .values = &ret->policy_files},
        {"--tool-policy", .value = &ret->tool_policy},
        {"--preset", .value = &ret->preset},
        {"--allow", .values = &ret->allow},
        {"--allow-private", .values = &ret->allow_private},
        {"--deny", .values = &ret->deny},
        {"--read", .values = &ret->read},
        {"--write", .values = &ret->write},
        {"--unhide", .values = &ret->unhide},
        {"--env", .values = &ret->env},
        {"--host-port", .values = &ret->host_ports},
        {"--publish", .values = &ret->publish},
        {"--ask", .value = &ask},
        {"--ask-timeout", .value = &ask_timeout},
        {"--timeout", .value = &timeout},
        {"--user", .value = &ret->user},
        {"--staged", .on = &ret->staged},
        {with_model ? "--provider" : NULL,
         .value = &ret->provider}, /* Without a model, the table ends here. */
        {"--model", .value = &ret->model},
        {"--base-url", .value = &ret->base_url},
        {"--api-key-env", .value = &ret->api_key_env},
        {"--effort", .value = &ret->effort},
        {"--max-steps", .value = &steps},
        {"--max-tokens", .value = &tokens},
        {"--image", .values = &ret->images},
        {0},
    };
    scoped_text help = text_format("%s%s%s", syntax->help, shared_help, with_model ? model_help : "");
    struct flag_syntax whole = *syntax;

    *ret = (struct options){0};
    whole.help = help;
    whole.more_flags = shared;
    if (flags_parse(&whole, argc, argv, &ret->words, err) < 0 || read_ask_mode(ask, &ret->ask, err) < 0 ||
        read_count("--max-steps", steps, INT32_MAX, &ret->max_steps, err) < 0 ||
        read_count("--max-tokens", tokens, INT32_MAX, &ret->max_tokens, err) < 0 ||
        read_count("--ask-timeout", ask_timeout, SECONDS_MAX, &ret->ask_timeout_seconds, err) < 0 ||
        read_count("--timeout", timeout, SECONDS_MAX, &ret->timeout_seconds, err) < 0)
        return error_result(err);
    /* Were the last one to win, the other's deny rules would be dropped in silence. */
    if (ret->policy_files.count > 1)
        return error_say(err, EINVAL, "--policy takes one file; merge them, or move one into a policy layer");
    ret->policy_file = ret->policy_files.count ? ret->policy_files.items[0] : NULL;
    return 0;
}

void options_free(struct options *options)
{
    struct strings *lists[] = {&options->policy_files, &options->words, &options->images,
                               OPTIONS_OF_POLICY(options)};

    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        strings_free(lists[i]);
}
