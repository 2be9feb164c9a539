/* Git's global settings, which become one ~/.gitconfig. A conditional include stays one, for git to judge. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "settings/collect/host_files.h"
#include "settings/collect/logins.h"
#include "settings/collect/secrets.h"
#include "settings/collect/setting.h"
#include "settings/tools/tools.h"
#include "workspace/git/config.h"

#define INCLUDED ".config/git/included-%u"
#define SIGNER "/.postern/postern-git"

enum {
    INCLUDE_DEPTH_MAX = 10, /* As in git. */
    FILES_MAX = 200,
};

struct git_reading {
    struct collection *all;
    unsigned files_read;
    char *ignore_file, *attributes_file; /* Those that hold in the workspace. */
    bool has_conditional_ignore;
    bool has_key_command;
};

struct git_output {
    struct buffer text;
    char *heading; /* That of the last setting. */
    unsigned depth;
    bool is_conditional;
    bool is_elsewhere; /* Under a condition that the workspace doesn't meet. */
};

static void print_setting(struct git_output *output, struct git_setting setting, const char *subsection,
                          const char *value)
{
    char *heading =
        text_format("%.*s %s", (int)(strrchr(setting.key, '.') - setting.key), setting.key, subsection);

    setting.subsection = subsection;
    git_setting_print(&output->text, &setting, value, text_equal(heading, output->heading) ? &setting : NULL);
    free(output->heading);
    output->heading = heading;
}

static bool holds_in_workspace(const struct collection *all, const char *condition)
{
    if (!text_starts_with(condition, "gitdir"))
        return false;

    const char *given = strchrnul(condition, ':') + (strchr(condition, ':') != NULL);
    scoped_text absolute = host_path(all, given);
    scoped_text pattern = text_format("%s%s%s", absolute ? "" : "*/", absolute ? absolute : given,
                                      !text_ends_with(given, "/") ? ""
                                      : absolute                  ? "/*"
                                                                  : "*");
    scoped_text git_folder = path_join(all->job.workspace, ".git");

    return fnmatch(pattern, git_folder, text_starts_with(condition, "gitdir/i") ? FNM_CASEFOLD : 0) == 0;
}

static void read_file(struct git_reading *reading, const char *path, struct git_output *output);

static void take_include(struct git_reading *reading, const char *from, const struct git_setting *setting,
                         struct git_output *output)
{
    struct collection *all = reading->all;
    scoped_text folder = path_parent(from);
    scoped_text named = host_path(all, setting->value);
    scoped_text path = named ? TAKE(named) : path_normalise(folder, setting->value);
    const char *relative = strstr(setting->subsection, ":./");
    scoped_text condition = relative ? text_format("%.*s:%s%s", (int)(relative - setting->subsection),
                                                   setting->subsection, folder, relative + 2)
                                     : logins_replace_in_urls(all, setting->subsection);
    struct git_output own = {.depth = output->depth,
                             .is_conditional = true,
                             .is_elsewhere = output->is_elsewhere || !holds_in_workspace(all, condition)};
    scoped_text copy = text_format(INCLUDED, reading->files_read);
    scoped_text inner = path_join("~", copy);

    read_file(reading, path, *condition ? &own : output);
    all->origin = from;
    if (own.text.length) {
        collection_put(all, HOME_FILE, copy, own.text.data, own.text.length);
        print_setting(output, *setting, condition, inner);
    }
    buffer_free(&own.text);
    free(own.heading);
}

static void note_setting(struct git_reading *reading, const struct git_setting *setting,
                         const struct git_output *output)
{
    char **file = text_equal(setting->key, "core.excludesfile")     ? &reading->ignore_file
                  : text_equal(setting->key, "core.attributesfile") ? &reading->attributes_file
                                                                    : NULL;

    reading->has_conditional_ignore |= file == &reading->ignore_file && output->is_conditional;
    if (file && !output->is_elsewhere) {
        free(*file);
        *file = host_path(reading->all, setting->value);
    }
    reading->has_key_command |= text_equal(setting->key, "gpg.*.defaultkeycommand");
    if (fnmatch("credential.*helper", setting->key, 0) != 0 || !*setting->value)
        return;

    scoped_text url =
        text_format("%s%s", strstr(setting->subsection, "://") ? "" : "//", setting->subsection);
    scoped_text host = strchr(url, '*') || !*setting->subsection ? text_copy("*") : login_host(url);

    if (host)
        json_list_once(reading->all->logins, "git_hosts", host);
}

/* The key with its subsection, unless that is an address, which may hold a login. */
static char *full_key(const struct git_setting *setting)
{
    const char *star = strstr(setting->key, ".*.");

    if (!star || strpbrk(setting->subsection, ":/@"))
        return text_copy(setting->key);
    return text_format("%.*s.%s%s", (int)(star - setting->key), setting->key, setting->subsection, star + 2);
}

static void take_setting(struct git_reading *reading, const struct git_setting *setting,
                         struct git_output *output)
{
    struct collection *all = reading->all;
    scoped_text key = full_key(setting);
    const struct setting judged = {"git", key, strrchr(setting->key, '.') + 1, setting->value,
                                   setting->subsection};

    note_setting(reading, setting, output);

    scoped_text value = setting_carry(all, &judged);
    scoped_text subsection = value ? logins_replace_in_urls(all, setting->subsection) : NULL;

    if (value && text_holds_secret(subsection)) {
        report_left_out(all, setting->key, "its heading holds a secret");
    } else if (value) {
        host_bring_named(all, value); /* Filters, aliases and merge drivers may name a script. */
        print_setting(output, *setting, subsection, value);
    }
}

static void read_file(struct git_reading *reading, const char *path, struct git_output *output)
{
    scoped_git_config config = {0};
    scoped_buffer text = {0};
    struct error err;
    int found = ++reading->files_read > FILES_MAX || output->depth > INCLUDE_DEPTH_MAX
                    ? 0
                    : host_read_text(reading->all, path, &text, &err);

    reading->all->origin = path;
    git_config_parse(buffer_text(&text), text.length, &config);
    if (found > 0 && config.malformed)
        found = error_say(&err, EINVAL, "git can't read it; `git config --list` names the line");
    if (found < 0)
        report_unreadable(reading->all, "git", &err);
    if (found <= 0)
        return;
    report_carried(reading->all, "git", NULL);
    output->depth++;
    for (const struct git_setting *setting = config.settings; setting < config.settings + config.count;
         setting++)
        if (text_equal(setting->key, "include.path") || text_equal(setting->key, "includeif.*.path"))
            take_include(reading, path, setting, output);
        else
            take_setting(reading, setting, output);
    output->depth--;
}

/* The machine's file is in view, so it is covered if anything in it must not be. */
static void read_system(struct git_reading *reading)
{
    const unsigned edits = reading->all->edits;
    scoped_text real = realpath("/etc/gitconfig", NULL);
    struct git_output output = {0};

    read_file(reading, "/etc/gitconfig", &output);
    if (real && reading->all->edits != edits)
        collection_mount(reading->all, SETTINGS_TEXT, buffer_text(&output.text), real);
    buffer_free(&output.text);
    free(output.heading);
}

/* Takes the path. */
static char *read_patterns(struct collection *all, char *path)
{
    UNUSED scoped_text owned = path;
    scoped_buffer text = {0};

    return path && host_read_text(all, path, &text, &(struct error){0}) > 0 && host_may_copy(all, path) &&
                   !strstr(buffer_text(&text), "PRIVATE KEY-")
               ? buffer_take(&text)
               : text_copy("");
}

/* A repository could name any file, so only one that is called what it is comes along. */
static void bring_repositorys_ignore_file(struct collection *all)
{
    scoped_text path = path_join(all->job.workspace, ".git/config");
    scoped_buffer text = {0};
    scoped_git_config config = {0};

    (void)host_read_text(all, path, &text, &(struct error){0});
    git_config_parse(buffer_text(&text), text.length, &config);

    scoped_text named = host_path(all, git_config_get(&config, "core.excludesfile") ?: "");
    scoped_text real = named ? host_resolve(all, named) : NULL;
    struct stat status;

    all->origin = path;
    if (real && stat(real, &status) == 0 && S_ISREG(status.st_mode) &&
        fnmatch("*@(ignore|exclude)*", path_name(real), FNM_EXTMATCH) == 0 && host_bring(all, named))
        host_report_brought(all, named, named, NULL);
    all->origin = NULL;
}

void git_collect(struct collection *all)
{
    const char *system = collection_variable(all, "GIT_CONFIG_SYSTEM");
    const char *global = collection_variable(all, "GIT_CONFIG_GLOBAL");
    char *files[] = {system ? host_path(all, system) : NULL,
                     global ? NULL : host_path_in_home(all, ".config/git/config"),
                     host_path(all, global ? global : "~/.gitconfig")};
    struct git_reading reading = {all, .ignore_file = host_path_in_home(all, ".config/git/ignore"),
                                  .attributes_file = host_path_in_home(all, ".config/git/attributes")};
    struct git_output output = {0};

    read_system(&reading);
    for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
        if (files[i])
            read_file(&reading, files[i], &output);
        free(files[i]);
    }
    buffer_add(&output.text, "[gpg]\n\tprogram = " SIGNER "\n[gpg \"x509\"]\n\tprogram = " SIGNER
                             "\n[gpg \"ssh\"]\n\tprogram = " SIGNER "\n");
    if (reading.has_key_command)
        buffer_add(&output.text, "\tdefaultKeyCommand = echo key::outside\n");
    collection_put(all, HOME_FILE, ".gitconfig", output.text.data, output.text.length);
    all->settings.git_ignore = read_patterns(all, reading.ignore_file);
    if (reading.has_conditional_ignore) /* Only git can tell for certain which file holds. */
        pointer_drop(&all->settings.git_ignore);
    bring_repositorys_ignore_file(all);
    all->settings.git_attributes = read_patterns(all, reading.attributes_file);
    buffer_free(&output.text);
    free(output.heading);
}
