#include "supervisor/sandbox/account.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAND_IN_NAME "postern"

enum {
    /* What root's commands see. With uid 0, tar and others would try to change owners, and fail. */
    STAND_IN_ID = 1000
};

/* The kernel's own files belong to the real root, whom a rootless container's root can't name. */
static bool is_real_root(void)
{
    struct stat kernel_file;

    return geteuid() == 0 && (stat("/proc/version", &kernel_file) < 0 || kernel_file.st_uid == 0);
}

static void add_real_home(struct account *account, const char *path)
{
    scoped_text real = path && path[0] == '/' ? realpath(path, NULL) : NULL;
    struct stat status;

    if (real && !text_equal(real, "/") && stat(real, &status) == 0 && S_ISDIR(status.st_mode))
        strings_add_owned(&account->real_homes, TAKE(real));
}

static int become_named(struct account *account, const char *user, struct error *err)
{
    const struct passwd *entry = getpwnam(user);

    if (!entry)
        return error_say(err, ENOENT, "--user %s: there is no such user", user);
    if (entry->pw_uid == 0 && account->kind == IDENTITY_SPARE)
        return error_say(err, EINVAL, "--user %s: commands never run as root; name an ordinary user", user);
    if (entry->pw_uid == geteuid())
        return 0;
    if (account->kind == IDENTITY_OWN)
        return error_say(err, EPERM, "--user %s: only the machine's root can run commands as another user",
                         user);
    account->kind = IDENTITY_NAMED;
    account->uid = entry->pw_uid;
    account->gid = entry->pw_gid;
    account->name = text_copy(entry->pw_name);
    add_real_home(account, entry->pw_dir);
    return 0;
}

const struct account *account_find(const char *user, struct error *err)
{
    static struct account found;

    if (found.home)
        return &found;
    found = is_real_root() ? (struct account){IDENTITY_SPARE, STAND_IN_ID, STAND_IN_ID}
                           : (struct account){IDENTITY_OWN, geteuid(), getegid()};
    if (user && become_named(&found, user, err) < 0)
        return NULL;

    const struct passwd *entry = getpwuid(geteuid());

    add_real_home(&found, getenv("HOME"));
    add_real_home(&found, entry ? entry->pw_dir : NULL);
    if (!found.name)
        found.name = text_copy(entry && found.kind == IDENTITY_OWN ? entry->pw_name : STAND_IN_NAME);
    found.home = text_copy(found.real_homes.count > 0 ? found.real_homes.items[0] : "/home/" STAND_IN_NAME);
    return &found;
}
