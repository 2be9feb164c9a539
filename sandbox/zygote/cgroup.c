#include "sandbox/zygote/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"
#include "sandbox/zygote/identity.h"

#define CGROUPS "/sys/fs/cgroup"
#define CALL_PREFIX "postern-call-"

enum {
    FILE_BYTES_MAX = 1 << 20,
    MOVE_CHECKS = 2000, /* One each millisecond, while systemd moves the zygote. */
    ABANDONED_SECONDS = 60,
};

/* A file that can't be read gives an empty text. */
static char *read_setting(const char *folder, const char *name)
{
    scoped_text path = path_join(folder, name);
    scoped_buffer content = {0};

    file_read(AT_FDCWD, path, FILE_BYTES_MAX, &content, &(struct error){0});
    return text_copy(buffer_text(&content));
}

static bool setting_has(const char *folder, const char *name, const char *part)
{
    scoped_text content = read_setting(folder, name);

    return strstr(content, part);
}

static bool write_setting(const char *folder, const char *name, const char *value)
{
    scoped_text path = path_join(folder, name);

    return setting_write(path, value) == 0;
}

/* NULL unless the machine has only version 2 of cgroups. */
static char *own_cgroup(void)
{
    scoped_text line = read_setting("/proc/self", "cgroup");
    const char *found = text_starts_with(line, "0::/") ? line : strstr(line, "\n0::/");
    const char *path = found ? strchr(found, '/') : NULL;

    if (!path || access(CGROUPS "/cgroup.controllers", F_OK) < 0)
        return NULL;
    return text_format(CGROUPS "%.*s", path[1] == '\n' ? 0 : (int)strcspn(path, "\n"), path);
}

static bool has_limits(const char *cgroup)
{
    static const char *const limits[] = {"memory.max", "memory.high", "cpu.max"};

    for (size_t i = 0; i < ARRAY_COUNT(limits); i++) {
        scoped_text value = read_setting(cgroup, limits[i]);

        if (*value && !text_starts_with(value, "max"))
            return true;
    }
    return false;
}

/* A zygote that was killed leaves its calls' cgroups behind. The kernel removes only empty ones. */
static void remove_abandoned(const char *parent)
{
    DIR *folder = opendir(parent);
    struct stat status;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, CALL_PREFIX) &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            time(NULL) - status.st_ctime > ABANDONED_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    if (folder)
        closedir(folder);
}

static char *confine_below(const char *parent, pid_t init, uint64_t memory_mb)
{
    scoped_text cgroup = text_format("%s/" CALL_PREFIX "XXXXXX", parent);
    scoped_text bytes = text_format("%" PRIu64, memory_mb << 20);
    scoped_text process = text_format("%d", init);

    if (!setting_has(parent, "cgroup.subtree_control", "memory") || !mkdtemp(cgroup))
        return NULL;
    remove_abandoned(parent);
    write_setting(cgroup, "memory.swap.max", "0"); /* A kernel without swap lacks the file. */
    if (write_setting(cgroup, "memory.max", bytes) && write_setting(cgroup, "memory.oom.group", "1") &&
        write_setting(cgroup, "cgroup.procs", process))
        return TAKE(cgroup);
    rmdir(cgroup);
    return NULL;
}

/* Only the top cgroup can have both processes and limited children, so a call's usually lies beside ours. */
static char *confine_nearby(pid_t init, uint64_t memory_mb)
{
    scoped_text own = own_cgroup();

    if (!own || text_equal(own, CGROUPS))
        return own ? confine_below(own, init, memory_mb) : NULL;

    scoped_text parent = path_parent(own);

    return has_limits(own) ? NULL : confine_below(parent, init, memory_mb);
}

/* In a cgroup that was delegated to the user, moves every process one level down. Root may write any cgroup,
 * which delegates none to it. */
static bool make_room_in(const char *own)
{
    scoped_text leaf = path_join(own, "postern");
    scoped_text processes = read_setting(own, "cgroup.procs");
    char *rest = NULL;

    if (getuid() == 0 || !setting_has(own, "cgroup.controllers", "memory") ||
        (mkdir(leaf, 0755) < 0 && errno != EEXIST))
        return false;
    for (const char *pid = strtok_r(processes, "\n", &rest); pid; pid = strtok_r(NULL, "\n", &rest))
        write_setting(leaf, "cgroup.procs", pid);
    return write_setting(own, "cgroup.subtree_control", "+memory");
}

/* A login over ssh lies in a cgroup of root's, and only systemd can move a process into the user's own. */
static bool move_to_user_manager(const char *own, pid_t init)
{
    scoped_text bus = text_format("--address=unix:path=/run/user/%u/bus", getuid());
    scoped_text unit = text_format("postern-%d.scope", getpid());
    scoped_text zygote = text_format("%d", getpid());
    scoped_text waiting = text_format("%d", init);
    /* clang-format off */
    const char *argv[] = {
        "/usr/bin/busctl", bus, "--timeout=5", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
        "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail",
        "2", "PIDs", "au", "2", zygote, waiting, "MemoryAccounting", "b", "true", "0", NULL};
    /* clang-format on */
    pid_t child = 0;
    int status = 0;

    if (getuid() == 0 || has_limits(own) ||
        posix_spawn(&child, argv[0], NULL, NULL, (char **)argv, (char *[]){NULL}) != 0 ||
        waitpid(child, &status, 0) < 0 || status != 0)
        return false;

    scoped_text process = text_format("/proc/%d", init);

    for (int i = 0; i < MOVE_CHECKS; i++, usleep(1000))
        if (setting_has("/proc/self", "cgroup", unit) && setting_has(process, "cgroup", unit))
            return true;
    return false;
}

char *cgroup_confine(pid_t init, uint64_t memory_mb)
{
    static bool has_tried_moving;
    char *cgroup = confine_nearby(init, memory_mb);
    scoped_text own = cgroup || has_tried_moving ? NULL : own_cgroup();

    if (!own)
        return cgroup;
    has_tried_moving = true;
    return make_room_in(own) || move_to_user_manager(own, init) ? confine_nearby(init, memory_mb) : NULL;
}

bool cgroup_hit_limit(const char *cgroup)
{
    return cgroup && !setting_has(cgroup, "memory.events", "\noom_kill 0\n");
}
