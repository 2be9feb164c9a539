#include "cli/changes/environments.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "cli/audit/check/lines.h"
#include "common/listing.h"
#include "state/audit_log.h"
#include "state/places.h"
#include "workspace/workspace.h"

void folder_paths(const char *folder, struct strings *ret)
{
    scoped_strings names = {0};

    (void)folder_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count; i++)
        strings_add_owned(ret, text_format("%s/%s", folder, names.items[i]));
}

void environment_folders(const char *session, struct strings *ret)
{
    scoped_text session_folder = place_session(session);
    scoped_text folder = text_format("%s/environments", session_folder);

    folder_paths(folder, ret);
}

static char *first_record_text(const char *session, const char *key)
{
    scoped_text path = place_audit_log(session);
    scoped_json start = log_first_record(path);

    return text_copy(json_text(start, key));
}

/* Where version 1 left only a quarantine, the session's first record names the workspace. */
char *environment_workspace(const char *session, const char *folder)
{
    char *noted = workspace_of_environment(folder);

    return noted ? noted : first_record_text(session, "workspace");
}

int session_find_for_review(const char *name, bool last, char **ret, struct error *err)
{
    scoped_strings sessions = {0};

    if (last && !name && sessions_list(&sessions, err) < 0)
        return error_result(err);
    for (size_t i = sessions.count; i-- > 0;) {
        scoped_text reviewed = first_record_text(sessions.items[i], "of_session");

        if (!reviewed && !text_ends_with(sessions.items[i], AUDIT_ADMIN_SUFFIX))
            return session_find(sessions.items[i], false, ret, err);
    }
    return session_find(name, last, ret, err);
}
