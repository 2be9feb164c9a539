/* Which AGENTS.md files a workspace has: those on the way to the folder in "path", and others nearest its
 * root. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/file.h"
#include "sandbox/tool/tool.h"

enum {
    OTHERS_MAX = 32,
    ENTRIES_SEARCHED_MAX = 20000,
};

struct search {
    int root;
    struct strings folders; /* Each is empty or ends in a slash. The nearest come first. */
    size_t entries_left;
};

static void add_if_present(int root, const char *below, size_t length, struct strings *into)
{
    scoped_text path = text_format("%.*s%sAGENTS.md", (int)length, below, length > 0 ? "/" : "");
    scoped_fd found = openat(root, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (found >= 0)
        strings_add_owned(into, TAKE(path));
}

static void instructions_find(const char *workspace, const char *folder, struct strings *into)
{
    scoped_fd root = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *below = folder && path_is_within(folder, workspace) ? folder + strlen(workspace) : "";

    below += strspn(below, "/");
    add_if_present(root, below, 0, into);
    for (size_t length = 1; length <= strlen(below); length++)
        if (below[length] == '/' || below[length] == '\0')
            add_if_present(root, below, length, into);
}

static bool is_own_folder(DIR *listing, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_name[0] == '.' || text_equal(entry->d_name, "node_modules"))
        return false;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Queues the folders within one, and returns whether it has an AGENTS.md. */
static bool search_folder(struct search *search, const char *folder)
{
    scoped_fd fd = openat(search->root, *folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    bool found = false;

    if (!listing)
        return false;
    fd_take(&fd);
    for (const struct dirent *entry; search->entries_left > 0 && (entry = readdir(listing));
         search->entries_left--)
        if (is_own_folder(listing, entry))
            strings_add_owned(&search->folders, text_format("%s%s/", folder, entry->d_name));
        else
            found = found || text_equal(entry->d_name, "AGENTS.md");
    closedir(listing);
    return found;
}

static void instructions_find_others(const char *workspace, struct strings *into)
{
    scoped_fd root = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct search search = {.root = root, .entries_left = ENTRIES_SEARCHED_MAX};
    const size_t most = into->count + OTHERS_MAX;

    strings_add(&search.folders, "");
    for (size_t i = 0; i < search.folders.count && search.entries_left > 0 && into->count < most; i++) {
        scoped_text path = text_format("%sAGENTS.md", search.folders.items[i]);

        if (search_folder(&search, search.folders.items[i]) && !strings_contain(into, path))
            strings_add_owned(into, TAKE(path));
    }
    strings_free(&search.folders);
}

int tool_instructions(const cJSON *arguments, struct error *err)
{
    scoped_text workspace = getcwd(NULL, 0);
    scoped_json lists = cJSON_CreateObject();
    scoped_strings paths = {0};

    if (!workspace)
        return error_set(err, errno, "find the workspace");
    instructions_find(workspace, json_text(arguments, "path"), &paths);
    json_set_strings(lists, "quoted", &paths);

    const size_t quoted = paths.count;

    instructions_find_others(workspace, &paths);
    json_set_strings(lists, "others",
                     &(struct strings){paths.count ? paths.items + quoted : NULL, paths.count - quoted});

    scoped_text line = json_print(lists);

    puts(line);
    return 0;
}
