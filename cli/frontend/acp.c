/* `postern acp`. With another agent it becomes the supervisor. For Postern's own, it starts the front end
 * that reads the editor's messages, and a `postern serve` for each session that this front end asks for. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/frontend/frontend.h"
#include "common/embed.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "common/message.h"
#include "common/status.h"
#include "state/options.h"
#include "state/places.h"

EMBED_TEXT(help, "cli/frontend/acp_help.txt");

#define SERVERS_PATH "/dev/fd/3"

enum {
    SERVERS_FD = 3
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};
static int frontend = -1; /* The socket to it. */

static void add_words(struct strings *list, char **words, int count)
{
    for (int i = 0; i < count; i++)
        strings_add(list, words[i]);
}

/* ---- Another agent */

static int become_relay(int argc, char **argv, int first_word, const struct strings *variables)
{
    scoped_text command = shell_quote((const char *const *)argv + first_word);
    scoped_json start = cJSON_CreateObject();
    scoped_strings options = {0};

    json_set_text(start, "relayed", command);
    json_set_strings(start, "variables", variables);
    add_words(&options, argv + 1, argc - 1);
    return become_supervisor("acp", start, &options);
}

/* `postern wrap` comes back to `postern acp` with the preset's options and command. */
static int become_wrap(char **options, int option_count, char **rest, int rest_count)
{
    scoped_strings words = {0};

    strings_add_owned(&words, postern_path());
    strings_add(&words, "wrap");
    strings_add(&words, "--acp");
    add_words(&words, options, option_count);
    add_words(&words, rest, rest_count);
    execv(words.items[0], words.items);
    tell_user("start %s: %s", words.items[0], strerror(errno));
    return EXIT_NO;
}

static int run_other_agent(int argc, char **argv, const struct options *options)
{
    const int word_count = (int)options->words.count, first = argc - word_count;

    if (!text_equal(argv[first - 1], "--"))
        return become_wrap(argv + 1, first - 1, argv + first, word_count);
    /* A second Postern could not start inside the sandbox, so the two become one. */
    if (text_equal(path_name(argv[first]), "postern") && text_equal(argv[first + 1], "wrap"))
        return become_wrap(argv + 1, first - 2, argv + first + 2, word_count - 2);
    return become_relay(argc, argv, first, &options->env);
}

/* ---- Postern's own agent */

/* As `postern agent` would choose it in that folder. */
static int choose_workspace(const struct options *options, const char *folder, char **ret, struct error *err)
{
    scoped_fd here = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_text real = realpath(folder, NULL);

    if (!real || here < 0 || (!options->folder && chdir(real) < 0))
        return error_say(err, EINVAL, "cwd %s: %s", folder, strerror(errno));

    const int result = workspace_find(options->folder, ret, err);

    /* The options' relative paths must never be read from a folder that the editor has named. */
    if (fchdir(here) < 0)
        exit(EXIT_NO);
    if (result == 0 && !path_is_within(real, *ret))
        return error_say(err, EINVAL, "%s is outside the workspace %s; leave out -C", real, *ret);
    return result;
}

/* The front end gives only this one key of a policy. NULL gives NULL. */
static char *policy_with_servers(const cJSON *servers)
{
    scoped_json policy = cJSON_CreateObject();

    json_set(cJSON_AddObjectToObject(policy, "agent"), "mcp_servers", json_copy(servers));
    return servers ? json_print(policy) : NULL;
}

/* `fds` are its stdin and stdout, its stderr, and the file of MCP servers. */
static int spawn_serve(const struct strings *words, const int fds[3], struct error *err)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fds[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fds[0], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fds[1], STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fds[2], SERVERS_FD);

    const int failure = posix_spawn(&(pid_t){0}, words->items[0], &actions, NULL, words->items, environ);

    posix_spawn_file_actions_destroy(&actions);
    return failure ? error_set(err, failure, "start %s", words->items[0]) : 0;
}

static int start_session(const struct options *options, const struct strings *serve, const cJSON *request,
                         int ret_fds[2], struct error *err)
{
    scoped_text workspace = NULL;
    scoped_strings words = {0};
    int pair[2], errors[2];

    if (choose_workspace(options, json_text_or(request, "cwd", ""), &workspace, err) < 0)
        return error_result(err);

    /* The servers' variables hold keys, which a command line would show to every user of the machine. */
    scoped_text servers = policy_with_servers(json_get(request, "mcp_servers"));
    scoped_fd servers_file = memfd_create("mcp-servers", MFD_CLOEXEC);

    if (servers_file < 0 || (servers && fd_write_all(servers_file, servers, strlen(servers)) < 0) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, errno, "start a session");

    scoped_fd ours = pair[0];
    scoped_fd theirs = pair[1];

    if (pipe2(errors, O_CLOEXEC) < 0)
        return error_set(err, errno, "start a session");

    scoped_fd errors_out = errors[0];
    scoped_fd errors_in = errors[1];

    strings_add_all(&words, serve);
    strings_add_owned(&words, text_format("-C=%s", workspace));
    if (json_text(request, "resume"))
        strings_add_owned(&words, text_format("--resume=%s", json_text(request, "resume")));
    if (servers)
        strings_add(&words, "--tool-policy=" SERVERS_PATH);
    if (spawn_serve(&words, (int[]){theirs, errors_in, servers_file}, err) < 0)
        return error_result(err);
    ret_fds[0] = fd_take(&ours);
    ret_fds[1] = fd_take(&errors_out);
    return 2;
}

/* Returns how many descriptors go with the reply. */
static int carry_out(const struct options *options, const struct strings *serve,
                     const struct message *request, cJSON *reply, int ret_fds[2], struct error *err)
{
    const struct helper_spec cli = {(const char *const[]){"postern-cli", "--frontend", NULL},
                                    (const char *const[]){"HOME=", "XDG_", NULL}};
    scoped_text workspace = NULL;

    if (text_equal(request->type, "session.start"))
        return start_session(options, serve, request->body, ret_fds, err);
    if (text_equal(request->type, "cli.open"))
        return (ret_fds[0] = helper_start(&cli, NULL, err)) < 0 ? error_result(err) : 1;
    if (!text_equal(request->type, "workspace.find"))
        return error_say(err, EPROTO, "there is no request \"%.40s\"", request->type);

    const int result = choose_workspace(options, json_text_or(request->body, "cwd", ""), &workspace, err);

    json_set_text(reply, "workspace", workspace);
    return result;
}

static void answer(const struct options *options, const struct strings *serve, const struct message *request)
{
    scoped_json reply = json_typed("reply");
    int fds[2] = {-1, -1};
    struct error err;
    const int count = carry_out(options, serve, request, reply, fds, &err);

    if (count < 0) {
        json_set_text(reply, "error", err.text);
        json_set_integer(reply, "code", err.code);
    }
    (void)message_send(frontend, reply, fds, count < 0 ? 0 : (size_t)count, &err);
    fd_drop(&fds[0]);
    fd_drop(&fds[1]);
}

static void hang_up(UNUSED int signal)
{
    shutdown(frontend, SHUT_RDWR);
}

static int serve_frontend(const struct options *options, const struct strings *serve)
{
    const struct helper_spec helper = {(const char *const[]){"postern-frontend", NULL},
                                       .in_foreground = true};
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_json start = json_typed("start");
    struct error err;
    pid_t pid;
    int status = 0;

    json_set_text(start, "mode", "acp");
    json_set_flag(start, "may_be_person", options->ask == ASK_UNSET);
    if ((frontend = helper_start(&helper, &pid, &err)) < 0 ||
        message_send(frontend, start, NULL, 0, &err) < 0)
        return command_fail(EXIT_NO, &err);
    for (size_t i = 0; i < ARRAY_COUNT(ending_signals); i++)
        signal(ending_signals[i], hang_up);
    for (struct message request; message_receive(&reader, frontend, -1, &request, &err) == 0;) {
        answer(options, serve, &request);
        message_free(&request);
        for (int ended_status, ended; (ended = waitpid(-1, &ended_status, WNOHANG)) > 0;)
            status = ended == pid ? ended_status : status;
    }
    hang_up(0);
    /* Each session closes its asks and its log before the editor sees this process end. */
    for (int ended_status, ended; (ended = wait(&ended_status)) > 0;)
        status = ended == pid ? ended_status : status;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_NO;
}

static int check_options(int argc, char **argv, struct options *ret, struct error *err)
{
    const struct flag flags[] = {{"--plan", .on = &(bool){false}}, {0}};
    struct flag_syntax syntax = {.help = help, .flags = flags, .words_end_flags = true};
    scoped_options without_model = {0};

    if (options_parse(&syntax, true, argc, argv, ret, err) < 0)
        return error_result(err);
    if (ret->ask == ASK_TERMINAL || ret->ask == ASK_SUSPEND)
        return error_say(err, EINVAL, "with `acp`, asks go to the editor unless --ask is queue or never");
    if (ret->words.count == 0 && (ret->images.count > 0 || ret->tool_policy))
        return error_say(err, EINVAL, "with `acp`, the editor gives the images and the --tool-policy");
    if (ret->words.count == 0 && text_equal(argv[argc - 1], "--"))
        return error_say(err, EINVAL, "the agent's command must follow --");
    syntax.flags = NULL;
    if (ret->words.count > 0 && options_parse(&syntax, false, argc, argv, &without_model, err) < 0)
        return error_say(err, EINVAL,
                         "--plan and the model's options are for Postern's own agent; give another "
                         "agent's options after its name");
    return 0;
}

int command_acp(int argc, char **argv)
{
    scoped_options options = {0};
    scoped_strings serve = {0};
    struct error err;

    if (check_options(argc, argv, &options, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (options.words.count > 0)
        return run_other_agent(argc, argv, &options);
    strings_add_owned(&serve, postern_path());
    strings_add(&serve, "serve");
    strings_add(&serve, "--for-acp");
    add_words(&serve, argv + 1, argc - 1);
    return serve_frontend(&options, &serve);
}
