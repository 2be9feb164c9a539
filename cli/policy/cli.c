#include "cli/policy/cli.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/confined.h"
#include "cli/layers/build.h"
#include "cli/policy/saved.h"
#include "common/store.h"
#include "state/grant_store.h"
#include "state/places.h"

enum {
    COLUMN_MAX = 50
};

static const char help[] =
    "Usage: postern policy COMMAND\n"
    "\n"
    "  init                 write a short, commented policy for this workspace\n"
    "  check [FILE]         report every fault and warning\n"
    "  show                 print the merged policy, with the origin of each rule\n"
    "  trust                review the workspace's policy, and let it loosen yours\n"
    "  explain HOST[:PORT]  say what would happen to a connection, and why\n"
    "  allow PATTERN        save a grant for this workspace\n"
    "  deny PATTERN         save a refusal for this workspace\n"
    "  suggest [SESSION]    print the smallest policy that allows what a session used\n"
    "\n"
    "Examples\n"
    "  postern policy init\n"
    "  postern policy allow '*.example.com'\n"
    "  postern policy explain git.example.com:22\n";

int command_policy(int argc, char **argv)
{
    static const struct command commands[] = {
        {"init", policy_command_init},   {"check", policy_command_check},     {"show", policy_command_show},
        {"trust", policy_command_trust}, {"explain", policy_command_explain}, {"allow", policy_command_allow},
        {"deny", policy_command_deny},   {"suggest", policy_command_suggest}, {0},
    };

    return command_dispatch(commands, "postern policy", help, argc, argv);
}

static void open_named(struct sources *sources, enum source_kind kind, const char *name,
                       struct diagnostics *diagnostics)
{
    struct error err;

    sources->files[kind] = (struct source){.name = text_copy(name), .path = text_copy(name)};
    if (name && sources_read(sources, kind, &sources->files[kind].text, &err) < 0)
        diagnostics_add(diagnostics, DIAGNOSTIC_FAULT, name, "%s", err.text);
}

/* The file is meant for other people's machines, so only what the command line names is put on top of it. */
static void open_as_system(struct sources *sources, const struct options *options, const char *workspace,
                           struct diagnostics *diagnostics)
{
    *sources =
        (struct sources){.options = options, .workspace = text_copy(workspace), .here = getcwd(NULL, 0)};
    open_named(sources, SOURCE_TOOL, options->tool_policy, diagnostics);
    open_named(sources, SOURCE_OPTION, options->policy_file, diagnostics); /* As such, it must exist. */
    sources->files[SOURCE_SYSTEM] = sources->files[SOURCE_OPTION];
    sources->files[SOURCE_OPTION] = (struct source){0};
}

int loaded_policy_read(struct loaded_policy *loaded, const struct options *options, struct error *err)
{
    scoped_text workspace = NULL;
    char hash[DIGEST_SIZE];

    if (workspace_find(options->folder, &workspace, err) < 0 && options->folder)
        return error_result(err);
    draft_init(&loaded->draft);
    if (loaded->option_is_system)
        open_as_system(&loaded->sources, options, workspace, &loaded->draft.diagnostics);
    else
        sources_open(&loaded->sources, options, workspace, &loaded->draft.diagnostics);
    become_reader();
    sources_build(&loaded->sources, NULL, &loaded->draft, hash);
    return 0;
}

int loaded_policy_open(struct loaded_policy *loaded, const struct options *options, struct error *err)
{
    if (loaded_policy_read(loaded, options, err) < 0 ||
        diagnostics_to_error(&loaded->draft.diagnostics, err) < 0)
        return error_result(err);
    /* "/" is never a workspace, so only the grants for everywhere hold there. */
    return grant_store_list(loaded->sources.workspace ? loaded->sources.workspace : "/", &loaded->grants,
                            err);
}

void loaded_policy_free(struct loaded_policy *loaded)
{
    sources_free(&loaded->sources);
    draft_free(&loaded->draft);
    grants_free(&loaded->grants);
}

int workspace_flags_parse(const char *command_help, const struct flag *flags, int argc, char **argv,
                          char **ret_workspace, struct error *err)
{
    const char *folder = NULL;
    const struct flag folder_flag[] = {{"-C", .value = &folder}, {0}};
    scoped_strings words = {0};

    if (flags_parse(&(struct flag_syntax){command_help, folder_flag, flags}, argc, argv, &words, err) < 0)
        return error_result(err);
    return workspace_find(folder, ret_workspace, err);
}

void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    scoped_text text = text_vformat(format, arguments);
    va_end(arguments);

    scoped_text safe = text_escape(text);

    puts(safe);
}

void measure_row(void *context, const struct policy_row *row)
{
    struct columns *columns = context;
    scoped_text value = policy_row_text(row);

    columns->key = MAX(columns->key, (int)strlen(row->key));
    columns->value = MAX(columns->value, (int)strnlen(value, COLUMN_MAX));
}

void print_row(void *context, const struct policy_row *row)
{
    const struct columns *columns = context;
    scoped_text value = policy_row_text(row);

    print_line("%-*s  %-*s  %s%s%s%s", columns->key, row->key, columns->value, value,
               row->origin ? row->origin : "(default)", row->is_locked ? " (locked)" : "",
               row->reason ? "  # " : "", row->reason ? row->reason : "");
}

bool can_confirm(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool confirm(const char *question)
{
    scoped_text answer = NULL;
    size_t size = 0;

    fflush(stdout);
    tcflush(STDIN_FILENO, TCIFLUSH); /* What was typed before the question does not answer it. */
    fprintf(stderr, "%s [y/N] ", question);
    if (getline(&answer, &size, stdin) < 0)
        return false;
    answer[strcspn(answer, " \r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

int trust_pin(const char *workspace, const char *digest, struct error *err)
{
    scoped_text path = trust_path(workspace);
    scoped_json pin = cJSON_CreateObject();

    json_set_text(pin, "workspace", workspace);
    json_set_text(pin, "sha256", digest);
    if (record_saved_change("trust", pin, true, err) < 0)
        return error_result(err);
    return store_write(AT_FDCWD, path, pin, err);
}
