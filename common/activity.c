#include "common/activity.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/text.h"

enum {
    PAGE_BYTES = 4096,
    NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 CLONE_NEWCGROUP,
};

struct activity *activity_map(int fd)
{
    void *mapped = mmap(NULL, sizeof(struct activity), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return mapped == MAP_FAILED ? NULL : mapped;
}

static bool is_32_bit(const char *path)
{
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[EI_NIDENT] = "";

    return fd >= 0 && read(fd, start, sizeof start) > 0 && memcmp(start, ELFMAG, SELFMAG) == 0 &&
           start[EI_CLASS] == ELFCLASS32;
}

bool activity_count_program(struct activity *activity, const char *proc, const char *path)
{
    scoped_fd file = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return false;

    scoped_text link = text_format("%s/self/fd/%d", proc, file);
    struct activity_program found = {0};
    const size_t count = MIN(activity->program_count, ACTIVITY_PROGRAMS_MAX);
    size_t at = 0;

    if (readlink(link, found.path, sizeof found.path - 1) < 0)
        at = ACTIVITY_PROGRAMS_MAX;
    while (at < count && strncmp(activity->programs[at].path, found.path, sizeof found.path) != 0)
        at++;
    if (at == ACTIVITY_PROGRAMS_MAX) {
        activity->unlisted++;
        return true;
    }
    if (at == count) {
        activity->programs[at] = found;
        activity->program_count++;
        if (is_32_bit(link))
            memcpy(activity->foreign, found.path, sizeof found.path);
    }
    activity->programs[at].count++;
    return true;
}

/* The second page is read only if the text reaches it, as it may not be mapped. */
static int read_path(pid_t target, uint64_t address, char into[PATH_MAX])
{
    for (size_t done = 0; done < PATH_MAX;) {
        const size_t length = MIN(PAGE_BYTES - (address + done) % PAGE_BYTES, PATH_MAX - done);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the command's. */
        const struct iovec ours = {into + done, length},
                           theirs = {(void *)(uintptr_t)(address + done), length};

        if (process_vm_readv(target, &ours, 1, &theirs, 1, 0) < 0)
            return -errno;
        if (memchr(into + done, '\0', length))
            return 0;
        done += length;
    }
    return -ENAMETOOLONG;
}

/* The path by which this process reaches what the target means. */
static char *translate_path(const char *proc, pid_t target, int dir, const char *path)
{
    if (text_starts_with(path, "/proc/self/"))
        return text_format("%s/%d/%s", proc, target, path + strlen("/proc/self/"));
    if (text_starts_with(path, "/dev/fd/"))
        return text_format("%s/%d/%s", proc, target, path + strlen("/dev/"));
    if (*path == '/')
        return text_copy(path);
    return dir == AT_FDCWD ? text_format("%s/%d/cwd/%s", proc, target, path)
                           : text_format("%s/%d/fd/%d%s%s", proc, target, dir, *path ? "/" : "", path);
}

static enum activity_answer note_exec(struct activity *activity, const char *proc, pid_t target, int dir,
                                      uint64_t address)
{
    char path[PATH_MAX];
    const int result = read_path(target, address, path);
    scoped_text reached = result < 0 ? NULL : translate_path(proc, target, dir, path);

    if (reached)
        activity_count_program(activity, proc, reached);
    return result == -EPERM ? ACTIVITY_UNREADABLE : ACTIVITY_CONTINUE;
}

static enum activity_answer note_nesting(struct activity *activity, const char *proc, pid_t target)
{
    scoped_text link = text_format("%s/%d/exe", proc, target);
    char path[ACTIVITY_PATH_SIZE] = "";

    snprintf(activity->nesting, sizeof activity->nesting, "%s",
             readlink(link, path, sizeof path - 1) > 0 ? path : "a program");
    return ACTIVITY_REFUSE;
}

enum activity_answer activity_note(struct activity *activity, const char *proc,
                                   const struct seccomp_notif *notification)
{
    const __u64 *arguments = notification->data.args;
    const pid_t target = (pid_t)notification->pid;

    switch (notification->data.nr) {
    case SYS_execve:
        return note_exec(activity, proc, target, AT_FDCWD, arguments[0]);
    case SYS_execveat:
        return note_exec(activity, proc, target, (int)arguments[0], arguments[1]);
    case SYS_unshare:
        return note_nesting(activity, proc, target);
    case SYS_clone:
        return arguments[0] & NAMESPACES ? note_nesting(activity, proc, target) : ACTIVITY_OTHER_CALL;
    default:
        return ACTIVITY_OTHER_CALL;
    }
}
