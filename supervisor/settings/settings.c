#include "supervisor/settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/fd.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"

static struct settings_job job;
static struct settings kept, built, *current = &built;

static int build(const char *path, struct error *err)
{
    scoped_fd helper = settings_ask(&job, json_typed("build"), err);
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_message reply = {0};

    if (helper < 0 || message_receive(&reader, helper, BOUNDARY_BUILD_MS, &reply, err) < 0 ||
        boundary_check(&settings_boundary, STATE_STARTING, &reply, err) < 0)
        return error_wrap(err, SETTINGS_PROGRAM);
    if (reply.fd_count == 0)
        return error_say(err, EINVAL, "%s", json_text_or(reply.body, "text", ""));
    if (carry_unpack(settings_carry, reply.fds[0], &built, SETTINGS_BYTES_MAX, err) < 0)
        return error_result(err);
    disk_keep(path, fd_take(&reply.fds[0]));
    return 0;
}

int settings_load(const char *workspace, const struct policy *policy, char *inner_home, const char *preset,
                  struct error *err)
{
    scoped_text path = place_workspace_file(preset ? "settings/wrapped" : "settings", workspace);
    scoped_fd file = open(path, O_RDONLY | O_CLOEXEC);
    char digest[DIGEST_SIZE] = "none";

    job = (struct settings_job){text_copy(workspace), text_copy(place_home()), inner_home, text_copy(preset),
                                .is_locked = policy_locks(policy, "files.read")};
    strings_add_all(&job.writable, &policy->files.write);
    if (carry_unpack(settings_carry, file, &kept, SETTINGS_BYTES_MAX, err) == 0)
        settings_digest(&job, &kept, digest);
    current = memcmp(digest, kept.digest, sizeof digest) == 0 ? &kept : &built;
    return current == &kept ? 0 : build(path, err);
}

const struct settings *settings_current(void)
{
    return current;
}

int settings_ask_for_secret(const char *placeholder)
{
    cJSON *body = json_typed("secret");

    json_set_text(body, "placeholder", placeholder);
    return settings_ask(&job, body, &(struct error){0});
}
