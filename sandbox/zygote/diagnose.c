/* The kernel answers a refused namespace or mount with a bare errno. The machine's settings tell why. */
#include "sandbox/zygote/diagnose.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

static struct {
    bool is_root, may_administer, may_map_root, has_filter;
} at_start;

void diagnose_begin(void)
{
    at_start.is_root = geteuid() == 0;
    at_start.may_administer = prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN, 0, 0, 0) != 0;
    at_start.may_map_root = prctl(PR_CAPBSET_READ, CAP_SETFCAP, 0, 0, 0) != 0;
    at_start.has_filter = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}

static bool file_has(const char *path, const char *text)
{
    scoped_buffer content = {0};
    struct error unread;

    return file_read(AT_FDCWD, path, 1024 * 1024, &content, &unread) == 0 &&
           strstr(buffer_text(&content), text);
}

static bool setting_is(const char *path, const char *value)
{
    scoped_buffer content = {0};
    struct error unread;

    return file_read(AT_FDCWD, path, 4096, &content, &unread) == 0 &&
           text_equal(buffer_text(&content), value);
}

static const char *why_refused(const char *fault)
{
    const bool as_root = at_start.is_root;

    if (strstr(fault, "mount proc") && file_has("/proc/self/mountinfo", " /proc/"))
        return "parts of /proc are masked, as in a container; start the container with --security-opt "
               "systempaths=unconfined (Docker) or --security-opt unmask=ALL (Podman)";
    if ((!as_root && setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n")) ||
        file_has("/proc/self/attr/apparmor/current", "(enforce)"))
        return "AppArmor withholds capabilities in new user namespaces; install the .deb, or copy the shipped "
               "profile packaging/apparmor to /etc/apparmor.d/postern, make its path lead to postern-sandbox, "
               "and run `sudo apparmor_parser -r /etc/apparmor.d/postern`";
    if (!as_root && setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "user namespaces are switched off; run `sudo sysctl kernel.unprivileged_userns_clone=1`";
    if (as_root && !at_start.may_administer)
        return "this root lacks CAP_SYS_ADMIN, as in a container; start Postern as an ordinary user";
    if (as_root && !at_start.may_map_root)
        return "this root lacks CAP_SETFCAP, without which its id can't be mapped; start Postern as an ordinary user";
    if (at_start.has_filter)
        return "Postern itself runs under a seccomp filter, such as a container's profile or another sandbox; start "
               "the container with --security-opt seccomp=unconfined, and Postern in it as an ordinary user";
    return strstr(fault, "user namespace") ? "a security module or a chroot forbids user namespaces here"
                                           : NULL;
}

static const char *likely_cause(const struct error *err)
{
    const bool in_namespaces = strstr(err->text, "namespace");
    struct utsname system;

    if (uname(&system) < 0)
        return NULL;
    if (strverscmp(system.release, "5.15") < 0)
        return "this kernel is too old; Postern needs Linux 5.15 or later (Debian 11 has 6.1 as linux-image-6.1-amd64)";
    if (strverscmp(system.release, "5.19") < 0 && at_start.is_root && strstr(err->text, "overlay"))
        return "before Linux 5.19 an overlay takes no id-mapped folder; start Postern as an ordinary user";
    switch (err->code) {
    case EPERM:
    case EACCES:
        return in_namespaces || strstr(err->text, "mount ") || strstr(err->text, "loopback")
                   ? why_refused(err->text)
                   : NULL;
    case ENOSPC:
        return in_namespaces
                   ? "the limit on namespaces is 0 or used up; raise user.max_user_namespaces and its "
                     "neighbours with sysctl"
                   : NULL;
    case ENOSYS:
    case ENODEV:
        return "this kernel lacks a feature, or a container's seccomp profile hides it; Postern needs Linux 5.15 or "
               "later, with namespaces, seccomp and, for --staged, overlayfs";
    case EINVAL:
        return in_namespaces ? "this kernel was built without a kind of namespace that Postern needs" : NULL;
    default:
        return NULL;
    }
}

void diagnose(struct error *err)
{
    const struct error fault = *err;
    const char *cause = likely_cause(&fault);

    if (cause)
        (void)error_say(err, fault.code, "%s: %s", fault.text, cause);
}
