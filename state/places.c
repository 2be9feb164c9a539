#include "state/places.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/journal.h"
#include "common/random.h"
#include "state/audit_log.h"

static const int64_t LAST_MICROSECOND = 253402300799000000; /* Of the year 9999. */

static char *home, *config, *state, *copies;

static char *own_folder(const char *variable, const char *below_home)
{
    const char *base = getenv(variable);
    scoped_text path = base && base[0] == '/' ? text_format("%s/postern", base)
                                              : text_format("%s/%s/postern", home, below_home);

    return path_real(path);
}

int places_init(struct error *err)
{
    const char *named = getenv("HOME");

    if (!named || named[0] != '/') {
        const struct passwd *user = getpwuid(geteuid());

        named = user ? user->pw_dir : NULL;
    }
    if (!named || named[0] != '/')
        return error_say(err, ENOENT, "there is no home folder to keep the audit log in; set HOME");
    home = path_real(named);
    config = own_folder("XDG_CONFIG_HOME", ".config");
    state = own_folder("XDG_STATE_HOME", ".local/state");
    copies = text_format("%s" COPIES_SUFFIX, state);
    return 0;
}

const char *place_home(void)
{
    return home;
}

const char *place_config(void)
{
    return config;
}

const char *place_state(void)
{
    return state;
}

char *place_session(const char *session)
{
    return text_format("%s/sessions/%s", state, session);
}

char *place_audit_log(const char *session)
{
    return text_format("%s/sessions/%s/" AUDIT_FILE, state, session);
}

char *place_live_marker(const char *session)
{
    return text_format("%s/live/%s", state, session);
}

char *place_environment(const char *session, const char *environment)
{
    return text_format("%s/sessions/%s/environments/%s", state, session, environment);
}

char *place_workspace_state(const char *workspace)
{
    char digest[DIGEST_SIZE];

    digest_hex(workspace, strlen(workspace), digest);
    return text_format("%s/workspaces/%.32s", state, digest);
}

char *place_broker_state(void)
{
    return text_format("%s/broker", state);
}

const char *workspace_family(const char *workspace)
{
    return path_is_within(workspace, copies) ? copies : workspace;
}

/* Someone else's .git, as in /tmp, must not widen the workspace; nor must a repository of dotfiles. */
static char *enclosing_repository(const char *start)
{
    struct stat here, marker;
    char *folder = text_copy(start);

    while (stat(start, &here) == 0 && !path_is_within(home, folder)) {
        scoped_text path = text_format("%s/.git", folder);

        if (lstat(path, &marker) == 0 && (marker.st_uid == geteuid() || marker.st_uid == here.st_uid))
            return folder;

        scoped_text child = folder;

        folder = path_parent(child);
    }
    free(folder);
    return text_copy(start);
}

int workspace_find(const char *folder, char **ret, struct error *err)
{
    scoped_text start = realpath(folder ? folder : ".", NULL);
    struct stat status;

    if (!start || stat(start, &status) < 0)
        return error_say(err, EINVAL, "workspace %s: %s", folder ? folder : ".", strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_say(err, EINVAL, "workspace %s: %s", start, strerror(ENOTDIR));

    scoped_text workspace = folder ? TAKE(start) : enclosing_repository(start);

    if (path_is_within(home, workspace))
        return error_say(
            err, EINVAL,
            "%s can't be the workspace, as it %s your home folder; go to a project, or name one with -C",
            workspace, text_equal(home, workspace) ? "is" : "holds");
    *ret = TAKE(workspace);
    return 0;
}

/* Ids sort by their start: the date, the time, the microsecond, then chance. A clock that steps back can't
 * change that order. */
char *session_new_id(void)
{
    scoped_text path = text_format("%s/newest", state);
    char date[sizeof "20260131-235959"], chance[4];
    struct timespec now;
    struct tm parts;
    int64_t newest = 0;

    clock_gettime(CLOCK_REALTIME, &now);
    (void)folder_make(AT_FDCWD, state, 0700, &(struct error){0});

    scoped_fd file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int64_t time = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;

    if (pread(file, &newest, sizeof newest, 0) == sizeof newest && newest >= time &&
        newest < LAST_MICROSECOND)
        time = newest + 1;
    if (pwrite(file, &time, sizeof time, 0) < 0)
        errno = 0; /* The audit log fails next, and says why. */
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time / 1000000}, &parts));
    random_hex(chance, sizeof chance);
    return text_format("%s-%05x%s", date, (unsigned)(time % 1000000), chance);
}

bool session_is_live(const char *session)
{
    scoped_text path = place_audit_log(session);
    scoped_fd log = open(path, O_RDONLY | O_CLOEXEC);

    return log >= 0 && journal_has_writer(log);
}

char *place_workspace_file(const char *folder, const char *workspace)
{
    char key[DIGEST_SIZE] = "everywhere";

    if (workspace)
        digest_hex(workspace, strlen(workspace), key);
    return text_format("%s/%s/%.32s.json", place_state(), folder, key);
}
