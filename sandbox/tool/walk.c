#include "sandbox/tool/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/text.h"

enum {
    ENTRIES_MAX = 20000
};

static bool is_folder(DIR *listing, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

void walk_nearest_first(walk_visitor *visit, void *context)
{
    scoped_strings folders = {0};
    size_t entries = 0;
    bool goes_on = true;

    strings_add(&folders, "");
    for (size_t i = 0; i < folders.count && goes_on; i++) {
        const char *folder = folders.items[i];
        DIR *listing = opendir(*folder ? folder : ".");

        for (const struct dirent *entry; listing && goes_on && (entry = readdir(listing));) {
            const char *name = entry->d_name;
            const bool holds_more = is_folder(listing, entry);

            if (holds_more && (*name == '.' || text_equal(name, "node_modules")))
                continue;
            if (holds_more)
                strings_add_owned(&folders, text_format("%s%s/", folder, name));
            goes_on = visit(context, folder, name, holds_more) && ++entries < ENTRIES_MAX;
        }
        if (listing)
            closedir(listing);
    }
}
