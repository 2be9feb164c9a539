/* Finding an agent's program, and the executables that speak for it. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "settings/agents/agent.h"
#include "settings/collect/host_files.h"
#include "settings/tools/tools.h"

#define OWN_FOLDER "/run/postern/agent"
#define OWN_NODE OWN_FOLDER "/bin/node"

static void add_program(struct agent *agent, const char *pattern)
{
    if (!strings_contain(&agent->programs, pattern))
        strings_add(&agent->programs, pattern);
}

/* The real path, which the caller owns; NULL if there is none that commands can't change. */
static char *resolve_program(struct collection *all, const char *name)
{
    scoped_text found = *name == '/' ? text_copy(name) : find_on_path(all, name);
    scoped_text real = found ? host_resolve(all, found) : NULL;

    return real && !host_is_changing(all, real) ? TAKE(real) : NULL;
}

static void add_from_path(struct agent *agent, const char *name)
{
    scoped_text real = resolve_program(agent->all, name);

    if (real)
        add_program(agent, real);
}

/* A launcher or a version manager's shim starts the real program from somewhere in its own folder. */
static void add_below(struct agent *agent, const char *folder)
{
    const cJSON *name;

    for (size_t i = 0; i < agent->all->changing.count; i++)
        if (path_is_within(agent->all->changing.items[i], folder) ||
            path_is_within(folder, agent->all->changing.items[i]))
            return;
    cJSON_ArrayForEach(name, json_get(agent->preset, "executables")) {
        scoped_text pattern = text_format("%s/**/%s", folder, name->valuestring);

        add_program(agent, pattern);
    }
}

/* Adds the interpreter that a script's first line names, and its options. */
static void read_interpreter(const char *path, struct strings *into)
{
    char line[256] = "";
    scoped_fd file = open(path, O_RDONLY | O_CLOEXEC);

    if (read(file, line, sizeof line - 1) <= 2 || !text_starts_with(line, "#!"))
        return;
    line[strcspn(line, "\n")] = '\0';
    for (char *rest = line + 2, *word; (word = strsep(&rest, " \t"));)
        if (*word && (into->count > 0 || (!text_equal(path_name(word), "env") && *word != '-')))
            strings_add(into, word);
}

static int compare_versions(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Lists the programs that a shim of asdf, mise, nodenv or Volta may start, the newest version last. It is
 * not run to find out, as it would follow the repository's settings. Lists nothing for any other program. */
static void list_behind_shim(struct collection *all, const char *shim, struct strings *into)
{
    scoped_text folder = path_parent(shim);
    scoped_text root = path_parent(folder);
    scoped_text target = host_resolve(all, shim);
    scoped_text pattern =
        text_format("%s/{installs/*,versions,tools/image/{node,packages,packages/@*}}/*/bin", root);
    glob_t bins = {0};

    if (!text_equal(path_name(folder), "shims") && !(target && text_ends_with(target, "/volta-shim")))
        return;
    glob(pattern, GLOB_BRACE, NULL, &bins);
    for (size_t i = 0; i < bins.gl_pathc; i++) {
        scoped_text program = path_join(bins.gl_pathv[i], path_name(shim));
        scoped_text real = resolve_program(all, program);

        if (real && !strings_contain(into, real))
            strings_add(into, real);
        for (char *end; (end = strrchr(program, '/')) > program + strlen(root);
             collection_watch(all, program))
            *end = '\0'; /* Another version may be installed later. */
    }
    globfree(&bins);
    if (into->count > 1)
        qsort(into->items, into->count, sizeof *into->items, compare_versions);
}

/* Behind a shim, that is the one which the script was installed with, or else the newest. */
static char *find_node(struct collection *all, const char *interpreter, const char *script)
{
    scoped_text found = *interpreter == '/' ? text_copy(interpreter) : find_on_path(all, interpreter);
    scoped_strings installed = {0};

    if (found)
        list_behind_shim(all, found, &installed);
    for (size_t i = 0; i < installed.count; i++) {
        scoped_text root = path_normalise(installed.items[i], "../..");

        if (path_is_within(script, root) || i == installed.count - 1)
            return text_copy(installed.items[i]);
    }
    return resolve_program(all, interpreter);
}

static bool is_run_by_node(const struct agent *agent)
{
    scoped_strings wanted = {0};

    json_get_strings(agent->preset, "executables", &wanted);
    return strings_contain(&wanted, "node");
}

/* An agent that Node.js runs shares its executable with the repository's scripts. So it gets a second view of
 * that file, which the kernel names differently. */
static bool give_own_node(struct agent *agent, const char *interpreter, const char *script)
{
    struct collection *all = agent->all;
    scoped_text real = is_run_by_node(agent) && text_equal(path_name(interpreter), "node")
                           ? find_node(all, interpreter, script)
                           : NULL;
    scoped_strings its_own = {0};

    if (real)
        read_interpreter(real, &its_own);
    if (!real || !text_ends_with(real, "/bin/node") || its_own.count > 0)
        return false;

    scoped_text libraries = path_normalise(real, "../../lib"); /* It may look for them beside itself. */

    collection_mount(all, SETTINGS_BIND, real, OWN_NODE);
    collection_mount(all, SETTINGS_LINK, libraries, OWN_FOLDER "/lib");
    add_program(agent, OWN_NODE);
    return true;
}

static void add_executables(struct agent *agent, const char *real, const char *interpreter)
{
    const struct settings *settings = &agent->all->settings;
    scoped_text package = host_package_of(real);
    const cJSON *name;

    add_program(agent, real);
    /* A packaged script may only launch the program, and its interpreter also runs the repository's tests. */
    if (interpreter && (!package || !json_get(agent->preset, "executables")))
        add_from_path(agent, interpreter);
    cJSON_ArrayForEach(name, json_get(agent->preset, "executables"))
        add_from_path(agent, name->valuestring);
    if (package)
        add_below(agent, package);
    for (size_t i = 0; i < settings->mount_count; i++)
        if (settings->mounts[i].kind == SETTINGS_BIND &&
            path_holder(settings->mounts[i].source, &agent->all->shown))
            add_below(agent, settings->mounts[i].source);
}

/* Commands can replace what lies in the private home, so the program is started by a path where they can't.
 * A version manager's shim goes by the name that it is started with, and keeps its path. */
static char *steady_path(const struct collection *all, const char *found, const char *real)
{
    scoped_text aside = text_format(SETTINGS_ASIDE "%s", real);
    scoped_text modules = host_package_of(real);

    for (size_t i = 0; i < all->settings.mount_count; i++)
        if (all->settings.mounts[i].kind == SETTINGS_BIND &&
            path_is_within(aside, all->settings.mounts[i].target))
            return TAKE(aside);
    return modules ? text_copy(real) : inner_path(all, found);
}

void agent_find_program(struct agent *agent, const char *key)
{
    struct collection *all = agent->all;
    scoped_strings words = {0};
    scoped_strings start = {0};

    json_get_strings(agent->preset, key, &words);
    if (words.count == 0)
        return;

    scoped_text named = host_path(all, words.items[0]);
    scoped_text found = named ? TAKE(named) : find_on_path(all, words.items[0]);
    scoped_strings installed = {0};

    /* A shim would start it with the usual Node.js. But only the shim knows which of several to start. */
    if (found && is_run_by_node(agent))
        list_behind_shim(all, found, &installed);
    if (installed.count == 1) {
        free(found);
        found = text_copy(installed.items[0]);
    }

    scoped_text real = found ? host_resolve(all, found) : NULL;

    if (!real || host_is_changing(all, real))
        return;
    host_bring_program(all, found);
    read_interpreter(real, &start);
    if (start.count > 0 && give_own_node(agent, start.items[0], real)) {
        free(start.items[0]);
        start.items[0] = text_copy(OWN_NODE);
    } else {
        add_executables(agent, real, start.count > 0 ? start.items[0] : NULL);
        strings_free(&start);
    }
    free(words.items[0]);
    words.items[0] = steady_path(all, found, real);
    strings_add_all(&start, &words);
    json_set_strings(agent->description, key, &start);
}
