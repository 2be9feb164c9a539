#include "sandbox/zygote/report.h"

#include <string.h>
#include <sys/param.h>

#include "common/file.h"
#include "sandbox/plan.h"
#include "sandbox/zygote/say.h"

static char *printable(const char path[ACTIVITY_PATH_SIZE])
{
    scoped_text ended = text_copy_part(path, strnlen(path, ACTIVITY_PATH_SIZE));

    return text_escape(ended);
}

static cJSON *describe_programs(const struct activity *activity)
{
    cJSON *fields = cJSON_CreateObject(), *programs = cJSON_CreateObject();
    const size_t count = MIN(activity->program_count, ACTIVITY_PROGRAMS_MAX);

    for (size_t i = 0; i < count; i++) {
        scoped_text path = printable(activity->programs[i].path);

        json_set_integer(programs, path, (uint32_t)activity->programs[i].count);
    }
    json_set(fields, "programs", programs);
    if (activity->unlisted)
        json_set_integer(fields, "more", (uint32_t)activity->unlisted);
    if (activity->is_partial)
        json_set_flag(fields, "partial", true);
    return fields;
}

static const char *cure_for_nesting(const char *program)
{
    static const struct {
        const char *part, *cure;
    } cures[] = {
        {"chrom", "start it with --no-sandbox"},
        {"headless_shell", "start it with --no-sandbox"},
        {"electron", "start it with --no-sandbox"},
        {"firefox", "set MOZ_DISABLE_CONTENT_SANDBOX=1"},
        {"codex", "start Codex with --dangerously-bypass-approvals-and-sandbox"},
        {"bwrap",
         "run the command without bubblewrap (Codex: --dangerously-bypass-approvals-and-sandbox; Claude "
         "Code: \"sandbox\": {\"enabled\": false} in its settings)"},
        {"bazel", "build with --spawn_strategy=local"},
        {"podman", "run containers outside"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cures); i++)
        if (strstr(program, cures[i].part))
            return cures[i].cure;
    return "switch that program's sandbox off, or run it outside";
}

static void explain_walls(struct ending *ending, const struct activity *activity)
{
    scoped_text nesting = printable(activity->nesting);
    scoped_text foreign = printable(activity->foreign);

    /* Many programs try for a namespace and do well without. */
    if (*nesting && ending->status != 0)
        strings_add_owned(&ending->notes,
                          text_format("%s tried to start a sandbox of its own, which can't be done inside "
                                      "Postern's; %s",
                                      nesting, cure_for_nesting(nesting)));
    if (*foreign)
        strings_add_owned(
            &ending->notes,
            text_format("%s is a 32-bit program, and the sandbox allows only 64-bit system calls; "
                        "use a 64-bit build",
                        foreign));
}

static void explain_limits(struct ending *ending)
{
    static const struct {
        enum sandbox_limit bit;
        const char *note;
    } limits[] = {
        {SANDBOX_LIMIT_TMP, "the command hit the limit on the size of /tmp (limits.tmp_mb)"},
        {SANDBOX_LIMIT_PROCESSES, "the command hit the limit on processes (limits.processes)"},
        {SANDBOX_LIMIT_MEMORY, "the command hit the limit on memory (limits.memory_mb)"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(limits); i++)
        if (ending->limits_hit & limits[i].bit)
            strings_add(&ending->notes, limits[i].note);
    if (ending->left_behind == 1)
        strings_add(&ending->notes, "a background process was ended with the command");
    else if (ending->left_behind > 1)
        strings_add_owned(&ending->notes, text_format("%u background processes were ended with the command",
                                                      ending->left_behind));
}

void report_end(int supervisor, struct ending *ending, struct activity *activity)
{
    cJSON *body = json_typed("ended");

    explain_limits(ending);
    explain_walls(ending, activity);
    json_set_integer(body, "status", ending->status);
    json_set_integer(body, "limits", ending->limits_hit);
    json_set_integer(body, "left_behind", ending->left_behind);
    json_set_flag(body, "broker", ending->has_broker);
    json_set_strings(body, "notes", &ending->notes);
    json_set(body, "programs", describe_programs(activity));
    plan_say(supervisor, body, NULL, 0, &(struct error){0});
    activity->is_reported = true;
    strings_free(&ending->notes);
}
