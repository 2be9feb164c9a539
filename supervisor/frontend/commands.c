/* The command lines of `postern agent`, `resume`, `serve` and `mcp`, and of the ACP relay. */
#include "supervisor/session/commands.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/embed.h"
#include "common/status.h"
#include "state/launch.h"
#include "supervisor/boundary/boundary.h"
#include "supervisor/frontend/process.h"

EMBED_TEXT(agent_help, "supervisor/frontend/agent_help.txt");
EMBED_TEXT(resume_help, "supervisor/frontend/resume_help.txt");
EMBED_TEXT(serve_help, "supervisor/frontend/serve_help.txt");
EMBED_TEXT(mcp_help, "supervisor/frontend/mcp_help.txt");

/* The flags that the three commands add to the shared options. */
struct wishes {
    bool json, plan, no_plan, ephemeral, last;
    const char *schema_file, *session, *task;
};

static const char *find_conflict(const struct options *options, const struct wishes *wishes,
                                 const char *resume_id)
{
    return wishes->plan && wishes->no_plan ? "give --plan or --no-plan, not both"
           : wishes->ephemeral && options->ask == ASK_SUSPEND
               ? "an --ephemeral session can't be suspended; choose another --ask"
           : wishes->ephemeral && resume_id ? "a resumed session can't be --ephemeral"
                                            : NULL;
}

static int drive_agent(struct options *options, const struct wishes *wishes, struct frontend_spec spec)
{
    const char *conflict = find_conflict(options, wishes, spec.resume_id);
    scoped_json start = cJSON_CreateObject();

    if (conflict) {
        tell_user("%s", conflict);
        return EXIT_USAGE;
    }
    json_set_text(start, "task", wishes->task);
    json_set_text(start, "schema_file", wishes->schema_file);
    json_set_flag(start, "json", wishes->json);
    json_set_strings(start, "images", &options->images);
    if (wishes->plan || wishes->no_plan)
        json_set_flag(start, "plan", wishes->plan);
    spec.powers |= STATE_DRIVES_AGENT;
    spec.is_stored = !wishes->ephemeral;
    spec.start = start;
    return frontend_run(options, &spec);
}

/* Takes the TASK from the words that follow the first `skipped`. */
static int take_task(const struct options *options, size_t skipped, struct wishes *wishes, struct error *err)
{
    if (options->words.count > skipped + 1)
        return error_say(err, EINVAL, "the TASK is one argument; put quotes around it");
    wishes->task = options->words.count > skipped ? options->words.items[skipped] : NULL;
    return 0;
}

int command_agent(int argc, char **argv)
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
    return drive_agent(&options, &wishes, (struct frontend_spec){"agent", NULL, ASK_TERMINAL, .argv = argv});
}

int command_resume(int argc, char **argv)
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

    if (options_parse(&syntax, true, argc, argv, &options, &err) < 0 ||
        take_task(&options, wishes.last ? 0 : 1, &wishes, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (wishes.session)
        wishes.last = false;
    else if (!wishes.last && options.words.count > 0)
        wishes.session = options.words.items[0];
    if (session_find_resumable(wishes.session, wishes.last, &id, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return drive_agent(&options, &wishes, (struct frontend_spec){"agent", id, ASK_TERMINAL, .argv = argv});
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

int command_serve(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {
        {"--resume", .value = &wishes.session},   {"--last", .on = &wishes.last},
        {"--plan", .on = &wishes.plan},           {"--no-plan", .on = &wishes.no_plan},
        {"--ephemeral", .on = &wishes.ephemeral}, {0},
    };
    const struct flag_syntax syntax = {.help = serve_help, .flags = flags};
    scoped_options options = {0};
    scoped_text id = NULL;
    struct error err;

    if (options_parse(&syntax, true, join_resume_last(argc, argv), argv, &options, &err) < 0 ||
        ((wishes.session || wishes.last) &&
         session_find_resumable(wishes.session, wishes.last, &id, &err) < 0))
        return command_fail(EXIT_USAGE, &err);

    return drive_agent(
        &options, &wishes,
        (struct frontend_spec){"serve", id, ASK_QUEUE, STATE_IS_PERSON | STATE_ADDS_WORKSPACES});
}

int command_mcp(int argc, char **argv)
{
    scoped_options options = {0};
    struct error err;

    if (options_parse(&(struct flag_syntax){.help = mcp_help}, false, argc, argv, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    return frontend_run(
        &options,
        &(struct frontend_spec){"mcp", NULL, ASK_NEVER, options.ask == ASK_UNSET ? STATE_MAY_BE_PERSON : 0});
}

/* `postern acp -- AGENT`, once postern-cli has checked its words. */
int command_acp_relay(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_json start = cJSON_CreateObject();
    struct error err;

    if (options_parse(&(struct flag_syntax){.help = "", .words_end_flags = true}, false, argc, argv, &options,
                      &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    scoped_text command = options.words.count ? shell_quote((const char *const *)options.words.items) : NULL;
    const unsigned powers = STATE_RELAYS | (options.ask == ASK_UNSET ? STATE_MAY_BE_PERSON : 0);

    json_set_text(start, "relayed", command);
    return frontend_run(&options, &(struct frontend_spec){"acp", NULL, ASK_NEVER, powers, .start = start});
}
