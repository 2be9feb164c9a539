#include "sandbox/zygote/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    /* Above the ranges that login.defs and systemd hand out to users and containers. */
    SPARE_IDS_START = 0x70000000,
    ENVIRONMENT_NAMESPACES = CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS,
};

struct owner_mapping {
    uid_t owner;
    gid_t group;
    int namespace;
};

int setting_write(const char *path, const char *text)
{
    scoped_fd fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

static int map_self(uid_t inner_uid, uid_t uid, gid_t inner_gid, gid_t gid, struct error *err)
{
    scoped_text users = text_format("%u %u 1", inner_uid, uid);
    scoped_text groups = text_format("%u %u 1", inner_gid, gid);
    int result = setting_write("/proc/self/setgroups", "deny");

    if (result == 0)
        result = setting_write("/proc/self/uid_map", users);
    if (result == 0)
        result = setting_write("/proc/self/gid_map", groups);
    return result < 0 ? error_set(err, -result, "map ids in a user namespace") : 0;
}

static int borrow_ids_as_root(const struct identity *identity, const char *user, struct error *err)
{
    /* Without this bit, leaving uid 0 would cost the capabilities that building a view needs. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
        return error_set(err, errno, "keep capabilities while changing ids");
    if ((identity->kind == IDENTITY_NAMED ? initgroups(user, identity->gid) : setgroups(0, NULL)) < 0)
        return error_say(err, errno, "root may not leave its groups here; start Postern as an ordinary user");
    setfsgid(identity->gid);
    setfsuid(identity->uid);
    if ((uid_t)setfsuid(-1) != identity->uid || (gid_t)setfsgid(-1) != identity->gid)
        return error_say(err, EPERM, "root may not take the id %u here; start Postern as an ordinary user",
                         identity->uid);
    return 0;
}

int identity_make_namespaces(bool as_ordinary_user, struct error *err)
{
    static bool are_made;
    const uid_t uid = geteuid();
    const gid_t gid = getegid();

    if (are_made)
        return 0;
    are_made = true;
    if (as_ordinary_user && unshare(CLONE_NEWUSER) < 0)
        return error_set(err, errno, "make a user namespace");
    if (as_ordinary_user && map_self(uid, uid, gid, gid, err) < 0)
        return error_result(err);
    return unshare(ENVIRONMENT_NAMESPACES) < 0
               ? error_set(err, errno, "make the mount, IPC and UTS namespaces")
               : 0;
}

int identity_enter_environment(struct identity *identity, const struct environment_plan *plan,
                               struct error *err)
{
    const bool spare = plan->identity == IDENTITY_SPARE;
    const uid_t spare_id = SPARE_IDS_START + (uid_t)getpid();

    *identity = (struct identity){.kind = (enum identity_kind)plan->identity,
                                  .uid = spare ? spare_id : (uid_t)plan->uid,
                                  .gid = spare ? spare_id : (gid_t)plan->gid,
                                  .inner_uid = (uid_t)plan->uid,
                                  .inner_gid = (gid_t)plan->gid};
    if (identity_make_namespaces(identity->kind == IDENTITY_OWN, err) < 0)
        return error_result(err);
    return identity->kind == IDENTITY_OWN ? 0 : borrow_ids_as_root(identity, plan->user, err);
}

/* The owner becomes `stand_in`. Other ids stay as they are: a file whose owner has no mapping can't be
 * deleted. */
static int write_owner_map(pid_t pid, const char *name, unsigned owner, unsigned stand_in)
{
    scoped_text path = text_format("/proc/%d/%s", pid, name);
    scoped_buffer map = {0};

    buffer_printf(&map, "%u %u 1\n", owner, stand_in);
    if (stand_in >= SPARE_IDS_START && owner < SPARE_IDS_START - 1) {
        if (owner > 0)
            buffer_printf(&map, "0 0 %u\n", owner);
        buffer_printf(&map, "%u %u %u\n", owner + 1, owner + 1, SPARE_IDS_START - owner - 1);
    }
    return setting_write(path, map.data);
}

__attribute__((no_sanitize_address)) static int end_at_once(UNUSED void *nothing)
{
    return 0;
}

/* A namespace needs a process to be born with, but one that has ended and is not yet reaped will do. */
static int make_mapping(const struct identity *identity, uid_t owner, gid_t group)
{
    _Alignas(16) char stack[4096];
    const pid_t pid = clone(end_at_once, stack + sizeof stack, CLONE_NEWUSER | CLONE_VM | CLONE_VFORK, NULL);

    if (pid < 0)
        return -errno;

    scoped_text path = text_format("/proc/%d/ns/user", pid);
    int result = write_owner_map(pid, "uid_map", owner, identity->uid);

    if (result == 0)
        result = write_owner_map(pid, "gid_map", group, identity->gid);
    if (result == 0 && (result = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        result = -errno;
    waitpid(pid, NULL, __WALL);
    return result;
}

int identity_mapping(struct identity *identity, uid_t owner, gid_t group)
{
    for (size_t i = 0; i < identity->mapping_count; i++)
        if (identity->mappings[i].owner == owner && identity->mappings[i].group == group)
            return identity->mappings[i].namespace;

    const int namespace = getpid() == 1 ? -EPERM : make_mapping(identity, owner, group);

    if (namespace >= 0)
        *ARRAY_APPEND(identity->mappings, identity->mapping_count) =
            (struct owner_mapping){owner, group, namespace};
    return namespace;
}

static int drop_capabilities(struct error *err)
{
    const unsigned long for_good = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_SETUID_FIXUP |
                                   SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_KEEP_CAPS_LOCKED;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (prctl(PR_SET_SECUREBITS, for_good, 0, 0, 0) < 0)
        return error_set(err, errno, "make uid 0 an ordinary id");
    /* libcap-ng would read /proc/self/status three times for this. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    if (errno != EINVAL || syscall(SYS_capset, &header, none) < 0)
        return error_set(err, errno, "drop capabilities");
    return 0;
}

/* A change of ids gives /proc/self to root, and an init still has to write its maps there. */
static int give_up_root(const struct identity *identity, struct error *err)
{
    const uid_t uid = identity->uid;
    const gid_t gid = identity->gid;

    if (identity->kind != IDENTITY_OWN && (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
                                           prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0))
        return error_set(err, errno, "give up root's ids");
    return 0;
}

int identity_enter_broker(const struct identity *identity, struct error *err)
{
    return give_up_root(identity, err) < 0 ? error_result(err) : drop_capabilities(err);
}

int identity_enter_call(const struct identity *identity, struct error *err)
{
    if (give_up_root(identity, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWUSER) < 0)
        return error_set(err, errno, "make a user namespace");
    if (map_self(identity->inner_uid, identity->uid, identity->inner_gid, identity->gid, err) < 0 ||
        drop_capabilities(err) < 0)
        return error_result(err);
    /* The command shares the init's uid, and must not trace it or take its descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return error_set(err, errno, "shield the init from tracing");
    return 0;
}
