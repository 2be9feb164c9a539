/* An agent's instructions, commands and skills, which come as they are, but for the secrets among them. */
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/listing.h"
#include "settings/agents/agent.h"
#include "settings/collect/host_files.h"
#include "settings/collect/secrets.h"
#include "workspace/table/names.h"

enum {
    KEY_BYTES_MAX = 64 * 1024
};

static bool is_secret(const char *path)
{
    const enum secret_kind kind = name_secret_kind(path_name(path));
    scoped_buffer text = {0};

    if (kind != SECRET_IF_KEY) /* A clone's address may hold a token. */
        return kind != SECRET_NONE || text_ends_with(path, "/.git/config");
    (void)file_read(AT_FDCWD, path, KEY_BYTES_MAX, &text, &(struct error){0});
    /* Its name says that it is no script, so the mark counts wherever it stands. */
    return holds_private_key(buffer_text(&text)) || strstr(buffer_text(&text), "PRIVATE KEY-----");
}

/* A skill often keeps its token in a .env beside its scripts. Links need no cover, as they are followed in
 * the sandbox. */
static void cover_secrets(struct collection *all, const char *folder)
{
    scoped_strings names = {0};
    struct stat status;

    if (name_is_dot_git(path_name(folder)))
        strings_add(&names, "config");
    else if (!name_holds_dependencies(path_name(folder)) && folder_list(AT_FDCWD, folder, &names) == 0)
        collection_watch(all, folder);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text path = path_join(folder, names.items[i]);

        if (lstat(path, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode)) {
            cover_secrets(all, path);
        } else if (S_ISREG(status.st_mode) && is_secret(path)) {
            collection_mount(all, SETTINGS_TEXT, "# Postern hid this file, as it may hold secrets.\n", path);
            report_left_out(all, path, "it may hold secrets");
        }
    }
}

/* A folder's entries come one by one, so that the agent can add its own beside them. */
void agent_bring(struct collection *all, const char *source, const char *below_home)
{
    scoped_strings names = {0};
    scoped_text real = host_resolve(all, source);
    const bool is_folder = real && !host_is_changing(all, real) && folder_list(AT_FDCWD, real, &names) == 0;

    all->origin = source;
    if (is_folder || host_bring_to(all, source, below_home))
        report_carried(all, "agent", NULL);
    for (size_t i = 0; i < names.count; i++) {
        scoped_text entry = path_join(source, names.items[i]);
        scoped_text place = path_join(below_home, names.items[i]);
        scoped_text target = *names.items[i] == '.' ? NULL : host_resolve(all, entry);

        if (target && is_secret(target))
            report_left_out(all, entry, "it may hold secrets");
        else if (target && host_bring_to(all, entry, place) && !host_is_changing(all, target))
            cover_secrets(all, target);
    }
}
