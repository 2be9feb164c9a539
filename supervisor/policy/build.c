#include "supervisor/policy/build.h"

#include <errno.h>
#include <string.h>

#include "common/fd.h"
#include "common/file.h"
#include "common/helper.h"
#include "state/places.h"
#include "supervisor/base/recorder.h"
#include "supervisor/boundary/boundary.h"

enum {
    KEPT_BYTES_MAX = 1024 * 1024,
};

int policy_builder_start(struct error *err)
{
    const struct helper_spec spec = {(const char *const[]){POLICY_PROGRAM, NULL},
                                     (const char *const[]){"HOME=", "XDG_", NULL}};

    return helper_start(&spec, NULL, err);
}

int policy_build(int builder, const struct sources *sources, struct policy *before, struct policy_result *ret,
                 struct error *err)
{
    scoped_fd job = carry_pack(policy_job_carry, &(struct policy_job){*sources, *sources->options, before},
                               POLICY_JOB_BYTES_MAX, err);
    SCOPED(message_reader_free) struct message_reader reader = {0};
    scoped_json request = json_typed("build");
    scoped_message reply = {0};

    if (job < 0 || message_send(builder, request, &job, 1, err) < 0 ||
        message_receive(&reader, builder, BOUNDARY_BUILD_MS, &reply, err) < 0 ||
        boundary_check(&policy_boundary, STATE_STARTING, &reply, err) < 0)
        return error_wrap(err, POLICY_PROGRAM);
    if (reply.fd_count == 0)
        return error_say(err, EINVAL, "%s", json_text_or(reply.body, "text", ""));
    return carry_unpack(policy_result_carry, reply.fds[0], ret, POLICY_JOB_BYTES_MAX, err);
}

static void digest_job(const struct sources *sources, char ret[DIGEST_SIZE])
{
    scoped_text program = libexec_path(POLICY_PROGRAM);
    struct carrier job = {0};
    struct stamp stamp = {0};

    stamp_renew(&stamp, program);
    CARRY(&job, stamp);
    buffer_add(&job.bytes, place_home());
    policy_job_carry(&job, &(struct policy_job){*sources, *sources->options});
    digest_hex(job.bytes.data, job.bytes.length, ret);
    buffer_free(&job.bytes);
}

int policy_build_first(const struct sources *sources, struct policy_result *ret, struct error *err)
{
    scoped_text path = place_workspace_file("built", sources->workspace); /* No helper can write there. */
    scoped_fd kept = open(path, O_RDONLY | O_CLOEXEC);
    char job[DIGEST_SIZE];

    digest_job(sources, job);
    memcpy(ret->job, job, sizeof job);
    if (carry_unpack(policy_result_carry, kept, ret, KEPT_BYTES_MAX, err) == 0)
        return 0;
    policy_result_free(ret);
    *ret = (struct policy_result){0};

    scoped_fd builder = policy_builder_start(err);

    if (builder < 0 || policy_build(builder, sources, NULL, ret, err) < 0)
        return error_result(err);
    memcpy(ret->job, job, sizeof job);
    if (!ret->may_hold_secret && workspace_family(sources->workspace) == sources->workspace)
        disk_keep(path, carry_pack(policy_result_carry, ret, KEPT_BYTES_MAX, &(struct error){0}));
    return 0;
}
