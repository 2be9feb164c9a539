#include "cli/policy/registries.h"

#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/json.h"
#include "common/loop.h"

enum {
    ANSWER_MS = 30000,
    ANSWER_BYTES_MAX = 1024 * 1024,
};

/* URLs count on those lines of the answer that hold `marker`. */
static const struct question {
    const char *tool, *marker;
    const char *argv[7];
    bool in_cache_path; /* The answer is a path in cargo's log, and counts if the row before has none. */
} questions[] = {
    {"npm", "registry = ", {"npm", "config", "list", "--long"}},
    {"pip",
     "Base URL",
     {"pip3", "install", "--help"}}, /* Only its help shows the index that it has built in. */
    {"pip", "index-url", {"pip3", "config", "list"}},
    {"cargo", ".registry = ", {"cargo", "-Z", "unstable-options", "config", "get", "source"}},
    {"cargo",
     "cache_path=",
     {"cargo", "info", "--offline", "--registry", "crates-io", "no-such-crate"},
     true},
    {"cargo", ".index = ", {"cargo", "-Z", "unstable-options", "config", "get", "registries"}},
    {"Go", "", {"go", "env", "GOPROXY"}},
};

/* Keep the tools from fetching anything, and their answers on one line. */
static const char *const fixed_variables[] = {
    "COLUMNS=1000",
    "GOTOOLCHAIN=local",
    "npm_config_update_notifier=false",
    "RUSTC_BOOTSTRAP=1",
    "RUSTUP_AUTO_INSTALL=0",
    "PIP_DISABLE_PIP_VERSION_CHECK=1",
    "CARGO_LOG=cargo::sources::registry=debug",
};

struct inquiry {
    uv_process_t process;
    int answer;
    bool running;
};

static bool is_outside(const char *path, const char *workspace)
{
    scoped_text real = path[0] == '/' ? realpath(path, NULL) : NULL;

    return real && !path_is_within(real, workspace) && !path_is_within(path, workspace);
}

static void list_search_folders(const char *workspace, struct strings *folders)
{
    scoped_text path = text_copy(getenv("PATH"));

    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));)
        if (is_outside(folder, workspace))
            strings_add(folders, folder);
}

static char *find_program(const char *name, const struct strings *folders, const char *workspace)
{
    for (size_t i = 0; i < folders->count; i++) {
        scoped_text path = text_format("%s/%s", folders->items[i], name);

        if (access(path, X_OK) == 0 && is_outside(path, workspace))
            return TAKE(path);
    }
    return NULL;
}

static bool is_set_in(const struct strings *variables, const char *assignment)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], assignment, strcspn(assignment, "=") + 1) == 0)
            return true;
    return false;
}

static bool leads_into(const char *assignment, const char *workspace)
{
    scoped_text copy = text_copy(assignment);

    for (char *rest = copy, *part; (part = strsep(&rest, "=: "));) {
        scoped_text real = part[0] == '/' ? realpath(part, NULL) : NULL;

        if (real && path_is_within(real, workspace))
            return true;
    }
    return strstr(assignment, workspace);
}

static void list_variables(const char *workspace, const struct strings *folders, struct strings *variables)
{
    scoped_text path = strings_join(folders, ":");

    strings_add_owned(variables, text_format("PATH=%s", path));
    for (size_t i = 0; i < ARRAY_COUNT(fixed_variables); i++)
        strings_add(variables, fixed_variables[i]);
    for (char **assignment = environ; *assignment; assignment++)
        if (!is_set_in(variables, *assignment) && !leads_into(*assignment, workspace))
            strings_add(variables, *assignment);
}

static void on_answered(uv_process_t *process, UNUSED int64_t status, UNUSED int signal)
{
    ((struct inquiry *)process)->running = false;
    uv_close((uv_handle_t *)process, NULL);
}

static void start(uv_loop_t *loop, struct inquiry *inquiry, const struct question *question,
                  const char *program, char **variables)
{
    uv_stdio_container_t stdio[3] = {0};
    const char *argv[ARRAY_COUNT(question->argv)];
    const uv_process_options_t options = {on_answered, program,          (char **)argv, variables,
                                          "/",         .stdio_count = 3, .stdio = stdio};

    stdio[question->in_cache_path ? STDERR_FILENO : STDOUT_FILENO] =
        (uv_stdio_container_t){UV_INHERIT_FD, .data.fd = inquiry->answer};
    memcpy(argv, question->argv, sizeof argv);
    argv[0] = program;
    inquiry->running = uv_spawn(loop, &inquiry->process, &options) == 0;
    if (!inquiry->running)
        uv_close((uv_handle_t *)&inquiry->process, NULL);
}

static void on_deadline(void *context)
{
    struct inquiry *inquiries = context;

    for (size_t i = 0; i < ARRAY_COUNT(questions); i++) {
        if (inquiries[i].running) {
            tell_user("%s did not answer, so its registries may be missing", questions[i].tool);
            uv_process_kill(&inquiries[i].process, SIGKILL);
        }
    }
}

static void wait_for_all(uv_loop_t *loop, struct inquiry *inquiries)
{
    struct timer *deadline = timer_new(loop, on_deadline, inquiries);

    timer_start(deadline, ANSWER_MS);
    for (size_t i = 0; i < ARRAY_COUNT(questions); i++)
        while (inquiries[i].running)
            uv_run(loop, UV_RUN_ONCE);
    timer_close(deadline);
    uv_run(loop, UV_RUN_DEFAULT);
}

static bool has_private_address(const struct host *host)
{
    struct addrinfo *list = NULL;
    struct address address;
    bool found = false;

    if (getaddrinfo(host->text, NULL, NULL, &list) != 0)
        return false;
    for (const struct addrinfo *item = list; item; item = item->ai_next)
        found |= address_from_socket(item->ai_addr, &address) && address_classify(&address) != ADDRESS_PUBLIC;
    freeaddrinfo(list);
    return found;
}

/* `authority` follows the "://" of a URL. A user name and password in it go no further. */
static void add_registry(struct registries *found, const char *tool, const char *authority, uint16_t port)
{
    const char *end = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(end - authority));
    const char *host = user_end ? user_end + 1 : authority;
    struct registry registry = {tool};
    struct error ignored;

    if (endpoint_parse(host, (size_t)(end - host), port, &registry.host, &registry.port, &ignored) < 0)
        return;
    for (size_t i = 0; i < found->count; i++)
        if (host_equal(&found->items[i].host, &registry.host) && found->items[i].port == registry.port)
            return;
    registry.private = has_private_address(&registry.host);
    *ARRAY_APPEND(found->items, found->count) = registry;
}

static void add_url(struct registries *found, const char *tool, const char *word)
{
    const char *secure = strstr(word, "https://"), *plain = strstr(word, "http://");

    if (secure || plain)
        add_registry(found, tool, strstr(word, "://") + 3, secure ? 443 : 80);
}

/* No setting holds cargo's built-in registry, but it looks for a crate in .../HOST-HASH/.cache/. Once it has
 * fetched from there, the config.json beside that cache names the host for downloads. */
static void read_cache_path(const char *tool, char *line, struct registries *found)
{
    char *folder = strchr(line, '/'), *end = folder ? strstr(folder, "/.cache/") : NULL;
    scoped_buffer text = {0};
    scoped_json config = NULL;
    struct error ignored;

    if (!end)
        return;
    for (char *later; (later = strstr(end + 1, "/.cache/"));)
        end = later;
    *end = '\0';

    scoped_text path = text_format("%s/config.json", folder);
    char *name = strrchr(folder, '/'), *hash = name ? strrchr(name, '-') : NULL;

    if (!hash)
        return;
    *hash = '\0';
    add_registry(found, tool, name + 1, 443);
    if (file_read(AT_FDCWD, path, ANSWER_BYTES_MAX, &text, &ignored) == 0 &&
        json_parse(buffer_text(&text), text.length, &config, &ignored) == 0)
        add_url(found, tool, json_text_or(config, "dl", ""));
}

/* Returns whether a line held the marker. */
static bool read_answer(const struct question *question, int fd, struct registries *found)
{
    scoped_buffer answer = {0};
    bool answered = false;

    if (lseek(fd, 0, SEEK_SET) < 0 || fd_read_all(fd, ANSWER_BYTES_MAX, &answer) < 0)
        return false;
    for (char *rest = answer.data, *line; (line = strsep(&rest, "\n"));) {
        if (line[0] == ';' || !strstr(line, question->marker))
            continue;
        answered = true;
        if (question->in_cache_path)
            read_cache_path(question->tool, strstr(line, question->marker), found);
        else
            for (const char *word; (word = strsep(&line, " \t\r\"',|()\\"));)
                add_url(found, question->tool, word);
    }
    return answered;
}

void registries_find(const char *workspace, struct registries *ret)
{
    struct inquiry inquiries[ARRAY_COUNT(questions)] = {0};
    scoped_strings folders = {0}, variables = {0};
    bool answered = false; /* The question before. */
    uv_loop_t loop;

    *ret = (struct registries){0};
    if (uv_loop_init(&loop) < 0)
        return;
    list_search_folders(workspace, &folders);
    list_variables(workspace, &folders, &variables);
    for (size_t i = 0; i < ARRAY_COUNT(questions); i++) {
        scoped_text program = find_program(questions[i].argv[0], &folders, workspace);

        inquiries[i].answer = program ? memfd_create("answer", MFD_CLOEXEC) : -1;
        if (inquiries[i].answer >= 0)
            start(&loop, &inquiries[i], &questions[i], program, variables.items);
    }
    wait_for_all(&loop, inquiries);
    uv_loop_close(&loop);
    for (size_t i = 0; i < ARRAY_COUNT(questions); i++) {
        scoped_fd answer = inquiries[i].answer;

        if (answer >= 0 && !(questions[i].in_cache_path && answered))
            answered = read_answer(&questions[i], answer, ret);
    }
}
