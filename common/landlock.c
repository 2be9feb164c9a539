#include "common/landlock.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/fd.h"

enum {
    RIGHTS_TO_READ = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    /* The rest are newer than the kernel headers of some systems that have them. */
    RIGHTS_OF_ABI_2 = (1 << 14) - 1,
    RIGHT_TRUNCATE = 1 << 14,
    RIGHT_RESOLVE_SOCKET = 1 << 16,
    RIGHTS_OF_FILES = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                      LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_RESOLVE_SOCKET,
};

static int create_ruleset(uint64_t rights)
{
    const struct landlock_ruleset_attr handled = {.handled_access_fs = rights};

    return (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
}

uint64_t landlock_probe(void)
{
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    /* Under ABI 1 no file can move to another folder, which breaks most tools. */
    if (abi < 2)
        return 0;

    const uint64_t rights = RIGHTS_OF_ABI_2 | (abi >= 3 ? RIGHT_TRUNCATE : 0);
    scoped_fd trial = create_ruleset(rights | RIGHT_RESOLVE_SOCKET);

    return trial >= 0 ? rights | RIGHT_RESOLVE_SOCKET : rights;
}

bool landlock_guards_sockets(uint64_t rights)
{
    return rights & RIGHT_RESOLVE_SOCKET;
}

bool landlock_guards_truncation(uint64_t rights)
{
    return rights & RIGHT_TRUNCATE;
}

int landlock_begin(uint64_t rights, struct landlock *ret, struct error *err)
{
    *ret = (struct landlock){rights, rights ? create_ruleset(rights) : -1};
    return rights && ret->ruleset < 0 ? error_set(err, errno, "make a Landlock ruleset") : 0;
}

static int allow(const struct landlock *landlock, int place, uint64_t rights, struct error *err)
{
    const struct landlock_path_beneath_attr rule = {rights & landlock->rights, place};

    if (landlock->rights &&
        syscall(SYS_landlock_add_rule, landlock->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return error_set(err, errno, "add a Landlock rule");
    return 0;
}

int landlock_allow(const struct landlock *landlock, int place, unsigned access, struct error *err)
{
    uint64_t rights = RIGHTS_TO_READ;
    struct stat status;
    const bool folder = fstat(place, &status) == 0 && S_ISDIR(status.st_mode);

    if (access & LANDLOCK_WRITE)
        rights = RIGHTS_OF_ABI_2 | RIGHT_TRUNCATE;
    if (access & LANDLOCK_SOCKETS)
        rights |= RIGHT_RESOLVE_SOCKET;
    return allow(landlock, place, folder ? rights : rights & RIGHTS_OF_FILES, err);
}

int landlock_allow_listing(const struct landlock *landlock, int folder, struct error *err)
{
    return allow(landlock, folder, LANDLOCK_ACCESS_FS_READ_DIR, err);
}

int landlock_enforce(struct landlock *landlock, struct error *err)
{
    scoped_fd ruleset = fd_take(&landlock->ruleset);

    if (landlock->rights &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0))
        return error_set(err, errno, "enforce the Landlock rules");
    return 0;
}
