#include "state/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "common/store.h"
#include "state/places.h"
#include "workspace/workspace.h"

char *launch_path(const char *session)
{
    scoped_text folder = place_session(session);

    return text_format("%s/launch.json", folder);
}

/* JSON can't hold a path that is not UTF-8, so such a path is also stored escaped, under "exact". */
static void set_path(cJSON *launch, const char *key, const char *path)
{
    json_set_text(launch, key, path);
    if (!path || utf8_valid_length(path, strlen(path)) == strlen(path))
        return;
    if (!json_get(launch, "exact"))
        cJSON_AddObjectToObject(launch, "exact");
    json_set_bytes(json_get(launch, "exact"), key, path);
}

cJSON *launch_content(const struct options *options, const char *workspace)
{
    scoped_text policy = options->policy_file ? realpath(options->policy_file, NULL) : NULL;
    /* One that came through a descriptor has no path, and whoever resumes must hand it over again. */
    scoped_text tool_policy = options->tool_policy ? realpath(options->tool_policy, NULL) : NULL;
    cJSON *launch = cJSON_CreateObject();

    set_path(launch, "workspace", workspace);
    set_path(launch, "policy", policy ? policy : options->policy_file);
    set_path(launch, "tool_policy", tool_policy);
    json_set_strings(launch, "deny", &options->deny);
    json_set_integer(launch, "timeout_seconds", (int64_t)options->timeout_seconds);
    json_set_text(launch, "user", options->user);
    json_set_flag(launch, "staged", options->staged);
    json_set_text(launch, "provider", options->provider);
    json_set_text(launch, "model", options->model);
    json_set_text(launch, "base_url", options->base_url);
    json_set_text(launch, "api_key_env", options->api_key_env);
    json_set_text(launch, "effort", options->effort);
    return launch;
}

static int load(const char *session, cJSON **ret, struct error *err)
{
    scoped_text path = launch_path(session);
    const cJSON *exact, *entry;

    if (store_read(AT_FDCWD, path, ret, err) < 0)
        return error_result(err);
    exact = json_get(*ret, "exact");
    cJSON_ArrayForEach(entry, exact) {
        scoped_text bytes = entry->string ? json_bytes(exact, entry->string) : NULL;

        json_set_text(*ret, entry->string, bytes);
    }
    return *ret ? 0 : error_set(err, ENOENT, "read %s", path);
}

static void restore_text(const cJSON *launch, const char *key, const char **option, struct strings *keep)
{
    if (*option || !json_text(launch, key))
        return;
    strings_add(keep, json_text(launch, key));
    *option = keep->items[keep->count - 1];
}

static void restore_denies(const cJSON *launch, struct options *options)
{
    scoped_strings denies = {0};

    json_get_strings(launch, "deny", &denies);
    for (size_t i = 0; i < denies.count; i++)
        if (!strings_contain(&options->deny, denies.items[i]))
            strings_add(&options->deny, denies.items[i]);
}

/* -C is for a workspace that has moved: what was asked and answered in one must not apply to another. */
static int check_workspace(const char *stored, const char *named, struct error *err)
{
    scoped_text real = named ? realpath(named, NULL) : NULL;
    const bool exists = access(stored, F_OK) == 0;

    if (!named && !exists)
        return error_say(err, EINVAL, "its workspace %s is gone; if it has moved, name it with -C", stored);
    if (named && exists && !text_equal(real, stored))
        return error_say(err, EINVAL, "its workspace is %s; leave out -C", stored);
    return 0;
}

int launch_restore(const char *session, struct options *options, struct strings *keep, struct error *err)
{
    scoped_json launch = NULL;

    if (load(session, &launch, err) < 0 ||
        check_workspace(json_text_or(launch, "workspace", ""), options->folder, err) < 0)
        return error_wrap(err, "resume %s", session);
    restore_text(launch, "workspace", &options->folder, keep);
    restore_text(launch, "policy", &options->policy_file, keep);
    restore_text(launch, "tool_policy", &options->tool_policy, keep);
    restore_text(launch, "user", &options->user, keep);
    restore_denies(launch, options);
    options->staged = options->staged || json_flag(launch, "staged");
    if (options->timeout_seconds == 0)
        options->timeout_seconds = (uint64_t)json_integer(launch, "timeout_seconds", 0);
    /* A key belongs to its endpoint, and an effort to its model. */
    if (!options->provider || text_equal(options->provider, json_text(launch, "provider"))) {
        if (!options->base_url)
            restore_text(launch, "api_key_env", &options->api_key_env, keep);
        if (!options->model)
            restore_text(launch, "effort", &options->effort, keep);
        restore_text(launch, "provider", &options->provider, keep);
        restore_text(launch, "base_url", &options->base_url, keep);
        restore_text(launch, "model", &options->model, keep);
    }
    return 0;
}

char *launch_workspace(const char *session)
{
    scoped_json launch = NULL;
    struct error ignored;

    return load(session, &launch, &ignored) < 0 ? NULL : text_copy(json_text(launch, "workspace"));
}

bool session_is_resumable(const char *session)
{
    scoped_text folder = place_session(session);
    scoped_text journal = text_format("%s/agent/" AGENT_JOURNAL_FILE, folder);

    return access(journal, F_OK) == 0;
}

static int find_last(char **ret, struct error *err)
{
    scoped_strings sessions = {0};

    if (sessions_list(&sessions, err) < 0)
        return error_result(err);
    for (size_t i = sessions.count; i-- > 0;)
        if (session_is_resumable(sessions.items[i])) {
            *ret = text_copy(sessions.items[i]);
            return 0;
        }
    return error_say(err, EINVAL, "there is no session to resume; `postern agent` starts one");
}

int session_find_resumable(const char *name, bool last, char **ret, struct error *err)
{
    scoped_text found = NULL;

    if ((last && !name ? find_last(&found, err) : session_find(name, last, &found, err)) < 0) {
        err->code = EINVAL;
        return error_result(err);
    }
    if (!session_is_resumable(found))
        return error_say(err, EINVAL,
                         "session %s has no history to resume: it was ephemeral, or ran no agent", found);
    *ret = TAKE(found);
    return 0;
}
