/* Listing sessions and finding one by name, which the supervisor never does. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "state/audit_log.h"
#include "state/places.h"

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int sessions_list(struct strings *ret, struct error *err)
{
    scoped_text path = text_format("%s/sessions", place_state());
    DIR *folder = opendir(path);

    if (!folder)
        return errno == ENOENT ? 0 : error_set(err, errno, "list %s", path);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && entry->d_type != DT_REG)
            strings_add(ret, entry->d_name);
    closedir(folder);
    if (ret->count > 0)
        qsort(ret->items, ret->count, sizeof(char *), compare_texts);
    return 0;
}

int session_find(const char *name, bool last, char **ret, struct error *err)
{
    scoped_strings sessions = {0};
    const char *found = NULL;
    size_t matches = 0;

    if (last == (name != NULL) || text_equal(name, ""))
        return error_say(err, EINVAL, "name one session, or give --last; `postern sessions` lists them");
    if (sessions_list(&sessions, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < sessions.count; i++)
        if (last ? !found || !text_ends_with(sessions.items[i], AUDIT_ADMIN_SUFFIX) ||
                       text_ends_with(found, AUDIT_ADMIN_SUFFIX)
                 : text_starts_with(sessions.items[i], name)) {
            found = sessions.items[i];
            matches++;
        }
    if (!found)
        return last ? error_say(err, ENOENT, "there are no sessions yet")
                    : error_say(err, ENOENT, "there is no session %s; `postern sessions` lists them", name);
    if (!last && strings_contain(&sessions, name))
        found = name;
    else if (!last && matches > 1)
        return error_say(err, EINVAL, "%zu sessions begin with %s; give more of the id", matches, name);
    *ret = text_copy(found);
    return 0;
}
