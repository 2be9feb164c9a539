#include "supervisor/sandbox/layout.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "identity/identity.h"
#include "supervisor/settings/settings.h"

struct layout {
    const struct sandbox *sandbox;
    struct call_plan *plan;
    const struct workspace_view *view; /* May be NULL. */
    unsigned write_flag;

    struct strings shown;    /* The host's paths in the view, beyond the system's folders. */
    struct strings writable; /* Those that this call, or another like it, may change. */
    struct strings changing; /* The same, but complete before the first path is resolved. */
};

static void layout_free(struct layout *layout)
{
    strings_free(&layout->shown);
    strings_free(&layout->writable);
    strings_free(&layout->changing);
}

/* The private home covers what a system folder has at its path. */
static bool is_shown(const struct layout *layout, const char *path)
{
    return path_holder(path, &layout->shown) || (path_holder(path, &layout->sandbox->system) &&
                                                 !path_is_within(path, layout->sandbox->account->home));
}

static const char *layer_over(const struct layout *layout, const char *path)
{
    for (size_t i = 0; layout->view && i < layout->view->layered.count; i++)
        if (text_equal(layout->view->layered.items[i], path))
            return layout->view->layers.items[i];
    return NULL;
}

/* The host's files are written through an overlay or through the broker. Only `doctor` has neither. */
static void add_writable(struct layout *layout, const char *path)
{
    const char *layer = layer_over(layout, path);
    scoped_text upper = layer ? text_format("%s/" LAYER_UPPER, layer) : NULL;
    struct mount_list *mounts = &layout->plan->mounts;
    struct stat status;

    strings_add(&layout->writable, path);
    if (!layer && layout->view && !layout->view->store) /* It can have appeared only just now. */
        mount_list_add(mounts, MOUNT_BIND, MOUNT_USERS, path, path);
    else if (!layer)
        mount_list_add(mounts, MOUNT_BIND,
                       MOUNT_USERS | layout->write_flag |
                           (layout->view && layout->write_flag ? MOUNT_JUDGED : 0),
                       path, path);
    else if (lstat(upper, &status) == 0 && S_ISREG(status.st_mode))
        mount_list_add(mounts, MOUNT_BIND, MOUNT_POSTERNS | layout->write_flag, upper, path);
    else
        mount_list_add(mounts, MOUNT_OVERLAY, layout->write_flag, layer, path);
}

/* Each file is mounted once, at its real path, so that no second way in can get round a cover. */
static void show(struct layout *layout, const char *given, const char *real, unsigned flags)
{
    const bool there_already =
        flags & MOUNT_WRITABLE ? path_holder(real, &layout->writable) != NULL : is_shown(layout, real);

    if (!text_equal(given, real) && !is_shown(layout, given) && !strstr(given, "/../"))
        mount_list_add(&layout->plan->mounts, MOUNT_LINK, 0, real, given);
    if (there_already)
        return;
    strings_add(&layout->shown, real);
    if (flags & MOUNT_WRITABLE)
        add_writable(layout, real);
    else
        mount_list_add(&layout->plan->mounts, MOUNT_BIND, flags, real, real);
}

static void find_changing(const struct sandbox *sandbox, const struct sandbox_files *files,
                          struct strings *into)
{
    if (sandbox->workspace)
        strings_add(into, sandbox->workspace);
    for (size_t i = 0; files && i < files->write.count; i++) {
        char *real = realpath(files->write.items[i], NULL);

        if (real)
            strings_add_owned(into, real);
    }
}

/* A socket gives only its own service, so it may lie in /run. In plan mode it is left out. */
static bool add_if_socket(struct layout *layout, const char *given, const char *real)
{
    struct stat status;

    if (lstat(real, &status) < 0 || !S_ISSOCK(status.st_mode) ||
        path_holder(real, &layout->sandbox->off_limits.private_paths))
        return false;
    if (!text_equal(given, real) && !is_shown(layout, given) && !strstr(given, "/../"))
        mount_list_add(&layout->plan->mounts, MOUNT_LINK, 0, real, given);
    if (layout->write_flag)
        mount_list_add(&layout->plan->mounts, MOUNT_BIND, MOUNT_SOCKETS | MOUNT_USERS, real, real);
    return true;
}

/* Other projects' transcripts lie in such a folder, and hooks that run outside. A file in it may be read. */
static int refuse_agents_folder(const char *real, bool writable, struct error *err)
{
    const struct strings *list = &settings_current()->agent_folders;

    for (size_t i = 0; i + 1 < list->count; i += 2) {
        scoped_text folder = realpath(list->items[i], NULL);

        if (folder && (path_is_within(folder, real) || (writable && path_is_within(real, folder))))
            return error_say(err, EPERM,
                             "%s has that agent's login, hooks and other projects; use `postern wrap %s`",
                             folder, list->items[i + 1]);
    }
    return 0;
}

static int add_granted(struct layout *layout, const struct strings *paths, unsigned flags, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        scoped_text real = NULL;
        const int found = path_resolve(paths->items[i], &layout->changing, &real, err);

        if (found == 0 && flags & MOUNT_WRITABLE && add_if_socket(layout, paths->items[i], real))
            continue;
        if (found < 0 || off_limits_check(&layout->sandbox->off_limits, real, err) < 0 ||
            refuse_agents_folder(real, flags & MOUNT_WRITABLE, err) < 0)
            return error_wrap(err, "%s",
                              flags & MOUNT_WRITABLE ? "--write or files.write" : "--read or files.read");
        show(layout, paths->items[i], real, flags | MOUNT_USERS);
    }
    return 0;
}

static void add_settings(struct layout *layout, bool is_locked)
{
    const struct settings *settings = settings_current();
    const struct off_limits *limits = &layout->sandbox->off_limits;

    for (size_t i = 0; i < settings->mount_count; i++) {
        const struct settings_mount *mount = &settings->mounts[i];
        const unsigned flags = MOUNT_OPTIONAL | (path_holder(mount->source, limits->homes) ? MOUNT_USERS : 0);
        const bool is_bind = mount->kind == SETTINGS_BIND;
        const bool is_in_view =
            path_is_within(mount->target, SETTINGS_ASIDE) && is_shown(layout, mount->source);

        if (path_holder(mount->target, &layout->writable) ||
            (is_bind && is_locked && !is_shown(layout, mount->source)) ||
            (is_bind && off_limits_check(limits, mount->source, &(struct error){0}) < 0))
            continue;
        if (mount->kind == SETTINGS_TEXT)
            mount_list_add(&layout->plan->mounts, MOUNT_TEXT, 0, mount->source, mount->target);
        else if (is_bind && text_equal(mount->source, mount->target))
            show(layout, mount->source, mount->source, flags);
        else
            mount_list_add(&layout->plan->mounts, is_bind && !is_in_view ? MOUNT_BIND : MOUNT_LINK, flags,
                           mount->source, mount->target);
    }
}

static int add_git_folder(struct layout *layout, const char *path, unsigned flags, struct error *err)
{
    if (off_limits_check(&layout->sandbox->off_limits, path, err) < 0)
        return error_wrap(err, "the repository's git folder");
    show(layout, path, path, MOUNT_USERS | flags);
    return 0;
}

/* A commit from a staged checkout would refer to files that the host may never get. */
static int add_findings(struct layout *layout, struct error *err)
{
    const struct workspace_view *view = layout->view;
    const bool is_staged =
        layer_over(layout, layout->sandbox->workspace) && !layer_over(layout, view->outside_git);
    scoped_text git_files = text_format("%s/" STAND_INS_GIT, view->stand_ins);

    if (view->outside_git &&
        add_git_folder(layout, view->outside_git, is_staged ? 0 : MOUNT_WRITABLE, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < view->borrowed.count; i++)
        if (add_git_folder(layout, view->borrowed.items[i], 0, err) < 0)
            return error_result(err);
    mount_list_add(&layout->plan->mounts, MOUNT_BIND, MOUNT_POSTERNS, view->stand_ins, VIEW_STAND_INS);
    mount_list_add(&layout->plan->mounts, MOUNT_BIND, MOUNT_POSTERNS, git_files, VIEW_GIT_FILES);
    return 0;
}

/* It runs from a read-only mount, so that it can't reach its own file through /proc/self/exe. */
static void add_helper(struct layout *layout, const char *name, const char *target)
{
    scoped_text source = path_join(layout->sandbox->helpers, name);

    mount_list_add(&layout->plan->mounts, MOUNT_BIND, MOUNT_POSTERNS, source, target);
}

static void protect_if_writable(struct layout *layout, const char *real)
{
    const char *top = path_holder(real, &layout->writable);

    if (!top)
        return;
    mount_list_pin_between(&layout->plan->masks, top, real);
    mount_list_add(&layout->plan->masks, MASK_READ_ONLY, 0, NULL, real);
}

/* The workspace may be Postern's own checkout, and what is written there now would run outside next. A
 * folder's cover outlasts a rebuild on the host, which a file's would not. */
static void protect_programs(struct layout *layout)
{
    const char *program = program_path();
    scoped_text folder = path_parent(program);

    protect_if_writable(layout, layout->sandbox->helpers);
    protect_if_writable(layout, strings_contain(&layout->writable, folder) ? program : folder);
}

/* Those that lie in a system folder would be in view without anyone's asking. */
static void hide_private_paths(struct layout *layout)
{
    const struct off_limits *limits = &layout->sandbox->off_limits;

    for (size_t i = 0; i < limits->private_paths.count; i++) {
        const char *path = limits->private_paths.items[i];

        if (path_holder(path, &layout->sandbox->system) &&
            !path_is_within(path, layout->sandbox->account->home))
            mount_list_add(&layout->plan->masks, MASK_HIDE, 0, NULL, path);
    }
}

int sandbox_check_path(const struct sandbox *sandbox, const char *path, bool writable, struct error *err)
{
    scoped_strings changing = {0};
    scoped_text real = NULL;

    find_changing(sandbox, NULL, &changing);
    if (path_resolve(path, &changing, &real, err) < 0 ||
        off_limits_check(&sandbox->off_limits, real, err) < 0 ||
        refuse_agents_folder(real, writable, err) < 0)
        return error_wrap(err, "let commands %s it", writable ? "write" : "read");
    return 0;
}

int sandbox_find_roots(const struct sandbox *sandbox, const struct strings *write, struct strings *ret,
                       struct error *err)
{
    SCOPED(call_plan_free) struct call_plan plan = {0};
    SCOPED(layout_free) struct layout layout = {sandbox, &plan};

    find_changing(sandbox, &(struct sandbox_files){.write = *write}, &layout.changing);
    strings_add(&layout.writable, sandbox->workspace);
    if (add_granted(&layout, write, MOUNT_WRITABLE, err) < 0)
        return error_result(err);
    strings_add_all(ret, &layout.shown);
    return 0;
}

void layout_add_masks(const struct path_masks *masks, struct call_plan *plan)
{
    for (const struct path_mask *mask = masks->items; mask < masks->items + masks->count; mask++)
        mount_list_add(&plan->masks, mask->kind, 0, mask->stand_in, mask->path);
}

int layout_plan(const struct sandbox *sandbox, const struct sandbox_call_spec *spec, struct call_plan *plan,
                struct error *err)
{
    SCOPED(layout_free)
    struct layout layout = {sandbox, plan, spec->view, spec->read_only_workspace ? 0 : MOUNT_WRITABLE};

    find_changing(sandbox, spec->files, &layout.changing);
    if (spec->view)
        show(&layout, sandbox->workspace, sandbox->workspace, MOUNT_WRITABLE);
    if (spec->files && add_granted(&layout, &spec->files->write, MOUNT_WRITABLE, err) < 0)
        return error_result(err);
    if ((spec->view && add_findings(&layout, err) < 0) ||
        (spec->files && add_granted(&layout, &spec->files->read, 0, err) < 0))
        return error_result(err);
    if (sandbox->workspace) {
        add_settings(&layout, spec->files_are_locked);
        add_helper(&layout, IDENTITY_STUB, IDENTITY_STUB_INSIDE);
    }
    for (size_t i = 0; i < spec->bind_count; i++)
        mount_list_add(&plan->mounts, MOUNT_BIND,
                       MOUNT_POSTERNS | (spec->binds[i].writable ? MOUNT_WRITABLE : 0), spec->binds[i].source,
                       spec->binds[i].target);
    if (spec->helper) {
        scoped_text name = plan->argv.items[0];

        add_helper(&layout, name, plan->argv.items[0] = text_format("/.postern/%s", name));
    }
    if (spec->view)
        layout_add_masks(&spec->view->masks, plan);
    protect_programs(&layout);
    hide_private_paths(&layout);
    return 0;
}
