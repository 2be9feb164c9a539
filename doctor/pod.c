/* A sandbox stops at its first fault, and a pod takes minutes to try again, so every field is checked at
 * once. */
#include "doctor/pod.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/file.h"
#include "state/places.h"

static bool file_has(const char *path, const char *text)
{
    scoped_buffer content = {0};

    return file_read(AT_FDCWD, path, 1024 * 1024, &content, &(struct error){0}) == 0 &&
           strstr(buffer_text(&content), text);
}

static bool is_in_pod(void)
{
    return getenv("KUBERNETES_SERVICE_HOST") || access("/dev/termination-log", F_OK) == 0 ||
           access("/run/secrets/kubernetes.io", F_OK) == 0;
}

/* The kernel would refuse these arguments as invalid, so any other answer is a filter's. */
static bool seccomp_is_in_the_way(void)
{
    static const long calls[] = {SYS_unshare, SYS_setns,         SYS_mount,
                                 SYS_umount2, SYS_mount_setattr, SYS_pidfd_getfd};

    for (size_t i = 0; i < ARRAY_COUNT(calls) && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0; i++)
        if (syscall(calls[i], -1L, -1L, -1L, -1L, -1L) < 0 && (errno == EPERM || errno == ENOSYS))
            return true;
    return false;
}

static bool state_is_read_only(void)
{
    scoped_text path = text_copy(place_state());
    struct statvfs status = {0};

    while (statvfs(path, &status) < 0 && !text_equal(path, "/")) {
        scoped_text child = path;

        path = path_parent(child);
    }
    return status.f_flag & ST_RDONLY;
}

void pod_find_lacks(struct strings *into)
{
    if (!is_in_pod())
        return;
    if (file_has("/proc/self/mountinfo", " /proc/")) {
        strings_add(into,
                    "parts of /proc are masked; set the container's securityContext.procMount: Unmasked");
        if (file_has("/proc/self/uid_map", " 4294967295"))
            strings_add(
                into,
                "the pod has the node's user ids, and procMount needs its own; set spec.hostUsers: false");
    }
    if (seccomp_is_in_the_way())
        strings_add(into,
                    "the seccomp profile refuses namespaces or mounts; set securityContext.seccompProfile to "
                    "Localhost, with Postern's seccomp.json on the node, or to Unconfined");
    if (file_has("/proc/self/attr/apparmor/current", "(enforce)"))
        strings_add(into, "an AppArmor profile is in force, and a runtime's default one refuses mounts; set "
                          "securityContext.appArmorProfile.type: Unconfined");
    if (geteuid() == 0)
        strings_add_owned(into,
                          text_format("the container runs as root%s; set securityContext.runAsUser: 1000",
                                      prctl(PR_CAPBSET_READ, CAP_SETFCAP, 0, 0, 0) == 0
                                          ? ", which can't map its id without CAP_SETFCAP"
                                          : ""));
    if (state_is_read_only())
        strings_add(into, "the state folder is read-only; add an emptyDir to volumeMounts, and name it in "
                          "XDG_STATE_HOME");
}
