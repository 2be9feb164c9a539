#include "batch/copy.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/embed.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/random.h"
#include "common/tree.h"
#include "state/places.h"

/* The clone is made in the private home. In the workspace, the repository's own .vscode or .postern would go
 * to quarantine. --no-local leaves behind what no branch holds, such as a stash. The source may be another
 * user's, as on a shared volume. Nothing is synced, as no copy is used after a crash. */
EMBED_TEXT(clone_script, "batch/clone.txt");
/* Git writes its index and objects to /tmp, so the workspace stays as the task left it. The index keeps its
 * time, by which git knows the files that it must read again. Git takes a repository within the copy for a
 * submodule, and leaves out its files, unless the index has an entry below it. */
EMBED_TEXT(diff_script, "batch/diff.txt");

static char *private_home(const struct copy *copy)
{
    scoped_text state = place_workspace_state(copy->workspace);

    return path_join(state, "home");
}

/* The last session's zygote may still be tidying it, so it is only moved now, and removed with the rest. */
static int set_home_aside(const struct copy *copy, struct error *err)
{
    scoped_text home = private_home(copy);
    char id[17];

    random_hex(id, sizeof id);

    scoped_text aside = text_format("%s.%s", home, id);

    return rename(home, aside) < 0 ? error_set(err, errno, "move %s aside", home) : 0;
}

static int remove_all(const struct copy *copy, struct error *err)
{
    scoped_text state = place_workspace_state(copy->workspace);
    scoped_text built_policy = place_workspace_file("built", copy->workspace);
    scoped_text built_settings = place_workspace_file("settings", copy->workspace);

    unlink(built_policy); /* There are such files only where the folder of copies is a link. */
    unlink(built_settings);
    return tree_remove(AT_FDCWD, state, err) < 0 ? error_result(err)
                                                 : tree_remove(AT_FDCWD, copy->workspace, err);
}

/* The private home is root's even with --user. No sandbox runs meanwhile, and no link is followed. */
static int give_to_user(const struct copy *copy, struct error *err)
{
    const struct passwd *user =
        copy->settings->user && geteuid() == 0 ? getpwnam(copy->settings->user) : NULL;
    FTS *walk = user ? fts_open((char *[]){copy->workspace, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    int result = user && !walk ? error_set(err, errno, "open %s", copy->workspace) : 0;

    if (!walk)
        return result;
    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));)
        if (lchown(entry->fts_path, user->pw_uid, user->pw_gid) < 0)
            result = error_set(err, errno, "give %s to %s", entry->fts_path, user->pw_name);
    fts_close(walk);
    return result;
}

/* Many builds break on a space or a colon in their path. */
static char *plain_name(const char *name)
{
    char *plain = text_copy(name);

    for (char *at = plain; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    return plain;
}

/* It lies beside the state folder, since a clone is renamed out of there and no workspace may lie inside. A
 * run that was killed may have left one. */
int copy_open(struct copy *copy, const struct settings *settings, const char *results_folder,
              const char *name, struct error *err)
{
    scoped_text real_results = realpath(results_folder, NULL);
    scoped_text both = path_join(real_results ? real_results : results_folder, name);
    char digest[DIGEST_SIZE];

    digest_hex(both, strlen(both), digest);

    scoped_text plain = plain_name(name);
    scoped_text path = text_format("%s" COPIES_SUFFIX "/%s-%.12s", place_state(), plain, digest);

    *copy = (struct copy){settings, path_real(path)};
    if (remove_all(copy, err) < 0 || folder_make(AT_FDCWD, copy->workspace, 0700, err) < 0)
        return error_result(err);
    return give_to_user(copy, err);
}

void copy_close(struct copy *copy)
{
    struct error err;

    child_await_helpers();
    if (copy->workspace && remove_all(copy, &err) < 0)
        tell_user("%s", err.text);
    pointer_drop(&copy->workspace);
}

void copy_arguments(const struct copy *copy, const char *command, struct strings *into)
{
    const struct settings *settings = copy->settings;

    strings_add(into, command);
    strings_add_owned(into, text_format("-C=%s", copy->workspace));
    strings_add_all(into, &settings->shared);
    if (settings->policy_file)
        strings_add_owned(into, text_format("--policy=%s", settings->policy_file));
    if (settings->user)
        strings_add_owned(into, text_format("--user=%s", settings->user));
}

/* `words` are the script's $0, $1 and $2. */
static int run_script(struct strings *arguments, const char *script, const char *const words[3],
                      struct sink *output, struct sink *errors, struct error *err)
{
    const char *const command[] = {"--", "sh", "-c", script, words[0], words[1], words[2]};

    for (size_t i = 0; i < ARRAY_COUNT(command); i++)
        strings_add(arguments, command[i]);
    return child_run(&(struct child){arguments, NULL, output, errors}, err);
}

int copy_clone(const struct copy *copy, const char *address, const char *path, const char *ref,
               struct sink *output, struct sink *errors, struct error *err)
{
    scoped_strings arguments = {0};

    copy_arguments(copy, "run", &arguments);
    settings_add_for_clone(copy->settings, &arguments);
    if (path)
        strings_add_owned(&arguments, text_format("--read=%s", path));
    return run_script(&arguments, clone_script, (const char *[]){"clone", path ? path : address, ref}, output,
                      errors, err);
}

/* Tools expect these two of all that git's template has. */
static int add_template(const struct copy *copy, struct error *err)
{
    scoped_fd top = open(copy->workspace, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    scoped_fd git = open_beneath(top, ".git", O_PATH | O_DIRECTORY, 0);

    if (git < 0)
        return error_set(err, -git, "open %s/.git", copy->workspace);
    return folder_make(git, "hooks", 0777, err) < 0 ? error_result(err) : folder_make(git, "info", 0777, err);
}

/* Only a folder can be renamed over a folder, so a link in the clone's place fails here. */
int copy_take_clone(const struct copy *copy, struct error *err)
{
    scoped_text home = private_home(copy);
    scoped_text clone = path_join(home, ".clone");

    if (rename(clone, copy->workspace) < 0)
        return error_set(err, errno, "move the clone to %s", copy->workspace);
    return add_template(copy, err) < 0 || give_to_user(copy, err) < 0 ? error_result(err)
                                                                      : set_home_aside(copy, err);
}

/* The home goes first, since the task may have left settings for git there. */
int copy_diff(const struct copy *copy, const char *commit, struct sink *output, struct sink *errors,
              struct error *err)
{
    scoped_strings arguments = {0};

    if (set_home_aside(copy, err) < 0)
        return error_result(err);
    copy_arguments(copy, "run", &arguments);
    strings_add(&arguments, "--deny=*");
    return run_script(&arguments, diff_script, (const char *[]){"diff", commit, ""}, output, errors, err);
}
