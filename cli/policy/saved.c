#include "cli/policy/saved.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/audit/write/record.h"
#include "cli/layers/build.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/listing.h"
#include "state/grant_store.h"

enum {
    LIFETIME_DAYS_MAX = 3660
};

int record_saved_change(const char *change, const cJSON *fields, bool loosens, struct error *err)
{
    if (audit_record_change(change, fields, err) == 0)
        return 0;
    if (loosens)
        return error_wrap(err, "nothing was changed, as it could not be put on record");
    tell_user("warning: this change is not on record: %s", err->text);
    return 0;
}

static int list_files(struct strings *paths, struct error *err)
{
    scoped_text everywhere = grant_store_path(NULL);
    scoped_text folder = path_parent(everywhere);
    scoped_strings names = {0};
    const int result = folder_list(AT_FDCWD, folder, &names);

    if (result < 0)
        return result == -ENOENT || result == -ENOTDIR ? 0 : error_set(err, -result, "list %s", folder);
    for (size_t i = 0; i < names.count; i++)
        if (text_ends_with(names.items[i], ".json"))
            strings_add_owned(paths, text_format("%s/%s", folder, names.items[i]));
    return 0;
}

int saved_grants_list(struct grants *into, struct error *err)
{
    scoped_strings paths = {0};

    if (list_files(&paths, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < paths.count; i++)
        if (grant_file_read(paths.items[i], into, err) < 0)
            return error_result(err);
    return 0;
}

/* Only the system's file is parsed, since this process keeps its rights. */
int check_network_unlocked(struct error *err)
{
    const struct options no_options = {0};
    scoped_sources sources = {0};
    scoped_draft draft = {0};
    char hash[DIGEST_SIZE];

    draft_init(&draft);
    sources_open(&sources, &no_options, NULL, &draft.diagnostics);
    sources.files[SOURCE_USER].text.present = false;
    sources_build(&sources, NULL, &draft, hash);
    if (diagnostics_to_error(&draft.diagnostics, err) < 0)
        return error_result(err);
    if (policy_locks(draft.policy, "network.allow"))
        return error_say(err, EPERM,
                         SYSTEM_POLICY
                         " locks network.allow, so nothing of yours can add to it; ask your administrator");
    return 0;
}

int saved_grant_add(const struct grant *grant, struct error *err)
{
    scoped_json fields = grant_to_json(grant);

    if ((grant->allow && check_network_unlocked(err) < 0) ||
        record_saved_change("grant", fields, grant->allow, err) < 0)
        return error_result(err);
    return grant_store_add(grant, err);
}

static int remove_grant(const char *path, struct grants *grants, const char *id, struct error *err)
{
    const struct grant *grant = grants_get(grants, id);
    scoped_json fields = grant_to_json(grant);

    if (record_saved_change("revoke", fields, !grant->allow, err) < 0)
        return error_result(err);
    grant_free(grants_take(grants, id));
    return grant_file_write(path, grants, err);
}

int saved_grant_revoke(const char *id, struct error *err)
{
    scoped_fd lock = grant_store_lock(err);
    scoped_strings paths = {0};
    bool unreadable = false;

    if (lock < 0 || list_files(&paths, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < paths.count; i++) {
        scoped_grants grants = {0};

        if (grant_file_read(paths.items[i], &grants, err) < 0)
            unreadable = true; /* The grant may yet be in another file. */
        else if (grants_get(&grants, id))
            return remove_grant(paths.items[i], &grants, id, err);
    }
    return unreadable ? error_result(err) : error_say(err, ENOENT, "there is no saved grant \"%s\"", id);
}

int lifetime_parse(const char *text, uint64_t *ret_seconds, struct error *err)
{
    static const char units[] = "smhdw";
    static const uint64_t seconds[] = {1, 60, 3600, 86400, 604800};
    const size_t digits = strspn(text, "0123456789");
    const char *unit =
        text[digits] && !text[digits + 1] ? strchr(units, tolower((unsigned char)text[digits])) : NULL;
    scoped_text number = text_copy_part(text, digits);
    uint64_t count = 0;

    if (!unit || !text_to_number(number, LIFETIME_DAYS_MAX * seconds[3] / seconds[unit - units], &count) ||
        count == 0)
        return error_say(err, EINVAL,
                         "--for takes a time such as 45s, 90m, 2h, 7d or 4w, up to ten years, not \"%s\"",
                         text);
    *ret_seconds = count * seconds[unit - units];
    return 0;
}
