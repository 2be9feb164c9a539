#include "batch/table.h"

#include <stdio.h>
#include <uniwidth.h>

#include "common/clock.h"

enum {
    NAME_WIDTH_MAX = 40
};

static char *outcome_in_words(const cJSON *result)
{
    const char *outcome = json_text_or(result, "outcome", "");

    return text_equal(outcome, "failed") ? text_format("failed (%d)", (int)json_integer(result, "status", 0))
                                         : text_copy(outcome);
}

char *result_in_words(const cJSON *result)
{
    scoped_text outcome = outcome_in_words(result);
    scoped_text time = duration_in_words(json_integer(result, "duration_ms", 0));
    const char *error = json_text(result, "error");

    return text_format("%s: %s, in %s%s%s", json_text_or(result, "name", ""), outcome, time,
                       error ? ": " : "", error ? error : "");
}

static char *notes_on(const cJSON *result)
{
    scoped_strings notes = {0};
    scoped_strings refused = {0};

    json_get_strings(result, "refused", &refused);

    scoped_text hosts = strings_join(&refused, ", ");

    if (json_flag(result, "changed"))
        strings_add(&notes, "has a patch");
    if (json_flag(result, "quarantined"))
        strings_add(&notes, "wrote files that went to quarantine");
    if (refused.count > 0)
        strings_add_owned(&notes, text_format("was refused %s", hosts));
    if (json_flag(result, "output_cut"))
        strings_add(&notes, "its output is cut");
    if (json_text(result, "error"))
        strings_add(&notes, json_text(result, "error"));
    return strings_join(&notes, "; ");
}

static int width_of(const char *text)
{
    return u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void print_row(int name_width, const char *name, const char *outcome, const char *time,
                      const char *notes)
{
    const int padding = name_width > width_of(name) ? name_width - width_of(name) : 0;
    scoped_text row =
        text_format("%s%*s  %-12s  %10s%s%s", name, padding, "", outcome, time, *notes ? "  " : "", notes);
    scoped_text escaped = text_escape(row);

    puts(escaped);
}

static void print_result(int name_width, const cJSON *result, bool json)
{
    if (json) {
        scoped_text line = json_print(result);

        puts(line);
        return;
    }

    scoped_text outcome = outcome_in_words(result);
    scoped_text time = json_get(result, "status") ? duration_in_words(json_integer(result, "duration_ms", 0))
                                                  : text_copy("-");
    scoped_text notes = notes_on(result);

    print_row(name_width, json_text(result, "name"), outcome, time, notes);
}

/* A result that is due to be replaced says nothing of this run. */
static cJSON *current_result(const struct results *results, const cJSON *task)
{
    scoped_json result = NULL;

    if (results_read(results, task, &result, &(struct error){0}) == 0 &&
        results_settle(results, task, result))
        return TAKE(result);

    cJSON *unfinished = json_copy(task);

    json_set_text(unfinished, "outcome", "unfinished");
    return unfinished;
}

bool table_print(const struct results *results, const cJSON *tasks, bool json)
{
    size_t ok = 0, failed = 0, unfinished = 0;
    int name_width = width_of("NAME");
    const cJSON *task;

    cJSON_ArrayForEach(task, tasks) {
        const int width = width_of(json_text(task, "name"));

        name_width = width > name_width && width <= NAME_WIDTH_MAX ? width : name_width;
    }
    if (!json)
        print_row(name_width, "NAME", "RESULT", "TIME", "NOTES");
    cJSON_ArrayForEach(task, tasks) {
        scoped_json result = current_result(results, task);

        print_result(name_width, result, json);
        if (!json_get(result, "status"))
            unfinished++;
        else if (text_equal(json_text(result, "outcome"), OUTCOME_OK))
            ok++;
        else
            failed++;
    }
    fflush(stdout);
    if (unfinished > 0)
        tell_user("%zu ok, %zu failed, %zu unfinished; the same command carries on", ok, failed, unfinished);
    else
        tell_user("%zu ok, %zu failed; the results are in %s", ok, failed, results->folder);
    return failed + unfinished == 0;
}
