/* postern-settings: reads the user's own settings, and answers one request about them on descriptor 3. */
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/confine.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "common/message.h"
#include "common/status.h"
#include "settings/agents/agent.h"
#include "settings/agents/preset.h"
#include "settings/tools/tools.h"

static int collect(struct collection *all, bool only_agent, cJSON **ret_agent, struct error *err)
{
    const char *named = collection_variable(all, "HOME");
    scoped_text real = named && *named == '/' ? realpath(named, NULL) : NULL;
    scoped_text program = libexec_path(SETTINGS_PROGRAM);

    collection_watch(all, program);
    all->named_home = text_equal(real, all->job.home) ? path_normalise("/", named) : all->job.home;
    if (!text_equal(all->named_home, all->job.home))
        collection_mount(all, SETTINGS_LINK, all->job.inner_home, all->named_home);
    strings_add(&all->changing, all->job.workspace);
    for (size_t i = 0; i < all->job.writable.count; i++)
        strings_add_owned(&all->changing, path_real(all->job.writable.items[i]));
    toolchains_collect(all);
    if (!only_agent) {
        git_collect(all);
        table_collect(all);
        variables_collect(all);
        presets_list_folders(all);
    }
    if (all->lone_programs.length)
        collection_put(all, HOME_FILE, SETTINGS_LONE_PROGRAMS, all->lone_programs.data,
                       all->lone_programs.length);
    return all->job.preset ? agent_collect(all, only_agent, ret_agent, err) : 0;
}

/* A file that changed while it was read would look unchanged to the next start, so such a result gets a
 * digest that nothing matches. */
static void set_digest(struct collection *all)
{
    struct settings *settings = &all->settings;

    settings_digest(&all->job, settings, settings->digest);
    for (size_t i = 0; i < settings->files_read.count; i++)
        collection_watch(all, settings->files_read.items[i]);
    if (all->has_fresh_input)
        *settings->digest = '\0';
}

static int pack(struct collection *all, struct error *err)
{
    all->settings.logins = cJSON_GetArraySize(all->logins) ? json_print(all->logins) : NULL;
    set_digest(all);
    return carry_pack(settings_carry, &all->settings, SETTINGS_BYTES_MAX, err);
}

/* With these the asker can keep the answer. */
static void add_inputs(struct collection *all, cJSON *reply)
{
    scoped_text paths = strings_join(&all->settings.files_read, "");

    if (paths[utf8_valid_length(paths, strlen(paths))])
        return;
    set_digest(all);
    json_set_text(reply, "digest", all->settings.digest);
    json_set_strings(reply, "files_read", &all->settings.files_read);
    json_set_strings(reply, "variables_read", &all->settings.variables_read);
}

static int answer(struct collection *all, const struct message *request, struct error *err)
{
    const bool builds = text_equal(request->type, "build");
    scoped_json reply = json_typed(builds ? "built" : request->type);
    scoped_json agent = NULL;

    if (collect(all, text_equal(request->type, "describe"), &agent, err) < 0)
        return error_result(err);

    scoped_fd packed = builds ? pack(all, err) : -1;

    if (builds && packed < 0)
        return error_wrap(err, "your settings");
    if (text_equal(request->type, "secret"))
        json_set_text(reply, "value", map_get(&all->secrets, json_text_or(request->body, "placeholder", "")));
    if (text_equal(request->type, "describe")) {
        json_set_all(reply, agent);
        add_inputs(all, reply);
    }
    if (text_equal(request->type, "report"))
        json_set(reply, "rows", TAKE(all->report));
    return message_send(HELPER_CHANNEL_FD, reply, &packed, builds, err);
}

static int serve(struct collection *all, struct error *err)
{
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message request = {0};

    /* Git's settings may include a file from anywhere. */
    if (confine_to_reading(&(struct strings){(char *[]){"/"}, 1}, err) < 0 ||
        message_receive(&reader, HELPER_CHANNEL_FD, -1, &request, err) < 0 ||
        carry_unpack(settings_job_carry, request.fd_count ? request.fds[0] : -1, &all->job,
                     SETTINGS_BYTES_MAX, err) < 0)
        return error_result(err);
    all->logins = cJSON_CreateObject();
    all->report = cJSON_CreateArray();
    return answer(all, &request, err);
}

int main(void)
{
    static struct collection all;
    struct error err;

    if (serve(&all, &err) == 0)
        return 0;

    scoped_json failed = json_typed("failed");

    json_set_text(failed, "text", err.text);
    if (message_send(HELPER_CHANNEL_FD, failed, NULL, 0, &err) < 0)
        tell_user(SETTINGS_PROGRAM " is started by postern; try `postern policy show`");
    return EXIT_USAGE;
}
