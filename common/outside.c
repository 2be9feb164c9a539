#include "common/outside.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"

enum {
    LINKS_MAX = 40, /* As many as the kernel follows. */
    SHEBANG_SIZE = 256,
    OUTPUT_MAX = 1024 * 1024,
};

/* Where the link at `path` points, as an absolute path, or NULL if it is no link. */
static char *link_target(const char *path)
{
    char target[PATH_MAX] = "";

    if (readlink(path, target, sizeof target - 1) < 0)
        return NULL;
    return target[0] == '/' ? text_copy(target)
                            : text_format("%.*s/%s", (int)(strrchr(path, '/') - path), path, target);
}

/* Whether an absolute path ends in, or leads through, a folder where a sandbox could put something else. */
static bool is_exposed(const char *path, const struct strings *writable)
{
    scoped_strings ways = {0}; /* The path, and the target of each link on it. */

    strings_add(&ways, path);
    for (size_t way = 0; way < ways.count && way <= LINKS_MAX; way++) {
        scoped_text part = text_copy(ways.items[way]);

        for (char *end = part + strlen(part); end && end > part; end = strrchr(part, '/')) {
            *end = '\0';

            scoped_text real = realpath(part, NULL);
            scoped_text target = link_target(part);

            for (size_t i = 0; real && i < writable->count; i++)
                if (path_is_within(real, writable->items[i]))
                    return true;
            if (target && !strings_contain(&ways, target))
                strings_add_owned(&ways, TAKE(target));
        }
    }
    return ways.count > LINKS_MAX + 1;
}

/* Whether any word is such a path, as in "--require /srv/project/setup.js". */
static bool names_exposed(const char *text, const struct strings *writable)
{
    scoped_text words = text_copy(text);

    if (text[0] == '/' && is_exposed(text, writable))
        return true;
    for (char *rest = words, *word; (word = strsep(&rest, " \t=;,\"'"));) {
        const char *path = word[0] == '-' ? strchrnul(word, '/') : word; /* -I/srv/project */

        if (path[0] == '/' && is_exposed(path, writable))
            return true;
    }
    return false;
}

static void clean_variable(const char *name, const char *value, const struct strings *writable)
{
    scoped_text list = text_copy(value);
    scoped_strings kept = {0};
    bool changed = false;

    for (char *rest = list, *item; (item = strsep(&rest, ":"));) {
        if (names_exposed(item, writable) || (item[0] != '/' && text_equal(name, "PATH")))
            changed = true;
        else
            strings_add(&kept, item);
    }

    scoped_text joined = strings_join(&kept, ":");

    if (kept.count == 0)
        unsetenv(name);
    else if (changed)
        setenv(name, joined, 1);
}

/* A project's own set-up puts the workspace on PATH, PYTHONPATH and the like, where an interpreter
 * would look for code. Each language has its own such variables, so all are searched. */
static void clean_environment(const struct strings *writable)
{
    scoped_strings variables = {0};

    for (char **variable = environ; *variable; variable++)
        strings_add(&variables, *variable);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");

        if (value)
            clean_variable(name, value, writable);
    }
    setenv("PATH", "/usr/bin:/bin", 0);
    setenv("PWD", "/", 1);
    unsetenv("OLDPWD");
}

/* A script that was installed from a virtual environment names the interpreter in it. */
static bool has_exposed_interpreter(const char *program, const struct strings *writable)
{
    scoped_fd file = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char line[SHEBANG_SIZE + 1] = "";

    if (file < 0 || read(file, line, SHEBANG_SIZE) < 0 || !text_starts_with(line, "#!"))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return names_exposed(line + 2, writable);
}

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static char *find_program(const char *name)
{
    scoped_text path = text_copy(getenv("PATH"));

    if (strchr(name, '/'))
        return text_copy(name);
    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));) {
        scoped_text program = text_format("%s/%s", folder, name);

        if (is_file(program) && access(program, X_OK) == 0)
            return TAKE(program);
    }
    return NULL;
}

/* A file among the arguments counts too: it may be the script that an interpreter runs. */
static int check_command(const char *program, const struct strings *command, const struct strings *writable,
                         struct error *err)
{
    if (!program)
        return error_say(err, ENOENT, "it is not on PATH, outside the workspace");
    if (program[0] != '/')
        return error_say(err, EINVAL, "its path must be absolute");
    for (size_t i = 0; i < command->count; i++) {
        const char *word = i == 0 ? program : command->items[i];

        if (word[0] == '/' && is_file(word) && is_exposed(word, writable))
            return error_say(err, EPERM, "a sandbox can write %s; move it out of the workspace", word);
    }
    if (has_exposed_interpreter(program, writable))
        return error_say(err, EPERM, "a sandbox can write the interpreter that its first line names");
    return 0;
}

static pid_t spawn(const char *program, char **argv, const int stdio[3], struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    pid_t pid = 0;

    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, stdio[i], i);

    const int code = posix_spawn(&pid, program, &actions, &attributes, argv, environ);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? error_set(err, code, "start it") : pid;
}

int outside_find(const struct strings *command, const struct strings *writable, char **ret, struct error *err)
{
    scoped_strings real = {0};

    for (size_t i = 0; i < writable->count; i++)
        strings_add_owned(&real, path_real(writable->items[i]));
    if (chdir("/") < 0)
        return error_set(err, errno, "leave the workspace");
    clean_environment(&real);

    scoped_text program = find_program(command->items[0]);

    if (check_command(program, command, &real, err) < 0)
        return error_result(err);
    *ret = TAKE(program);
    return 0;
}

pid_t outside_start(const struct strings *command, const struct strings *writable, const int stdio[3],
                    struct error *err)
{
    scoped_text program = NULL;

    return outside_find(command, writable, &program, err) < 0 ? error_result(err)
                                                              : spawn(program, command->items, stdio, err);
}

int outside_read(const struct strings *command, const struct strings *writable, struct buffer *into,
                 struct error *err)
{
    scoped_fd nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int ends[2], status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "make a pipe");

    const pid_t pid = outside_start(command, writable, (int[]){nothing, ends[1], nothing}, err);

    close(ends[1]);

    const int result = fd_read_all(ends[0], OUTPUT_MAX, into);

    close(ends[0]);
    if (pid < 0)
        return error_wrap(err, "run %s", command->items[0]);
    if (waitpid(pid, &status, 0) < 0 || result < 0 || status != 0)
        return error_say(err, ECHILD, "%s failed", command->items[0]);
    return 0;
}

/* Returns whether git found a repository. Git lists SCOPE and then KEY\nVALUE, each ended by a NUL. */
static bool read_git_settings(const char *option, const char *folder, const struct strings *writable,
                              struct strings *into)
{
    char *words[] = {"git",          (char *)option, (char *)folder, "config",
                     "--show-scope", "--null",       "--list",       NULL};
    scoped_buffer list = {0};
    bool has_repository = false;

    /* Only a list of all scopes has both global files, and includes that depend on a remote. */
    outside_read(&(struct strings){words, ARRAY_COUNT(words) - 1}, writable, &list, &(struct error){0});
    for (size_t at = 0, entry; at < list.length && (entry = at + strlen(list.data + at) + 1) < list.length;
         at = entry + strlen(list.data + entry) + 1) {
        if (text_is_one_of(list.data + at, (const char *const[]){"system", "global", "command", NULL}))
            strings_add(into, list.data + entry);
        else
            has_repository = true;
    }
    return has_repository;
}

/* Git tests `gitdir:` only in a repository, and against its path as spelt too. So an empty one, reached by
 * way of the workspace, stands for those that a sandbox clones there. */
static void read_as_if_cloned(const char *workspace, const struct strings *writable, struct strings *into)
{
    char empty[] = "/tmp/postern-git-XXXXXX";
    scoped_fd folder = mkdtemp(empty) ? open(empty, O_PATH | O_CLOEXEC) : -1;
    scoped_buffer path = {0};

    if (folder < 0)
        return;
    buffer_add(&path, workspace);
    for (const char *at = workspace; (at = strchr(at, '/')); at++)
        buffer_add(&path, "/..");
    buffer_add(&path, empty);
    if (mkdirat(folder, "objects", 0700) == 0 && mkdirat(folder, "refs", 0700) == 0 &&
        symlinkat("refs/heads/.invalid", folder, "HEAD") == 0) {
        strings_free(into);
        read_git_settings("--git-dir", path.data, writable, into);
    }
    unlinkat(folder, "HEAD", 0);
    unlinkat(folder, "refs", AT_REMOVEDIR);
    unlinkat(folder, "objects", AT_REMOVEDIR);
    rmdir(empty);
}

void outside_list_git_settings(const char *workspace, const struct strings *writable, struct strings *into)
{
    const bool has_repository = read_git_settings("-C", workspace, writable, into);
    bool needs_repository = into->count == 0; /* Git lists nothing in a repository that is broken. */

    for (size_t i = 0; i < into->count; i++)
        needs_repository |= text_starts_with(into->items[i], "includeif.gitdir");
    if (needs_repository && !has_repository)
        read_as_if_cloned(workspace, writable, into);
}

cJSON *outside_git_settings(const char *workspace, const struct strings *writable)
{
    cJSON *settings = cJSON_CreateObject();
    scoped_strings entries = {0};

    outside_list_git_settings(workspace, writable, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        char *value = entries.items[i];
        const char *key = strsep(&value, "\n");

        json_set_text(settings, key, value ? value : "true");
    }
    return settings;
}
