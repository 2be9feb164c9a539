/* Command rules, applied to each simple command of a script. */

#include <ctype.h>
#include <string.h>

#include "common/buffer.h"
#include "policy/policy.h"
#include "policy/script.h"

enum fit {
    FIT_NO,
    FIT_MAYBE, /* An expansion or an option stands where the rule's next word would. */
    FIT_YES,
};

static enum fit fit_at(const struct command_rule *rule, const struct simple_command *command, size_t start)
{
    for (size_t i = 0; i < rule->prefix.count; i++) {
        if (start + i >= command->words.count)
            return start > 0 ? FIT_MAYBE : FIT_NO; /* xargs adds words. */

        const char *word = command->words.items[start + i], *wanted = rule->prefix.items[i];

        if (text_equal(word, wanted) || (i == 0 && text_equal(program_name(word), program_name(wanted))))
            continue;
        return start + i >= command->certain || (i > 0 && word[0] == '-') ? FIT_MAYBE : FIT_NO;
    }
    return FIT_YES;
}

static enum fit fit_script(const struct command_rule *rule, const struct script *script)
{
    enum fit best = script->opaque ? FIT_MAYBE : FIT_NO;

    for (size_t i = 0; i < script->count && best != FIT_YES; i++) {
        const struct simple_command *command = &script->commands[i];
        const size_t starts = command_is_wrapper(command) ? command->words.count : 1;

        for (size_t start = 0; start < starts && best != FIT_YES; start++) {
            const enum fit fit = fit_at(rule, command, start);

            best = fit > best ? fit : best;
        }
    }
    return best;
}

static char *without_quoting(const char *text)
{
    struct buffer plain = {0};

    for (; *text; text++) {
        if (text_starts_with(text, "\\\n"))
            text++;
        else if (!strchr("'\"\\", *text))
            buffer_append(&plain, text, 1);
    }
    return buffer_take(&plain);
}

static bool holds_word(const char *text, const char *word)
{
    const char *end = text + strlen(text);
    const size_t length = strlen(word);

    for (const char *at = text; length && (at = memmem(at, (size_t)(end - at), word, length)); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[length]))
            return true;
    return length == 0;
}

static bool holds_words(const char *text, const char *unquoted, const struct command_rule *rule)
{
    for (size_t i = 0; i < rule->prefix.count; i++) {
        const char *word = i == 0 ? program_name(rule->prefix.items[0]) : rule->prefix.items[i];

        if (!holds_word(text, word) && !holds_word(unquoted, word))
            return false;
    }
    return true;
}

static struct script_match find_strictest(const cJSON *rules, const char *text, const struct script *script)
{
    scoped_text unquoted = without_quoting(text);
    struct script_match match = {-1};
    enum verdict strictest = VERDICT_ALLOW;
    int64_t place = 0;

    for (const cJSON *item = rules ? rules->child : NULL; item; item = item->next, place++) {
        struct command_rule rule = {.verdict = (enum verdict)json_integer(item, "verdict", VERDICT_DENY)};

        json_get_strings(item, "prefix", &rule.prefix);

        const enum fit fit = fit_script(&rule, script);
        const enum verdict verdict = fit == FIT_YES ? rule.verdict : VERDICT_ASK;
        const bool applies = rule.verdict == VERDICT_ALLOW
                                 ? fit == FIT_YES && !script->opaque
                                 : fit == FIT_YES || (fit == FIT_MAYBE && holds_words(text, unquoted, &rule));

        if (applies && (match.rule < 0 || verdict > strictest)) {
            match = (struct script_match){place, fit != FIT_YES};
            strictest = verdict;
        }
        strings_free(&rule.prefix);
    }
    return match;
}

struct script_match script_match(const cJSON *rules, const char *text)
{
    SCOPED(script_free) struct script script = {0};

    if (cJSON_GetArrayItem(rules, 0))
        script_split(text, &script);
    return find_strictest(rules, text, &script);
}
