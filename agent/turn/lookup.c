#include "agent/turn/lookup.h"

#include <errno.h>
#include <string.h>

#include "common/shorten.h"

enum {
    SHOWN_MAX = 8,
    QUERY_WORDS_MAX = 32,
    NAME_WEIGHT = 3,
    EXACT_WEIGHT = 1000,
};

int lookup_read_skill(struct tool_call *call, struct error *err)
{
    const cJSON *skill;
    const char *name;

    if (tool_call_text(call, "name", &name, err) < 0)
        return error_result(err);
    cJSON_ArrayForEach(skill, json_get(call->turn->runtime->catalogue.user, "skills")) {
        if (!text_equal(json_text(skill, "name"), name))
            continue;
        tool_call_finish(call, json_text(skill, "text"), false, NULL);
        return 0;
    }
    return error_say(err, ENOENT, "the user has no skill \"%.80s\"; read a repository's with read_file",
                     name);
}

struct match {
    const cJSON *tool;
    int score;
    size_t order;
};

static int score_tool(const cJSON *tool, const char *query)
{
    scoped_text words = text_copy(query);
    const char *name = json_text(tool, "name");
    char *rest = NULL, *word = strtok_r(words, " ,\t\n", &rest);
    int score = 0;

    for (int i = 0; word && i < QUERY_WORDS_MAX; i++, word = strtok_r(NULL, " ,\t\n", &rest))
        score += EXACT_WEIGHT * text_ends_with(name, word) + NAME_WEIGHT * (strcasestr(name, word) != NULL) +
                 (strcasestr(json_text(tool, "description"), word) != NULL);
    return score;
}

static int by_score(const void *first, const void *second)
{
    const struct match *a = first, *b = second;

    return a->score != b->score ? b->score - a->score : (a->order > b->order) - (a->order < b->order);
}

static void describe_matches(struct match *matches, size_t count, struct buffer *into)
{
    size_t shown = 0;

    if (count > 0)
        qsort(matches, count, sizeof *matches, by_score);
    for (; shown < count && shown < SHOWN_MAX && into->length < RESULT_BYTES_MAX / 2; shown++) {
        scoped_text line = json_print(matches[shown].tool);

        buffer_printf(into, "%s\n", line);
    }
    if (shown < count)
        buffer_printf(into, "%zu more match; search for a name to see its schema:", count - shown);
    for (; shown < count && into->length < RESULT_BYTES_MAX - 128; shown++)
        buffer_printf(into, " %s", json_text(matches[shown].tool, "name"));
}

int lookup_find_tools(struct tool_call *call, struct error *err)
{
    struct match *matches = NULL;
    scoped_buffer text = {0};
    size_t count = 0;
    const cJSON *tool;
    const char *query;

    if (tool_call_text(call, "query", &query, err) < 0)
        return error_result(err);
    MAP_FOREACH(entry, &call->turn->runtime->catalogue.servers) {
        const struct tool_server *server = entry->value;

        if (server->retired || !json_lists(call->step->unlisted, server->name))
            continue;
        cJSON_ArrayForEach(tool, mcp_client_tools(server->client)) {
            const struct match match = {tool, score_tool(tool, query), count};

            if (match.score > 0)
                *ARRAY_APPEND(matches, count) = match;
        }
    }
    describe_matches(matches, count, &text);
    free(matches);

    scoped_text result =
        text_shorten(count ? text.data : "No tool matches; try other words.", RESULT_BYTES_MAX);

    tool_call_finish(call, result, false, NULL);
    return 0;
}
