/* The command lines of `postern agent`, `resume`, `serve` and `mcp`. All that needs no authority is worked
 * out here, and then this process becomes the supervisor. frontend/frontend.h lists what it hands over. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/frontend/frontend.h"
#include "common/embed.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/status.h"
#include "state/launch.h"
#include "state/places.h"
#include "workspace/workspace.h"

EMBED_TEXT(agent_help, "cli/frontend/agent_help.txt");
EMBED_TEXT(resume_help, "cli/frontend/resume_help.txt");
EMBED_TEXT(serve_help, "cli/frontend/serve_help.txt");
EMBED_TEXT(mcp_help, "cli/frontend/mcp_help.txt");

/* What the commands add to the shared options. */
struct wishes {
    bool json, plan, no_plan, ephemeral, last, for_acp;
    const char *schema_file, *session, *task;
};

char *postern_path(void)
{
    scoped_text folder = path_parent(program_path());

    return path_normalise(folder, "../../bin/postern");
}

int become_supervisor(const char *mode, cJSON *start, const struct strings *options)
{
    scoped_text here = getcwd(NULL, 0);
    scoped_text history_file = text_format("%s/input-history", place_state());

    json_set_text(start, "mode", mode);
    /* The front end could not name a folder that is not UTF-8, and takes the workspace instead. */
    if (here && utf8_valid_length(here, strlen(here)) == strlen(here))
        json_set_text(start, "here", here);
    json_set_text(start, "home", place_home());
    json_set_text(start, "config_folder", place_config());
    json_set_text(start, "history_file", history_file);

    scoped_text text = json_print(start);
    scoped_fd file = memfd_create("start", 0);
    scoped_strings words = {0};

    strings_add_owned(&words, postern_path());
    strings_add(&words, mode);
    strings_add_owned(&words, text_format("--drive=%d", file));
    strings_add_all(&words, options);
    if (file >= 0 && fd_write_all(file, text, strlen(text)) == 0 && lseek(file, 0, SEEK_SET) == 0)
        execv(words.items[0], words.items);
    tell_user("start %s: %s", words.items[0], strerror(errno));
    return EXIT_NO;
}

/* No value that stands alone begins with two dashes, so a word that looks like one of `own` is that flag. */
static void add_shared_options(const struct flag *own, char **argv, struct strings *into)
{
    bool flags_ended = false;

    for (char **word = argv + 1; *word; word++) {
        scoped_text name = text_copy_part(*word, strcspn(*word, "="));
        const struct flag *flag = own;

        while (flag->name && !text_equal(flag->name, name))
            flag++;
        flags_ended |= text_equal(*word, "--");
        if (flags_ended || !flag->name)
            strings_add(into, *word);
        else if (!flag->on && !strchr(*word, '='))
            word++;
    }
}

/* The flags that stand for what launch_restore has added to the options that were `given`. */
static void add_restored(const struct options *given, const struct options *options, struct strings *into)
{
    const struct {
        const char *flag, *given, *value;
    } texts[] = {
        {"-C", given->folder, options->folder},
        {"--policy", given->policy_file, options->policy_file},
        {"--tool-policy", given->tool_policy, options->tool_policy},
        {"--user", given->user, options->user},
        {"--provider", given->provider, options->provider},
        {"--model", given->model, options->model},
        {"--base-url", given->base_url, options->base_url},
        {"--api-key-env", given->api_key_env, options->api_key_env},
    };

    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        if (texts[i].value && !texts[i].given)
            strings_add_owned(into, text_format("%s=%s", texts[i].flag, texts[i].value));
    for (size_t i = given->deny.count; i < options->deny.count; i++)
        strings_add_owned(into, text_format("--deny=%s", options->deny.items[i]));
    if (options->timeout_seconds != given->timeout_seconds)
        strings_add_owned(into, text_format("--timeout=%ju", (uintmax_t)options->timeout_seconds));
    if (options->staged)
        strings_add(into, "--staged");
}

static const char *find_conflict(const struct options *options, const struct wishes *wishes,
                                 const char *resume_id)
{
    return wishes->plan && wishes->no_plan ? "give --plan or --no-plan, not both"
           : wishes->ephemeral && options->ask == ASK_SUSPEND
               ? "an --ephemeral session can't be suspended; choose another --ask"
           : wishes->ephemeral && resume_id ? "a resumed session can't be --ephemeral"
                                            : NULL;
}

static cJSON *describe_wishes(const struct options *options, const struct wishes *wishes,
                              const char *resume_id)
{
    cJSON *start = cJSON_CreateObject();

    json_set_text(start, "task", wishes->task);
    json_set_text(start, "schema_file", wishes->schema_file);
    json_set_flag(start, "json", wishes->json);
    json_set_strings(start, "images", &options->images);
    json_set_flag(start, "ephemeral", wishes->ephemeral);
    json_set_flag(start, "resumed", resume_id != NULL);
    json_set_text(start, "resume", resume_id);
    json_set_text(start, "recorded_mode", wishes->for_acp ? "acp" : NULL);
    if (wishes->plan || wishes->no_plan)
        json_set_flag(start, "plan", wishes->plan);
    return start;
}

/* For /resume. The same flags hold again, so the workspace must be the same. */
static void set_resume_command(cJSON *start, char **argv, const char *workspace)
{
    scoped_strings words = {0};

    strings_add(&words, "postern");
    strings_add(&words, "resume");
    for (char **word = argv + 1; *word; word++)
        strings_add(&words, *word);
    strings_add_owned(&words, text_format("-C=%s", workspace));
    json_set_paths(start, "resume_command", &words);
}

static int drive_agent(const char *mode, const struct flag *own, char **argv, struct options *options,
                       const struct wishes *wishes, const char *resume_id)
{
    const char *conflict = find_conflict(options, wishes, resume_id);
    const struct options given = *options;
    scoped_json start = describe_wishes(options, wishes, resume_id);
    scoped_strings restored = {0};
    scoped_strings flags = {0};
    scoped_text workspace = NULL;
    struct error err;

    if (conflict) {
        tell_user("%s", conflict);
        return EXIT_USAGE;
    }
    if (resume_id && session_is_live(resume_id)) {
        tell_user("session %s is open in another process", resume_id);
        return EXIT_NO;
    }
    if ((resume_id && launch_restore(resume_id, options, &restored, &err) < 0) ||
        workspace_find(options->folder, &workspace, &err) < 0)
        return command_fail(err.code == EINVAL ? EXIT_USAGE : EXIT_NO, &err);
    json_set_text(start, "effort", options->effort);
    json_set_integer(start, "max_steps", (int64_t)options->max_steps);
    json_set_integer(start, "max_tokens", (int64_t)options->max_tokens);
    if (!wishes->ephemeral)
        json_set(start, "launch", launch_content(options, workspace));
    if (!wishes->task && text_equal(mode, "agent"))
        set_resume_command(start, argv, workspace);
    /* A resume on another API takes over no model, so the journal's must give way then too. */
    json_set_flag(start, "names_model", given.model || (resume_id && !options->model));
    add_restored(&given, options, &flags);
    add_shared_options(own, argv, &flags);
    return become_supervisor(mode, start, &flags);
}

/* Takes the TASK from the words that follow the first `skipped`. */
static int take_task(const struct options *options, size_t skipped, struct wishes *wishes, struct error *err)
{
    if (options->words.count > skipped + 1)
        return error_say(err, EINVAL, "the TASK is one argument; put quotes around it");
    wishes->task = options->words.count > skipped ? options->words.items[skipped] : NULL;
    return 0;
}

int command_start_agent(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"--json", .on = &wishes.json},
        {"--output-schema", .value = &wishes.schema_file},
        {"--plan", .on = &wishes.plan},
        {"--ephemeral", .on = &wishes.ephemeral},
        {0},
    };
    const struct flag_syntax syntax = {.help = agent_help, .flags = flags, .most_words = SIZE_MAX};
    scoped_options options = {0};
    struct error err;

    if (options_parse(&syntax, true, argc, argv, &options, &err) < 0 ||
        take_task(&options, 0, &wishes, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return drive_agent("agent", flags, argv, &options, &wishes, NULL);
}

/* The words of set_resume_command come back escaped, as they have passed through JSON. */
static void decode_resume_command(int argc, char **argv)
{
    for (int at = 1; at < argc - 1 && text_starts_with(argv[argc - 1], "--instead="); at++)
        bytes_decode(argv[at]);
}

int command_start_resume(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"--last", .on = &wishes.last},
        {"--json", .on = &wishes.json},
        {"--output-schema", .value = &wishes.schema_file},
        {"--plan", .on = &wishes.plan},
        {"--no-plan", .on = &wishes.no_plan},
        {"--instead", .value = &wishes.session}, /* Added to the last command line by /resume. */
        {0},
    };
    const struct flag_syntax syntax = {.help = resume_help, .flags = flags, .most_words = SIZE_MAX};
    scoped_options options = {0};
    scoped_text id = NULL;
    struct error err;

    decode_resume_command(argc, argv);
    if (options_parse(&syntax, true, argc, argv, &options, &err) < 0 ||
        take_task(&options, wishes.last ? 0 : 1, &wishes, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (wishes.session)
        wishes.last = false;
    else if (!wishes.last && options.words.count > 0)
        wishes.session = options.words.items[0];
    if (session_find_resumable(wishes.session, wishes.last, &id, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return drive_agent("agent", flags, argv, &options, &wishes, id);
}

/* --last may stand wherever SESSION does, but the flag reader takes no value that looks like a flag. */
static int join_resume_last(int argc, char **argv)
{
    for (int at = 1; at + 1 < argc; at++)
        if (text_equal(argv[at], "--resume") && text_equal(argv[at + 1], "--last")) {
            memmove(argv + at, argv + at + 1, (size_t)(argc - at) * sizeof *argv);
            return argc - 1;
        }
    return argc;
}

int command_start_serve(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"--resume", .value = &wishes.session},
        {"--last", .on = &wishes.last},
        {"--plan", .on = &wishes.plan},
        {"--no-plan", .on = &wishes.no_plan},
        {"--ephemeral", .on = &wishes.ephemeral},
        {"--for-acp", .on = &wishes.for_acp},
        {0},
    };
    const struct flag_syntax syntax = {.help = serve_help, .flags = flags};
    scoped_options options = {0};
    scoped_text id = NULL;
    struct error err;

    if (options_parse(&syntax, true, join_resume_last(argc, argv), argv, &options, &err) < 0 ||
        ((wishes.session || wishes.last) &&
         session_find_resumable(wishes.session, wishes.last, &id, &err) < 0))
        return command_fail(EXIT_USAGE, &err);
    return drive_agent("serve", flags, argv, &options, &wishes, id);
}

int command_start_mcp(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_json start = cJSON_CreateObject();
    scoped_strings flags = {0};
    struct error err;

    if (options_parse(&(struct flag_syntax){.help = mcp_help}, false, argc, argv, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    add_shared_options(&(struct flag){0}, argv, &flags);
    return become_supervisor("mcp", start, &flags);
}
