#include "agent/model/truncation.h"

#include <ctype.h>
#include <string.h>

#include "agent/values.h"

enum {
    WORD_BYTES_LEAST = 5, /* Some gateways only estimate their count from the length. */
    WORD_BYTES_MAX = 12,  /* A longer run counts as several words. */
    /* No context is smaller, so a lower count is no count; and a smaller shortfall proves nothing. */
    TOKENS_LEAST = 1024,
};

struct measure {
    int64_t words, tokens;
    int64_t reasoning_bytes; /* A server may leave reasoning out. */
};

static int64_t count_words(const char *text)
{
    const int64_t most = text ? (int64_t)strlen(text) / WORD_BYTES_LEAST : 0;
    int64_t words = 0;

    for (size_t run = 0; text && *text; text++) {
        run = !isascii(*text) || isalnum(*text) ? run + 1 : 0;
        words += run % WORD_BYTES_MAX == 1;
    }
    return words < most ? words : most;
}

static struct measure measure_prompt(const struct model_prompt *prompt, int64_t tokens)
{
    struct measure measure = {count_words(prompt->system), tokens};
    const cJSON *item;

    cJSON_ArrayForEach(item, prompt->tools)
        measure.words += count_words(json_text(item, "description"));
    cJSON_ArrayForEach(item, prompt->history) {
        if (item_is(item, "reasoning"))
            measure.reasoning_bytes += (int64_t)strlen(json_text_or(item, "text", ""));
        else
            measure.words += count_words(json_text_or(item, "text", json_text(item, "arguments")));
    }
    return measure;
}

static bool falls_short(int64_t tokens, int64_t words)
{
    return tokens + TOKENS_LEAST < words * 4 / 5;
}

bool prompt_was_cut(struct map *earlier, const struct model_prompt *prompt, int64_t input_tokens)
{
    if (input_tokens < TOKENS_LEAST)
        return false;

    const struct measure now = measure_prompt(prompt, input_tokens);

    if (!earlier || !prompt->cache_key)
        return falls_short(now.tokens, now.words);

    scoped_text key = text_format("%s %s", prompt->cache_key, prompt->model);
    struct measure *mark = map_get(earlier, key);
    const bool has_grown = mark && now.words >= mark->words;
    const bool is_cut = falls_short(now.tokens, now.words) ||
                        (has_grown && falls_short(now.tokens - mark->tokens + mark->reasoning_bytes / 2,
                                                  now.words - mark->words));

    if (!mark)
        map_put(earlier, key, mark = NEW(struct measure));
    /* The mark stays where the count last kept up, so that small losses add up. */
    if (!has_grown || is_cut || now.tokens - mark->tokens >= now.words - mark->words)
        *mark = now;
    return is_cut;
}
