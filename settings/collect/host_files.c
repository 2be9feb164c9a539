#include "settings/collect/host_files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "settings/collect/secrets.h"

enum {
    LINKS_MAX = 40,
    TEXT_BYTES_MAX = 16 * 1024 * 1024,
    COPY_BYTES_MAX = 16 * 1024, /* Past this, a mount costs a start less than a copy does. */
};

char *host_path(const struct collection *all, const char *given)
{
    const bool has_tilde = text_starts_with(given, "~/");

    if (!has_tilde && *given != '/')
        return NULL;

    const char *below = has_tilde ? given + 2 : path_below(given, all->named_home);

    return below ? path_normalise(all->job.home, below + strspn(below, "/")) : path_normalise("/", given);
}

char *host_path_in_home(struct collection *all, const char *below_home)
{
    const char *in_config = path_below(below_home, ".config");
    const char *moved = in_config ? collection_variable(all, "XDG_CONFIG_HOME") : NULL;
    scoped_text config = moved ? host_path(all, moved) : NULL;

    return config ? path_join(config, in_config) : path_join(all->job.home, below_home);
}

char *inner_path(const struct collection *all, const char *path)
{
    const char *below = path_is_within(path, all->job.inner_home) ? NULL : path_below(path, all->job.home);

    return below ? path_join(all->job.inner_home, below) : text_copy(path);
}

/* Replaces the path's first link by its target. Returns the link's own path, or NULL if there is none. */
static char *follow_first_link(char **path)
{
    for (const char *end = *path; *end;) {
        end = strchrnul(end + 1, '/');

        scoped_text link = text_copy_part(*path, (size_t)(end - *path));
        char target[PATH_MAX] = "";

        if (readlink(link, target, sizeof target - 1) < 0)
            continue;

        scoped_text folder = path_parent(link);
        scoped_text rest = text_format("%s%s", target, end);

        free(*path);
        *path = path_normalise(folder, rest);
        return TAKE(link);
    }
    return NULL;
}

char *host_resolve(struct collection *all, const char *path)
{
    scoped_text real = collection_watch(all, path) ? realpath(path, NULL) : NULL;
    scoped_text step = text_copy(path);

    if (text_equal(real, path)) /* There is no link on the way. */
        return TAKE(real);
    for (int count = 0; real && count < LINKS_MAX; count++) {
        scoped_text link = follow_first_link(&step);
        const char *changing = link ? path_holder(link, &all->changing) : NULL;

        if (!link)
            return text_equal(step, real) ? TAKE(real) : NULL;
        if (changing && !path_is_within(real, changing))
            return NULL;
    }
    return NULL;
}

bool host_is_changing(const struct collection *all, const char *path)
{
    scoped_text real = *path == '/' ? realpath(path, NULL) : NULL;

    return real && path_holder(real, &all->changing);
}

/* Even one that stays in the workspace may have been aimed at a file that is hidden there. */
static bool has_changing_link(const struct collection *all, const char *path)
{
    scoped_text step = text_copy(path);

    for (int count = 0; count < LINKS_MAX; count++) {
        scoped_text link = follow_first_link(&step);

        if (!link || path_holder(link, &all->changing))
            return link != NULL;
    }
    return true;
}

int host_read_text(struct collection *all, const char *path, struct buffer *into, struct error *err)
{
    scoped_text real = host_resolve(all, path);
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    if (!real || has_changing_link(all, path))
        return error_say(err, EPERM, "it is reached through a link that commands can change");
    if (file_read(AT_FDCWD, real, TEXT_BYTES_MAX, into, err) < 0)
        return error_result(err);
    if (strlen(buffer_text(into)) != into->length)
        return error_say(err, EINVAL, "it is not UTF-8 text; save it as that");
    if (text_starts_with(buffer_text(into), "\xef\xbb\xbf"))
        buffer_consume(into, 3);
    if (into->length)
        buffer_truncate(into, text_drop_returns(into->data, into->length));
    return 1;
}

/* The private home covers what a system folder has at its path. */
static bool is_always_shown(const struct collection *all, const char *path)
{
    static char *system[] = {SYSTEM_FOLDERS};

    return path_holder(path, &all->changing) ||
           (path_holder(path, &(struct strings){system, ARRAY_COUNT(system)}) &&
            !path_is_within(path, all->job.inner_home));
}

static bool is_shown(const struct collection *all, const char *path)
{
    return is_always_shown(all, path) || path_holder(path, &all->shown);
}

static void add_link(struct collection *all, const char *place, const char *target)
{
    const char *below = path_below(place, all->job.inner_home);

    if (below)
        collection_put(all, HOME_LINK, below, target, strlen(target));
    else
        collection_mount(all, SETTINGS_LINK, target, place);
    strings_add(&all->shown, place);
}

char *host_set_aside(struct collection *all, const char *real)
{
    char *aside = text_format(SETTINGS_ASIDE "%s", real);

    collection_mount(all, SETTINGS_BIND, real, aside);
    return aside;
}

bool host_is_copied_under_lock(const struct collection *all, const char *path)
{
    static const char known[] =
        "*@(ignore|exclude|attributes|known_hosts|inputrc|editrc|tool-versions|.gradle)*";
    scoped_text real = realpath(path, NULL);

    return real && (fnmatch(known, path_name(real), FNM_EXTMATCH) == 0 ||
                    (all->agent_programs && text_ends_with(real, ".md")));
}

bool host_may_copy(const struct collection *all, const char *path)
{
    return !all->job.is_locked || host_is_copied_under_lock(all, path);
}

void host_report_brought(struct collection *all, const char *path, const char *what, const char *how)
{
    scoped_text real = path_real(path);

    report_carried(all, what, how);
    if (!is_always_shown(all, real) && !(map_get(&all->copied, real) && host_is_copied_under_lock(all, real)))
        report_unless_locked(all, real);
}

static bool bring_file(struct collection *all, const char *place, const char *real, const struct stat *status)
{
    const bool is_program = status->st_mode & 0111;
    const char *below = path_below(place, all->job.inner_home);
    scoped_buffer bytes = {0};
    const bool is_read = file_read(AT_FDCWD, real, is_program ? COPY_BYTES_MAX : TEXT_BYTES_MAX, &bytes,
                                   &(struct error){0}) == 0;

    if (holds_private_key(buffer_text(&bytes))) {
        report_left_out(all, real, "it holds a private key");
        return false;
    }
    /* The supervisor holds mounts to a lock, but can't know where a copy is from. A link leads somewhere only
     * if the policy shows that. */
    if (below && !host_may_copy(all, real)) {
        if (!text_equal(place, real))
            add_link(all, place, real);
        return true;
    }
    /* A compiled program is not copied, so that a `programs` rule can tell that it is the host's. */
    if (below && is_read && bytes.length <= COPY_BYTES_MAX &&
        !text_starts_with(buffer_text(&bytes), "\177ELF")) {
        collection_put(all, is_program ? HOME_PROGRAM : HOME_FILE, below, buffer_text(&bytes), bytes.length);
        map_put(&all->copied, real, all);
    } else {
        scoped_text aside = host_set_aside(all, real);

        add_link(all, place, aside);
    }
    return true;
}

static bool may_be_given(const struct collection *all, const char *real)
{
    return !path_is_within(all->job.home, real) && !path_is_within(all->job.inner_home, real) &&
           !text_equal(real, "/tmp") && !text_equal(real, "/var/tmp");
}

/* A link that a sandbox sees leads there where it does on the host. Returns the first path on the way that a
 * sandbox lacks, or NULL if it has them all. */
static char *first_missing(const struct collection *all, const char *path)
{
    scoped_text step = text_copy(path);

    for (int count = 0; count < LINKS_MAX; count++) {
        if (!is_shown(all, step))
            return TAKE(step);

        scoped_text link = follow_first_link(&step);

        if (!link)
            break;
    }
    return NULL;
}

bool host_bring(struct collection *all, const char *path)
{
    scoped_text real = host_resolve(all, path);
    scoped_text missing = real ? first_missing(all, path) : NULL;
    scoped_text place = missing ? inner_path(all, missing) : NULL;
    struct stat status;

    if (!missing)
        return real != NULL;
    if (stat(real, &status) < 0 || !may_be_given(all, real))
        return false;
    if (!is_shown(all, real) && !S_ISDIR(status.st_mode))
        return S_ISREG(status.st_mode) && bring_file(all, place, real, &status);
    if (!is_shown(all, real)) {
        collection_mount(all, SETTINGS_BIND, real, real);
        strings_add(&all->shown, real);
    }
    if (!text_equal(place, real))
        add_link(all, place, real);
    return true;
}

bool host_bring_to(struct collection *all, const char *path, const char *below_home)
{
    scoped_text real = host_resolve(all, path);
    scoped_text place = path_join(all->job.inner_home, below_home);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return false;
    if (S_ISREG(status.st_mode) && !path_holder(real, &all->changing))
        return bring_file(all, place, real, &status);
    if (!host_bring(all, real))
        return false;
    if (!text_equal(place, real))
        add_link(all, place, real);
    return true;
}

/* A distribution's own links, of which /usr/bin has hundreds, stay among its own files. */
static bool is_distributions(const char *path)
{
    static char *folders[] = {"/usr", "/etc/alternatives", "/bin",      "/sbin",
                              "/lib", "/nix/store",        "/gnu/store"};

    return path_holder(path, &(struct strings){folders, ARRAY_COUNT(folders)}) &&
           !path_is_within(path, "/usr/local");
}

char *host_toolchain_of(const char *bin)
{
    static const char *const marks[] = {"pyvenv.cfg",  "conda-meta",   "lib/rustlib",
                                        "pkg/tool",    "include/node", "bin/javac",
                                        "bin/m2.conf", "bin/gradle",   NULL};
    scoped_text root = text_equal(path_name(bin), "bin") ? path_parent(bin) : NULL;
    scoped_text git = root ? path_join(root, ".git") : NULL;

    /* These hold much else, whatever was installed in them. */
    if (!root || is_distributions(bin) || text_equal(path_name(root), ".local") || access(git, F_OK) == 0)
        return NULL;
    for (const char *const *mark = marks; *mark; mark++) {
        scoped_text path = path_join(root, *mark);

        if (access(path, F_OK) == 0)
            return TAKE(root);
    }
    return NULL;
}

char *host_package_of(const char *program)
{
    const char *modules = strstr(program, "/node_modules/");
    scoped_text bin = path_parent(program);
    scoped_text root = path_parent(bin);
    scoped_text marker = path_join(root, "pyvenv.cfg");

    return modules ? text_copy_part(program, (size_t)(modules - program) + strlen("/node_modules"))
           : access(marker, F_OK) == 0 ? TAKE(root)
                                       : NULL;
}

void host_bring_program(struct collection *all, const char *path)
{
    scoped_text missing = first_missing(all, path);
    scoped_text real = missing ? host_resolve(all, path) : NULL;
    struct stat status;

    if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
        return;

    scoped_text folder = path_parent(real);
    scoped_text package = is_shown(all, real) ? NULL : host_package_of(real) ?: host_toolchain_of(folder);
    scoped_text python = package ? path_join(package, "bin/python") : NULL;
    scoped_text shown_folder = path_for_user(all, folder);
    scoped_text note = text_format("alone; if it needs the files beside it, add --read %s", shown_folder);

    if (package && host_bring(all, package)) {
        host_bring(all, python);
        strings_add(&all->toolchains, package);
    }
    if (!host_bring(all, path))
        return;
    host_report_brought(all, path, path, is_shown(all, folder) ? NULL : note);
    if (!is_shown(all, folder)) {
        scoped_text place = inner_path(all, missing);

        buffer_printf(&all->lone_programs, "%s\t%s\n" SETTINGS_ASIDE "%s\t%s\n", place, folder, real, folder);
    }
}

void host_bring_named(struct collection *all, const char *command)
{
    scoped_text words = text_copy(command);

    for (char *rest = words, *word; (word = strsep(&rest, " \t\n\"'!;&|()<>="));) {
        scoped_text spelled =
            text_starts_with(word, "$HOME/") ? text_format("~%s", strchr(word, '/')) : text_copy(word);
        scoped_text path = host_path(all, spelled);

        if (path)
            host_bring_program(all, path);
    }
}

void host_bring_linked(struct collection *all, const char *folder)
{
    scoped_text real = host_resolve(all, folder);
    DIR *stream =
        real && !path_holder(real, &all->changing) && may_be_given(all, real) ? opendir(real) : NULL;

    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        char target[PATH_MAX];
        const ssize_t length = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
                                   ? readlinkat(dirfd(stream), entry->d_name, target, sizeof target - 1)
                                   : -1;

        if (length < 0)
            continue;
        target[length] = '\0';

        scoped_text next = path_normalise(real, target);
        scoped_text link = path_join(is_shown(all, real) ? real : folder, entry->d_name);

        if (!is_distributions(real) || !is_distributions(next))
            host_bring_program(all, link);
    }
    if (stream)
        closedir(stream);
}

bool host_bring_authority(struct collection *all, const char *path)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----", end[] = "-----END CERTIFICATE-----";
    scoped_buffer text = {0};
    scoped_buffer certificates = {0};
    scoped_text real = host_resolve(all, path);
    scoped_text place = inner_path(all, path);
    const char *below = path_below(place, all->job.inner_home);
    struct stat status;

    /* Whatever it holds is in view anyway, and a system's bundle is long. */
    if (real && is_shown(all, real) && stat(real, &status) == 0) {
        if (S_ISREG(status.st_mode))
            json_list_once(all->logins, "authorities", real);
        return host_bring(all, path);
    }
    if (host_read_text(all, path, &text, &(struct error){0}) == 0) {
        /* A folder may hold keys too, so only the files that OpenSSL looks up by their hash come along. */
        scoped_strings names = {0};

        if (real)
            (void)folder_list(AT_FDCWD, real, &names);
        for (size_t i = 0; i < names.count; i++) {
            scoped_text entry = path_join(path, names.items[i]);

            if (strspn(names.items[i], "0123456789abcdef") == 8 && names.items[i][8] == '.')
                host_bring(all, entry);
        }
        return real != NULL;
    }
    for (const char *first = buffer_text(&text), *last;
         (first = strstr(first, begin)) && (last = strstr(first, end)); first = last)
        buffer_printf(&certificates, "%.*s%s\n", (int)(last - first), first, end);
    if (!real || certificates.length == 0)
        return false;
    json_list_once(all->logins, "authorities", real);
    if (!holds_private_key(text.data) && !all->job.is_locked)
        return host_bring(all, path);
    if (below)
        collection_put(all, HOME_FILE, below, certificates.data, certificates.length);
    else
        collection_mount(all, SETTINGS_TEXT, certificates.data, place);
    if (holds_private_key(text.data))
        report_left_out(all, real, "its private key; the certificates come along");
    return true;
}
