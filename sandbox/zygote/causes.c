#include "sandbox/zygote/causes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "settings/settings.h"

enum {
    NOTES_MAX = 3,
    WORDS_MAX = 256,
    CHANGES_MAX = 256,
    LIST_BYTES_MAX = 1024 * 1024,
};

/* Elsewhere, a word that begins with a slash is more often a pattern or part of an address. */
static const char *const data_folders[] = {"/home", "/root", "/mnt",  "/media", "/srv", "/data",
                                           "/run",  "/var",  "/snap", "/dev",   "/sys", NULL};

static bool is_there(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 || errno != ENOENT;
}

/* Whether the host's own files are at this place. */
static bool is_hosts(const struct call_plan *plan, const char *path)
{
    const struct mount_entry *nearest = NULL;

    for (const struct mount_entry *entry = plan->mounts.items;
         entry < plan->mounts.items + plan->mounts.count; entry++)
        if (path_is_within(path, entry->target) &&
            (!nearest || strlen(entry->target) >= strlen(nearest->target)))
            nearest = entry;
    return nearest && !text_starts_with(nearest->source, STAGE "/");
}

static bool may_be_users(const struct call_plan *plan, const char *home, const char *path)
{
    scoped_text top = text_copy_part(path, 1 + strcspn(path + 1, "/"));

    return path_is_within(path, home) || text_is_one_of(top, data_folders) ||
           (path_is_within(plan->workspace, top) && !text_equal(top, "/tmp"));
}

static bool is_read_only(const char *path)
{
    scoped_text folder = path_parent(path);
    struct statvfs status;

    return statvfs(folder, &status) == 0 && status.f_flag & ST_RDONLY;
}

/* Where the path leads if it goes through a link to nothing, and otherwise the path itself. Takes it. */
static char *through_broken_link(char *path)
{
    scoped_text link = text_copy(path);
    char target[PATH_MAX] = "";

    while (!is_there(link) && strrchr(link, '/') > link)
        *strrchr(link, '/') = '\0';
    if (access(link, F_OK) == 0 || readlink(link, target, sizeof target - 1) < 0)
        return path;

    scoped_text folder = path_parent(link);

    free(path);
    return path_normalise(folder, target);
}

static void note_path(const struct call_plan *plan, const char *home, const char *word, struct strings *notes)
{
    const char *in_home = text_starts_with(word, "~/")       ? word + 2
                          : text_starts_with(word, "$HOME/") ? word + strlen("$HOME/")
                                                             : NULL;
    scoped_text path =
        through_broken_link(path_normalise(in_home ? home : plan->workdir, in_home ? in_home : word));
    scoped_text note = NULL;

    if (is_there(path) || path_is_within(path, plan->workspace))
        return;
    if (is_hosts(plan, path) && !text_starts_with(path, "/proc/") && is_read_only(path))
        note = text_format("%s is not there, and the sandbox can't write its folder; --write gives it one",
                           path);
    else if (!is_hosts(plan, path) && may_be_users(plan, home, path))
        note = text_format(
            "the sandbox has the workspace, but not %s; give it that or its folder with --read or --write",
            path);
    if (note && !strings_contain(notes, note))
        strings_add_owned(notes, TAKE(note));
}

/* No wall sees a failed read, so this goes by the paths that the command's own words name. */
static void find_absent_paths(const struct call_plan *plan, const char *home, struct strings *notes)
{
    const size_t most = notes->count + NOTES_MAX;
    size_t words = 0;

    for (size_t i = 0; i < plan->argv.count; i++) {
        scoped_text argument = text_copy(plan->argv.items[i]);

        for (char *rest = argument, *word;
             notes->count < most && words++ < WORDS_MAX && (word = strsep(&rest, " \t\n'\"=;|&<>()"));)
            if (!strpbrk(word, "*?[{`\\") && !strchr(word + !!word[0], '$'))
                note_path(plan, home, word, notes);
    }
}

/* The settings list the programs that a link on PATH brought without the files beside them. */
static void find_lone_programs(const struct call_plan *plan, const char *home,
                               const struct activity *activity, struct strings *notes)
{
    scoped_text path = path_join(home, SETTINGS_LONE_PROGRAMS);
    scoped_fd file = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    scoped_buffer list = {0};
    const size_t most = notes->count + NOTES_MAX;

    (void)fd_read_all(file, LIST_BYTES_MAX, &list);
    for (char *rest = list.data, *folder; notes->count < most && (folder = strsep(&rest, "\n"));) {
        const char *program = strsep(&folder, "\t");

        for (size_t i = 0; folder && i < MIN(activity->program_count, ACTIVITY_PROGRAMS_MAX); i++)
            if (strncmp(activity->programs[i].path, program, ACTIVITY_PATH_SIZE) == 0 &&
                !is_hosts(plan, folder)) {
                strings_add_owned(
                    notes,
                    text_format(
                        "%s is in the sandbox without the files beside it; if it needs them, add --read %s",
                        path_name(program), folder));
                break;
            }
    }
}

/* Names the path's last change, if that was at `since` or later. The caller owns it. */
static char *name_change(const char *path, const struct timespec *since)
{
    struct stat status;

    if (lstat(path, &status) < 0 || status.st_ctim.tv_sec < since->tv_sec ||
        (status.st_ctim.tv_sec == since->tv_sec && status.st_ctim.tv_nsec < since->tv_nsec))
        return NULL;
    return text_format("%ld.%ld %s", status.st_ctim.tv_sec, status.st_ctim.tv_nsec, path);
}

static bool leads_to_mount(const struct call_plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (path_is_within(plan->mounts.items[i].target, path))
            return true;
    return false;
}

/* Programs keep their settings, caches and installs in the home by design. */
static bool belongs_in_home(const char *name)
{
    return *name == '.' || text_equal(name, "go");
}

/* Where the workspace lies in the home, the folders around it are the private home's, and take writes. */
static void list_changes_beside(const struct call_plan *plan, const char *home, const struct timespec *since,
                                struct strings *into)
{
    scoped_text folder = text_copy(plan->workspace);

    while (strrchr(folder, '/') > folder && !text_equal(folder, home)) {
        scoped_strings names = {0};

        *strrchr(folder, '/') = '\0';
        if (!text_equal(folder, "/tmp") && !is_hosts(plan, folder))
            (void)folder_list(AT_FDCWD, folder, &names);
        for (size_t i = 0; i < names.count && into->count < CHANGES_MAX; i++) {
            scoped_text path = path_join(folder, names.items[i]);
            const bool counts =
                !(text_equal(folder, home) && belongs_in_home(names.items[i])) && !leads_to_mount(plan, path);
            char *change = counts ? name_change(path, since) : NULL;

            if (change)
                strings_add_owned(into, change);
        }
    }
}

static const char *home_of(const struct call_plan *plan)
{
    for (size_t i = 0; i < plan->variables.count; i++)
        if (text_starts_with(plan->variables.items[i], "HOME="))
            return plan->variables.items[i] + strlen("HOME=");
    return "/";
}

void causes_begin(const struct call_plan *plan, struct call_start *ret)
{
    *ret = (struct call_start){0};
    clock_gettime(CLOCK_REALTIME_COARSE, &ret->time);
    if (plan->workspace && plan->workspace[0])
        list_changes_beside(plan, home_of(plan), &ret->time, &ret->earlier_changes);
}

static void find_writes_beside(const struct call_plan *plan, const char *home, const struct call_start *began,
                               struct strings *notes)
{
    scoped_strings changes = {0};
    scoped_strings written = {0};

    list_changes_beside(plan, home, &began->time, &changes);
    for (size_t i = 0; i < changes.count && written.count < NOTES_MAX; i++)
        if (!strings_contain(&began->earlier_changes, changes.items[i]))
            strings_add(&written, strchr(changes.items[i], ' ') + 1);

    scoped_text list = strings_join(&written, ", ");

    if (written.count)
        strings_add_owned(
            notes,
            text_format(
                "written beside the workspace, and so only in the sandbox: %s; to keep such a file, write it in "
                "the workspace or in a folder given with --write",
                list));
}

void causes_find(const struct call_plan *plan, int status, const struct call_start *began,
                 const struct activity *activity, struct strings *notes)
{
    const char *home = home_of(plan);

    if (!plan->workspace || !plan->workspace[0])
        return;
    find_writes_beside(plan, home, began, notes);
    if (status > 0 && status < 128) {
        find_absent_paths(plan, home, notes);
        find_lone_programs(plan, home, activity, notes);
    }
}
